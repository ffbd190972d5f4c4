"""What a graph cannot hold, or would hold wrongly. ``who`` names it for the user."""

from typing import Any

from .._base.subclasses import shortcut_holds
from .._cascade.classifier import CascadeClassifier
from .._combiners.base import Formula, formula_of
from .._ensemble.base import BaseEnsemble, parts_of
from .._members.calling.fitted import FittedMembers
from .._members.function import FunctionClassifier
from .._rejection.classifier import RejectOptionClassifier
from .boosters import BOOSTERS, IMPLEMENTED, library_of
from .data import Data
from .tables import TEXT


def refusal(who: str, reason: str) -> ValueError:
    return ValueError(f"Cannot export {who}: {reason}")


def refuse_ours(model: Any, who: str) -> None:
    if isinstance(model, FunctionClassifier):
        raise refusal(
            who,
            "a FunctionClassifier runs Python code, which a graph cannot hold. Replace "
            "it with a model that skl2onnx converts, or leave it out.",
        )
    if isinstance(model, CascadeClassifier):
        raise refusal(
            who,
            "a cascade chooses which members to call for each sample, and a graph runs "
            "them all. Export its estimator_, the whole ensemble.",
        )
    if isinstance(model, RejectOptionClassifier):
        raise refusal(
            who,
            "the graph has no output for what a RejectOptionClassifier accepts, so it "
            "would reject nothing. To have that, export its estimator_.",
        )


def exportable_members(ensemble: BaseEnsemble, who: str) -> FittedMembers:
    """Return the members of an ensemble that does nothing that a graph cannot."""
    for method in ("predict", "predict_proba", "member_probas"):
        if not shortcut_holds(ensemble, "_ask", [method]):
            raise refusal(
                who,
                f"{type(ensemble).__name__} has a {method} of its own, which is Python "
                "code. Export an instance of the class that it derives from.",
            )
    if (members := parts_of(ensemble).members).may_be_absent:
        raise refusal(
            who,
            "in a graph no member can be absent, or raise and be left out. Fit the "
            "ensemble with allow_absent=False and on_member_error='raise'.",
        )
    return members


def known_formula(ensemble: BaseEnsemble, who: str) -> Formula:
    formula = formula_of(parts_of(ensemble).adapted_combiner)
    if isinstance(formula, str):
        raise refusal(who, formula)
    return formula


def check_faithful(model: Any, data: Data, who: str) -> None:
    """Some converters run without complaint on what they do not implement."""
    name, library = type(model).__name__, library_of(model)
    categorical = "category" in map(str, getattr(data.sample, "dtypes", ()))
    if (
        TEXT in data.dtypes
        or (categorical and library in BOOSTERS)
        or getattr(model, "is_categorical_", None) is not None
    ):
        raise refusal(
            who,
            f"{name} reads text or categories, which its converter cannot. Give it plain "
            "numbers, from an OrdinalEncoder or a OneHotEncoder in a pipeline.",
        )
    for key, values in IMPLEMENTED.get(library, {}).items():
        if (value := model.get_params().get(key)) not in (None, *values):
            raise refusal(
                who,
                f"the converter of {name} gives other probabilities with "
                f"{key}={value!r}. Fit it with the default {key}.",
            )


def refuse_stop_words_in_ngrams(model: Any, who: str) -> None:
    if model.stop_words and model.analyzer == "word" and model.ngram_range[1] > 1:
        raise refusal(
            who,
            "its graph would miss the n-grams that span a stop word. Fit it with "
            "stop_words=None, or with ngram_range=(1, 1).",
        )
