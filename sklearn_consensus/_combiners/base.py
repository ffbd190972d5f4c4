"""The base of all combiners: it reads X, and answers one block of rows at a time."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._base.binding import Bindable
from .._base.subclasses import shortcut_holds
from .._core.blocks import BLOCK_SIZE, Arrays, map_blocks
from .._core.docs import shared_docs
from .._core.warn import OneWarningPerCall, hold_back_warnings, warn_of_samples
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import MemberOutputs, arrays_of, as_outputs, ids_of
from .._outputs.reading import default_names, naming_of
from .._outputs.schema import (
    Schema,
    find_members,
    read_for_fit,
    read_for_predict,
    schema_of,
)
from .._outputs.sources import refuse_new_labels
from .._probability.ties import TIE, settle_ties_in_place
from .._validation.labels import ABSENT, are_codes
from .._validation.options import check_count, check_n_jobs, check_weights
from .._validation.target import (
    align_sample_weight,
    encode_target,
    factorize_target,
    score_labels,
)
from .early_exit import ExactExit
from .unanswered import UnansweredError

_NO_ANSWER = (
    "have no answer from any member of positive weight. They get the class shares seen "
    "in fit, and confidence 0."
)


# Each shortcut, and the methods whose result it stands for. See `_base.subclasses`.
_PREDICTING = ("combine", "choose", "predict", "predict_proba")
_SHORTCUTS = {
    "choose": ("combine",),
    "choose_with_confidence": ("combine",),
    "early_exit": _PREDICTING,
    "formula": _PREDICTING,
}


class Formula(NamedTuple):
    """What a fitted combiner computes, as plain values for an ONNX graph."""

    name: str
    # Its arguments. Arrays by member cover the used members, in their order.
    values: dict[str, Any]


def unknown_formula(combiner: Any) -> str:
    return (
        f"its combiner, {type(combiner).__name__}, is not one of this library's own, "
        "whose formulas are known. Use one of those."
    )


@shared_docs
class BaseCombiner(ClassifierMixin, Bindable, BaseEstimator, ABC):
    """The base class of combiners, ours and your own.

    A subclass defines :meth:`combine`, and :meth:`learn` if it has something to learn.
    This class reads every form of X, checks it, cuts it into blocks of rows, and deals
    with the samples that no member answered. A subclass needs no ``__init__``, and may
    have its own. See :ref:`own_combiner`.

    Parameters
    ----------
    $input

    Attributes
    ----------
    $combiner_attributes
    requires_labels : bool, default=False
        Set in a subclass, like the next four: whether ``fit`` refuses to run without y.
    gives_probabilities : bool, default=True
        If not, there is no ``predict_proba``.
    uses_own_votes : bool, default=False
        Whether it reads each member's ``predict``, and nothing else.
    learns_from_repeats : bool, default=False
        Whether :meth:`learn` may get a sample once for each fold that tested it.
    learns : bool
        Whether :meth:`learn` reads the outputs. If not, it may be given no rows. A
        subclass that defines ``learn`` and not this counts as learning.

    See Also
    --------
    ConsensusClassifier : A combiner around a list of members.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_consensus import BaseCombiner
    >>> class HarmonicMean(BaseCombiner):
    ...     def combine(self, outputs):
    ...         return 1 / np.nanmean(1 / (np.asarray(outputs) + 0.01), axis=1)
    >>> answers = [["cat", "dog", "dog"], ["cat", None, "cat"]]
    >>> HarmonicMean().fit(answers).predict(answers).tolist()
    ['dog', 'cat']
    """

    # These defaults serve a subclass whose __init__ leaves the options out.
    input = "auto"
    classes: Any = None
    missing_values: Any = np.nan
    n_jobs: int | None = None

    requires_labels = False
    gives_probabilities = True
    uses_own_votes = False
    learns_from_repeats = False

    _shows_progress = False  # True while `learn` runs in a verbose ensemble
    _knows_shares = True  # False if `fit` saw no row to take class shares from

    def __init__(
        self,
        *,
        input: str = "auto",
        classes: ArrayLike | None = None,
        missing_values: Any = np.nan,
        n_jobs: int | None = None,
    ) -> None:
        self.input = input
        self.classes = classes
        self.missing_values = missing_values
        self.n_jobs = n_jobs

    # What a subclass defines.

    def learn(
        self, outputs: MemberOutputs, y: np.ndarray, sample_weight: np.ndarray
    ) -> None:
        """Set the fitted attributes. A combiner without this method costs no folds.

        Parameters
        ----------
        outputs : MemberOutputs
            The members' outputs on samples that they were not trained on.
            ``np.asarray(outputs)`` has the shape (n_samples, n_members, n_classes), with
            a row of NaN where a member gave no answer.
        y : ndarray of shape (n_samples,)
            Positions in ``outputs.classes``, with -1 for a sample that has no label.
        sample_weight : ndarray of shape (n_samples,)
            How much each sample counts. It is all ones by default.
        """

    @abstractmethod
    def combine(self, outputs: MemberOutputs) -> np.ndarray:
        """Return the combined probabilities of one block of rows.

        Parameters
        ----------
        outputs : MemberOutputs
            The members and classes of ``fit``, in the same order. At least one member
            answered each sample.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Values of at least 0, and not all 0 in a row. Each row is then
            scaled to sum to 1.
        """

    # What a subclass may define, to be quicker or to do more.

    def choose(self, outputs: MemberOutputs) -> np.ndarray:
        """Return the winning column of each row. Define it if that has a shortcut.

        Parameters
        ----------
        outputs : MemberOutputs
            As in :meth:`combine`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The first largest column of :meth:`combine`.
        """
        return settle_ties_in_place(self._check_result(self.combine(outputs), outputs))

    def choose_with_confidence(self, outputs: MemberOutputs) -> Arrays:
        """Return the result of :meth:`choose`, and the confidence in each winner."""
        probas = self._check_result(self.combine(outputs), outputs)
        return settle_ties_in_place(probas), probas.max(axis=1)

    @property
    def learns(self) -> bool:
        return False

    def check_params(self, members: Sequence[str], has_y: bool) -> None:
        """Refuse bad options. It is cheap, and comes before any member is fitted."""
        check_n_jobs(self.n_jobs)
        if self.requires_labels and not has_y:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is "
                "None. Pass the labels. Without any, use DawidSkeneCombiner or a fixed "
                "rule."
            )

    def drop_members(self, entries: Sequence[str], kept: Sequence[str]) -> None:
        """Cut options that have a value for each of ``entries`` to the ``kept`` ones."""

    def check_members(self, outputs: MemberOutputs) -> None:
        """Refuse members that the fitted combiner cannot serve.

        ``outputs`` has all members or only the used ones, and may have no rows.
        """

    def used_positions(self) -> np.ndarray:
        """Return the positions of the members that :meth:`combine` reads.

        An ensemble calls no other, and ``pruned`` drops them.
        """
        return np.arange(self.n_features_in_)

    def early_exit(self) -> ExactExit | None:
        """Return a cascade's test of which winners the remaining members cannot change.

        Only this library's combiners have one.
        """
        return None

    def formula(self) -> Formula | str:
        """Return the values for an ONNX graph, or the reason that there can be none.

        Only this library's combiners can be exported.
        """
        return unknown_formula(self)

    def _row_size(self, outputs: OutputArrays) -> int:
        """Return how many numbers `combine` holds for one sample."""
        return outputs.shape[1] * outputs.shape[2]

    # Fitting.

    def fit(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn the members, the classes, and whatever else the combiner learns.

        Parameters
        ----------
        X : MemberOutputs, or array-like
            The members' outputs on samples that they were not trained on: probabilities
            of shape (n_samples, n_members, n_classes), or a table of shape
            (n_samples, n_members). See :ref:`saved_outputs`.
        y : array-like of shape (n_samples,), default=None
            Labels, of which some may be missing. A pandas Series or a dict is matched to
            the ids of X, and may hold only some of them.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each sample counts.

        Returns
        -------
        self : object
            The fitted combiner.
        """
        self._read_and_fit(X, y, sample_weight)
        return self

    def _read_and_fit(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[OutputArrays, np.ndarray | None]:
        """Fit, and return X and y as they were read."""
        self._refuse_fit_in_ensemble()
        self.__dict__.pop("_schema", None)
        outputs, columns, schema = read_for_fit(
            X,
            y,
            self.input,
            self.classes,
            self.missing_values,
            allow_strays=not learns(self),
        )
        self.check_params(outputs.members, columns is not None)
        if not learns(self):  # Bad probabilities are refused all the same.
            for rows in outputs.blocks() if not outputs.is_checked else ():
                outputs.take(rows).checked()
        sample_weight = align_sample_weight(sample_weight, outputs.ids)
        if columns is not None:
            self._check_labels(outputs.classes, columns, sample_weight)
        self._fit_arrays(outputs, columns, sample_weight, schema)
        return outputs, columns

    def _check_labels(
        self, classes: np.ndarray, y: np.ndarray, sample_weight: Any
    ) -> None:
        """Refuse labels that a user gives. The package's inner folds skip this check."""

    def _fit_arrays(
        self,
        outputs: OutputArrays,
        y: np.ndarray | None,
        sample_weight: Any = None,
        schema: Schema | None = None,
        verbose: bool = False,
    ) -> None:
        y = np.full(len(outputs), ABSENT) if y is None else y
        weights = check_weights(sample_weight, len(y), "sample_weight", "sample")
        if learns(self) and not len(y):
            raise ValueError("X has no samples. Learning needs at least one.")
        _, self.n_features_in_, n_classes = outputs.shape
        self.classes_, labelled = outputs.classes, y != ABSENT
        totals = np.bincount(
            y[labelled], weights[labelled] / weights.max(initial=0), n_classes
        )
        shares = totals if totals.any() else np.ones(n_classes)
        counted = self._class_shares = shares / shares.sum()
        self.__dict__.pop("feature_names_in_", None)
        if outputs.members != default_names(self.n_features_in_):
            self.feature_names_in_ = np.array(outputs.members, object)

        inputs = outputs.as_votes() if self.uses_own_votes else outputs
        self._schema = schema_of(outputs) if schema is None else schema
        self._shows_progress = verbose
        try:
            self.learn(as_outputs(inputs), y, weights)
            self.check_members(as_outputs(outputs))
            # Without labels, `learn` may have estimated the shares.
            self._knows_shares = bool(totals.any()) or self._class_shares is not counted
            if not self._knows_shares and len(outputs):
                count_predicted_classes(
                    self, outputs.take(members=self.used_positions()), weights
                )
        except BaseException:
            del self._schema  # It stays unfitted.
            raise
        finally:
            del self._shows_progress

    def _user_labels(self) -> np.ndarray:
        """Return the classes by the user's names, even if a caller encoded y."""
        return self._schema["labels"] if are_codes(self.classes_) else self.classes_

    # Predicting.

    @shared_docs
    def predict(self, X: Any) -> np.ndarray:
        """$predict"""
        (winner,) = self._in_blocks(shortcut(self, "choose"), X, self._likeliest_class)
        return self.classes_[winner]

    @available_if(lambda self: self.gives_probabilities)
    @shared_docs
    def predict_proba(self, X: Any) -> np.ndarray:
        """$predict_proba"""
        return self._in_blocks(self._probabilities, X, self._shares_of_classes)[0]

    @shared_docs
    def predict_confidence(self, X: Any) -> np.ndarray:
        """$predict_confidence"""
        return self._predict_with_confidence(X)[1]

    def _predict_with_confidence(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return `predict` and `predict_confidence` from one pass."""
        winner, confidence = self._in_blocks(
            shortcut(self, "choose_with_confidence"),
            X,
            lambda: (self._likeliest_class(), 0.0),
        )
        return self.classes_[winner], confidence

    @shared_docs
    def predict_top_k(self, X: Any, k: int) -> np.ndarray:
        """$predict_top_k"""
        self._check_fitted()
        best = partial(self._best_columns, k=check_count(k, "k", len(self.classes_)))
        (columns,) = self._in_blocks(best, X, lambda: self._classes_by_share()[:k])
        return self.classes_[columns]

    @shared_docs
    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the accuracy on the samples that have a label.

        Parameters
        ----------
        $scoring_inputs

        Returns
        -------
        float
            The share of right predictions.
        """
        predicted = self.predict(X)
        weights = align_sample_weight(sample_weight, ids_of(X))
        truth = encode_for_scoring(self, X, y)
        return score_labels(predicted, truth, self.classes_, weights)

    def _read(self, X: Any) -> OutputArrays:
        """Return the used members of X, over ``classes_``."""
        self._check_fitted()
        schema, used = self._schema, self.used_positions()
        if (  # What an ensemble passes needs no matching.
            isinstance(X, MemberOutputs)
            and X.members == [schema["members"][m] for m in used.tolist()]
            and X.classes.tolist() == schema["labels"].tolist() == self.classes_.tolist()
        ):
            return arrays_of(X)
        return read_for_predict(X, schema, self.classes_, used)

    def _in_blocks(
        self,
        function: Callable[[MemberOutputs], Any],
        X: Any,
        fallback: Callable[[], Any],
        row_size: int = 0,
    ) -> Arrays:
        """Apply ``function`` to each block of rows, and join its one or more arrays.

        A sample that no member answered gets the values of ``fallback()``.
        """
        outputs = self._read(X)
        outputs = outputs.as_votes() if self.uses_own_votes else outputs
        if not self._knows_shares and (gaps := outputs.find_unanswered()) is not None:
            raise UnansweredError(as_outputs(outputs), gaps)
        n_samples, row_size = len(outputs), max(row_size, self._row_size(outputs))
        if n_samples * row_size <= BLOCK_SIZE:
            return self._apply_to_block(function, outputs, fallback)
        with OneWarningPerCall() as call:
            call.n_samples = n_samples
            return map_blocks(
                lambda rows: self._apply_to_block(function, outputs.take(rows), fallback),
                n_samples,
                row_size,
                self.n_jobs,
            )

    def _apply_to_block(
        self,
        function: Callable[[MemberOutputs], Any],
        block: OutputArrays,
        fallback: Callable[[], Any],
    ) -> Arrays:
        """Apply ``function`` to the rows that have an answer, and fill in the others."""
        block = block.checked()
        if (unanswered := block.find_unanswered()) is None and len(block):
            return as_tuple(function(as_outputs(block)))
        arrays = tuple(
            np.repeat([value], len(block), axis=0) for value in as_tuple(fallback())
        )
        if unanswered is not None:
            warn_of_samples(
                np.count_nonzero(unanswered), len(block), _NO_ANSWER, UserWarning
            )
            if len(rows := np.flatnonzero(~unanswered)):
                results = as_tuple(function(as_outputs(block.take(rows))))
                for whole, part in zip(arrays, results, strict=True):
                    whole[rows] = part
        return arrays

    def _check_result(self, result: Any, outputs: MemberOutputs) -> np.ndarray:
        """Return what `combine` gave, as a new array whose rows sum to 1."""
        probas, wanted = np.array(result, np.float64, order="C"), outputs.shape[::2]
        if probas.shape != wanted:
            raise ValueError(
                f"{type(self).__name__}.combine must return the shape (n_samples, "
                f"n_classes) = {wanted}; got {probas.shape}. The members are on axis 1 "
                "of np.asarray(outputs)."
            )
        totals = probas.sum(axis=1, keepdims=True)
        if probas.min() >= 0 and np.abs(totals - 1).max() <= TIE:
            return probas
        if not (probas.min() >= 0 and totals.max() < np.inf):
            raise ValueError(
                f"{type(self).__name__}.combine must return finite values of at least "
                "0. A member that gave no answer is a row of NaN in "
                "np.asarray(outputs): skip it, as np.nanmean does."
            )
        if not totals.all():
            raise ValueError(
                f"{type(self).__name__}.combine returned 0 for every class of a sample. "
                "Give at least one class of each sample a value above 0."
            )
        return probas / np.where(np.abs(totals - 1) <= TIE, 1.0, totals)

    def _probabilities(self, outputs: MemberOutputs) -> np.ndarray:
        probas = self._check_result(self.combine(outputs), outputs)
        settle_ties_in_place(probas)
        return probas

    def _best_columns(self, outputs: MemberOutputs, k: int) -> np.ndarray:
        return np.argsort(-self._probabilities(outputs), axis=1, kind="stable")[:, :k]

    def _shares_of_classes(self) -> np.ndarray:
        shares = self._class_shares[None].copy()
        settle_ties_in_place(shares)
        return shares[0]

    def _classes_by_share(self) -> np.ndarray:
        return np.argsort(-self._shares_of_classes(), kind="stable")

    def _likeliest_class(self) -> np.intp:
        return self._classes_by_share()[0]

    def _check_fitted(self) -> None:
        # scikit-learn's own check builds the tags, which is slow beside a small call.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def __sklearn_is_fitted__(self) -> bool:
        return "_schema" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.target_tags.required = False
        return tags


def shortcut(combiner: BaseCombiner, name: str) -> Callable[..., Any]:
    """Return one of the combiner's shortcuts if it holds, and else the base class's."""
    if shortcut_holds(combiner, name, _SHORTCUTS[name]):
        return getattr(combiner, name)
    return partial(getattr(BaseCombiner, name), combiner)


def early_exit_of(combiner: BaseCombiner) -> ExactExit | None:
    return shortcut(combiner, "early_exit")()


def formula_of(combiner: BaseCombiner) -> Formula | str:
    return shortcut(combiner, "formula")()


def learns(combiner: BaseCombiner) -> bool:
    """Whether it learns from the outputs. Any ``learn`` newer than ``learns`` does."""
    return combiner.learns or not shortcut_holds(combiner, "learns", ["learn"])


def fit_on_arrays(
    combiner: BaseCombiner,
    outputs: OutputArrays,
    y: np.ndarray | None,
    sample_weight: Any = None,
    verbose: bool = False,
) -> None:
    """Fit on outputs that need no matching. ``y`` holds positions, or ABSENT."""
    combiner._fit_arrays(outputs, y, sample_weight, verbose=verbose)


def knows_shares(combiner: BaseCombiner) -> bool:
    """Whether it has class shares to give a sample that no member answered."""
    return combiner._knows_shares


def shares_of(combiner: BaseCombiner, classes: np.ndarray) -> np.ndarray:
    """Return what an unanswered sample gets, for some of the combiner's classes."""
    return combiner._class_shares[combiner.classes_.searchsorted(classes)]


def with_some_shares(combiner: BaseCombiner) -> BaseCombiner:
    """Return a copy that takes unknown shares as equal, for labels that nobody gets."""
    combiner = copy.copy(combiner)
    combiner._knows_shares = True
    return combiner


def count_predicted_classes(
    combiner: BaseCombiner, used: OutputArrays, sample_weight: Any
) -> None:
    """Take the class shares from the predictions on the used members' outputs."""
    weights = check_weights(sample_weight, len(used), "sample_weight", "sample")
    lenient = with_some_shares(combiner)
    with hold_back_warnings():
        (winners,) = lenient._in_blocks(
            shortcut(lenient, "choose"), as_outputs(used), lambda: np.intp(ABSENT)
        )
    found = winners != ABSENT
    weights = weights[found] / weights.max(initial=0)
    totals = np.bincount(winners[found], weights, len(combiner.classes_))
    if totals.any():
        combiner._class_shares, combiner._knows_shares = totals / totals.sum(), True


def check_labels(
    combiner: BaseCombiner, classes: np.ndarray, y: np.ndarray, sample_weight: Any
) -> None:
    """Refuse the labels that the combiner's ``fit`` would refuse."""
    combiner._check_labels(classes, y, sample_weight)


def find_used(combiner: BaseCombiner, outputs: OutputArrays) -> np.ndarray:
    """Return where a fitted combiner's used members are among those of ``outputs``."""
    return find_members(
        combiner._schema, outputs.members, naming_of(outputs), combiner.used_positions()
    )


def find_answered(combiner: BaseCombiner, X: Any) -> np.ndarray:
    """Return which samples of X one of the used members answered."""
    return combiner._read(X).find_answered()


def with_names_of(combiner: BaseCombiner, used: OutputArrays) -> BaseCombiner:
    """Return a fitted copy with the names of members and classes that ``used`` has."""
    members = np.array(combiner._schema["members"], object)
    members[combiner.used_positions()] = used.members
    renamed, no_votes = copy.copy(combiner), np.empty((len(members), 0))
    renamed.classes_ = used.classes
    renamed._schema = schema_of(OutputArrays(used.classes, list(members), votes=no_votes))
    return renamed


def as_tuple(result: Any) -> Any:
    return result if isinstance(result, tuple) else (result,)


def encode_for_scoring(combiner: BaseCombiner, X: Any, y: Any) -> np.ndarray:
    """Return y in the order of X, as `encode_target` does, for a fitted combiner."""
    missing, stated = combiner._schema["missing"], combiner._schema["stated"]
    classes = combiner.classes_.tolist()
    truth = encode_target(y, classes, ids_of(X), missing, stated)
    if learns(combiner) and not stated and (is_new := truth == len(classes)).any():
        labels, positions = factorize_target(y, ids_of(X))
        positions = np.where(truth == ABSENT, ABSENT, positions)
        refuse_new_labels(positions, is_new, labels, classes)
    return truth


def ask_with_confidence(model: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return ``predict`` and ``predict_confidence``, in one pass where the model can."""
    name = "_predict_with_confidence"
    if shortcut_holds(model, name, ("predict", "predict_confidence")):
        return getattr(model, name)(X)
    return model.predict(X), model.predict_confidence(X)
