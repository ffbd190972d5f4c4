"""What a graph cannot hold, or would hold wrongly. ``who`` names it for the user."""

from typing import Any

from .._combiners.formulas import Formula, formula_of
from .._combiners.rank import RankCombiner
from .._ensemble.base import Ensemble, combiner_of, pool_of
from .._members.function import FunctionClassifier
from .._members.pool import NO_GAPS, Pool
from .._selective.cascade import CascadeClassifier
from .._selective.reject import RejectOptionClassifier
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


def plain_pool(ensemble: Ensemble, who: str) -> Pool:
    """Return the pool of an ensemble that does nothing that a graph cannot."""
    for method in ("predict", "predict_proba", "member_probas"):
        owners = (kind for kind in type(ensemble).__mro__ if method in vars(kind))
        if not next(owners, Ensemble).__module__.startswith("sklearn_consensus."):
            raise refusal(
                who,
                f"{type(ensemble).__name__} has a {method} of its own, which is Python "
                "code. Export an instance of the class that it derives from.",
            )
    if (pool := pool_of(ensemble)).gaps != NO_GAPS:
        raise refusal(
            who,
            "in a graph no member can be absent, or raise and be left out. Fit the "
            "ensemble with allow_absent=False and on_member_error='raise'.",
        )
    return pool


def known_formula(ensemble: Ensemble, who: str) -> Formula:
    combiner = combiner_of(ensemble)
    if isinstance(combiner, RankCombiner):
        raise refusal(
            who,
            "the rank rules run a solver on each sample, and a solver is no graph. The "
            "nearest rule that exports is FixedRuleCombiner(rule='borda').",
        )
    if (formula := formula_of(combiner)) is None:
        raise refusal(
            who,
            f"its combiner, {type(combiner).__name__}, is not one of this library's "
            "own, whose formulas are known. Use one of those.",
        )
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
