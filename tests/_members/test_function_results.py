"""What a FunctionClassifier's function returns goes to the right rows and classes."""

import asyncio

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from sklearn_consensus import FunctionClassifier, FusionRuleClassifier

P = np.array([0.1, 0.9, 0.3, 0.7, 0.2])
X = pd.DataFrame({"p": P, "doc": list("vzxyw")})


def second_class(func, X, **options):
    member = FunctionClassifier(func, classes=["no", "yes"], **options)
    return FusionRuleClassifier([member]).fit().predict_proba(X)[:, 1]


@pytest.mark.parametrize("batch_size", [None, 3])
@pytest.mark.parametrize("ids", [list("ecdab"), [40, 7, 9, 3, 5]], ids=str)
def test_rows_are_matched_by_id(ids, batch_size):
    frame = X.set_axis(ids)
    for func in (
        lambda X: X.groupby(level=0)["p"].mean(),
        lambda X: pd.DataFrame({"yes": X["p"], "no": 1 - X["p"]}).sort_index(),
        lambda X: pd.Series(X["p"].to_numpy()),
        lambda X: X.set_index("doc")["p"],
    ):
        assert_allclose(second_class(func, frame, batch_size=batch_size), P)


def test_row_numbers_are_ids_too():
    assert_allclose(second_class(lambda X: X["p"].sort_values(), X), P)
    labels = second_class(
        lambda X: (X["p"] > 0.5).map({False: "no", True: "yes"})[::-1], X, output="label"
    )
    assert_allclose(labels, P > 0.5)


def test_other_ids_are_refused():
    def by_doc(X):
        return X.groupby("doc")["p"].mean()

    with pytest.raises(ValueError, match=r"\['v', 'w', 'x'\].*unique ids.*to_numpy"):
        second_class(by_doc, X)
    assert_allclose(second_class(by_doc, X.set_index("doc")), P)

    def from_one(X):
        return pd.Series(P, range(1, 6))

    with pytest.raises(ValueError, match="to_numpy"):
        second_class(from_one, X)
    assert_allclose(second_class(lambda X: from_one(X).to_numpy(), X), P)


@pytest.mark.parametrize("tokens", [["4", "4", "5"], ["4", " 4", "5"]], ids=str)
@pytest.mark.parametrize("classes", [["4", "5"], [4, 5]], ids=str)
def test_entries_for_one_class_are_added(tokens, classes):
    for output, values in [("proba", [0.35, 0.25, 0.4]), ("score", np.log([7, 5, 8]))]:
        for result in (
            [[{"label": t, "score": v} for t, v in zip(tokens, values, strict=True)]],
            [{"labels": tokens, "scores": values}],
            pd.DataFrame([values], columns=tokens),
        ):
            member = FunctionClassifier(
                lambda X, r=result: r, classes=classes, output=output
            )
            if output == "proba":
                found = member.predict_proba([0])[0]
            else:
                found = softmax([0, member.decision_function([0])[0]])
            assert_allclose(found, [0.6, 0.4])


def test_an_async_function_is_refused():
    async def func(X):
        return X["p"]

    with pytest.raises(TypeError, match=r"plain function.*asyncio.run\(func\(X\)\)"):
        second_class(func, X, batch_size=2)
    assert_allclose(second_class(lambda X: asyncio.run(func(X)), X, batch_size=2), P)
