import io
import json
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose
from sklearn.base import clone

import sklearn_consensus
from sklearn_consensus import BaseCombiner, MemberOutputs, RankCombiner
from sklearn_consensus._base import state
from sklearn_consensus._outputs.outputs import arrays_of

from .members import MeanCombiner, fitted_trio
from .stored import (
    FOLDER,
    answers,
    fit,
    make_data,
    make_estimators,
    make_saved_outputs,
    make_values,
)

NAMES = list(make_estimators())
STORED = sorted(path.stem for path in FOLDER.glob("*.pkl"))


def assert_answers(estimator, name, expected):
    found = answers(estimator, name)
    for method, value in expected.items():
        if np.asarray(value).dtype.kind == "f":
            assert_allclose(found[method], value, atol=1e-9)
        else:
            assert found[method] == value


def test_every_estimator_is_stored_in_the_current_version():
    assert {f"v{state.STATE_VERSION}-{name}" for name in NAMES} <= set(STORED)


def test_every_public_class_is_stored():
    public = (getattr(sklearn_consensus, name) for name in sklearn_consensus.__all__)
    stored = {
        type(item) for item in [*make_estimators().values(), *make_values().values()]
    }
    assert {item for item in public if isinstance(item, type)} - {
        BaseCombiner,
        sklearn_consensus.UnansweredError,
    } == stored - {MeanCombiner}


# FrozenEstimator is scikit-learn's, and carries the version that saved it.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("stored", STORED)
def test_stored_pickles_open_whole(stored):
    stem, name = FOLDER / stored, stored.partition("-")[2]
    estimator = pickle.loads(stem.with_suffix(".pkl").read_bytes())
    expected = json.loads(stem.with_suffix(".json").read_text())
    assert_answers(estimator, name, expected)
    # An attribute that fit has gained since would need a migration.
    if (
        stored == "v2-with_outsider"
    ):  # Its combiner needs three dimensions and lacks the tag.
        return
    refitted = fit(clone(estimator), name)
    of_x = {"n_features_in_", "feature_names_in_"}
    assert vars(estimator).keys() - of_x == vars(refitted).keys() - of_x
    assert answers(refitted, name)["predict"] == expected["predict"]


def test_stored_member_outputs_open_whole():
    paths, expected = sorted(FOLDER.glob("*.outputs")), make_saved_outputs()
    assert FOLDER / f"v{state.STATE_VERSION}.outputs" in paths
    for path in paths:
        outputs = pickle.loads(path.read_bytes())
        assert repr(outputs[1:]) == repr(expected[1:])
        assert_allclose(outputs, expected)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.values")), ids=lambda p: p.stem)
def test_stored_values_open_whole(path):
    expected = make_values()
    for name, value in pickle.loads(path.read_bytes()).items():
        assert type(value) is type(expected[name])
        if isinstance(value, MemberOutputs):
            assert repr(value) == repr(expected[name])
            assert list(value.index) == list(expected[name].index)
            assert_allclose(value, expected[name])
            ranks = [
                RankCombiner().fit(v).predict_ranks(v) for v in (value, expected[name])
            ]
            assert_allclose(*ranks)
            assert_allclose(
                *(
                    arrays_of(v).decision_values_by_member()
                    for v in (value, expected[name])
                )
            )
        elif name == "unfitted":
            assert len(value.fit(*make_data()).predict(make_data()[0])) == 30
        elif name == "board":  # Its intervals are those of the release that made it.
            assert value.keys() == expected[name].keys()
            assert vars(value).keys() == vars(expected[name]).keys()
            assert_allclose(np.sort(value["score"]), np.sort(expected[name]["score"]))
            caption, _, *rows = str(value).splitlines()
            assert caption.startswith("accuracy on 30 rows") and len(rows) == 4
            assert "<caption>accuracy" in value._repr_html_()
            assert len(value.plot().get_yticks()) == 4
        else:
            assert repr(vars(value)) == repr(vars(expected[name]))


def through_joblib(estimator, folder):
    joblib.dump(estimator, folder / "model")
    return joblib.load(folder / "model", mmap_mode="r")


def through_skops(estimator, folder):
    data = skops.io.dumps(estimator)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


@pytest.mark.parametrize("round_trip", [through_joblib, through_skops])
class TestRoundTrips:
    @pytest.mark.parametrize("name", NAMES)
    def test_each_estimator(self, round_trip, name, tmp_path):
        estimator = make_estimators()[name]
        assert_answers(round_trip(estimator, tmp_path), name, answers(estimator, name))

    def test_prefit(self, round_trip, ensemble, tmp_path):
        estimator = ensemble(fitted_trio(*make_data()), prefit=True).fit()
        assert_answers(round_trip(estimator, tmp_path), "", answers(estimator, ""))

    def test_a_newer_state_is_refused(self, round_trip, tmp_path, monkeypatch):
        estimator = make_estimators()["rank"]
        newer = {**estimator.__getstate__(), state.VERSION_KEY: state.STATE_VERSION + 1}
        monkeypatch.setattr(type(estimator), "__getstate__", lambda self: newer)
        with pytest.raises(ValueError, match=r"newer sklearn-consensus.*Upgrade"):
            round_trip(estimator, tmp_path)


@pytest.mark.parametrize("name", [*NAMES, "values"])
def test_a_pickle_names_only_public_classes(name):
    named = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    stored = make_values() if name == "values" else make_estimators()[name]
    Spy(io.BytesIO(pickle.dumps(stored))).load()
    assert {own for own in named if "consensus" in own} == {"sklearn_consensus"}


def test_an_old_pickle_opens_before_the_package_is_imported():
    code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).order_)"
    command = [sys.executable, "-c", code, FOLDER / "v2-exact.pkl"]
    found = subprocess.check_output(command, cwd=FOLDER.parent.parent)
    assert found.split() == [b"[2", b"1", b"0]"]
