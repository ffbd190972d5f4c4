import pytest
import sklearn
from sklearn.datasets import load_iris

from sklearn_consensus import ConsensusClassifier, FixedRuleCombiner

from .members import ENSEMBLES


def consensus_with_a_rule(estimators, weights=None, **options):
    return ConsensusClassifier(estimators, FixedRuleCombiner(weights=weights), **options)


@pytest.fixture(params=[*ENSEMBLES, consensus_with_a_rule], ids=lambda own: own.__name__)
def ensemble(request):
    """Each ensemble class, with a combiner that takes weights and needs no data."""
    return request.param


@pytest.fixture(params=[*ENSEMBLES, ConsensusClassifier], ids=lambda kind: kind.__name__)
def default_ensemble(request):
    """Each ensemble class, with its default combiner."""
    return request.param


@pytest.fixture
def iris():
    return load_iris(return_X_y=True)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield
