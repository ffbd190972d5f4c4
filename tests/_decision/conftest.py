import pytest

from .problems import Counting


@pytest.fixture
def calls():
    Counting.calls.clear()
    return Counting.calls
