import pytest
import sklearn
from sklearn.datasets import load_iris

from .members import ENSEMBLES


@pytest.fixture(params=ENSEMBLES, ids=lambda kind: kind.__name__)
def ensemble(request):
    """Each of the three ensemble classes."""
    return request.param


@pytest.fixture
def iris():
    return load_iris(return_X_y=True)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield
