"""The combiner that needs no labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.docs import shared_docs
from .._outputs.arrays import OutputArrays
from .._outputs.outputs import MemberOutputs, arrays_of, as_outputs
from .._probability.dawid_skene import PanelFormula, check_size, fit_dawid_skene
from .._probability.ties import follow_earliest_member_in_place
from .._validation.labels import ABSENT
from .._validation.options import check_count, check_non_negative
from .base import BaseCombiner, Formula


@shared_docs
class DawidSkeneCombiner(BaseCombiner):
    """Learn which classes each member confuses, with no labels or with a few.

    This is the method of Dawid and Skene (1979), for crowds, panels of models and
    labelling rules. It counts near-copies once, estimates how much the members err
    together, and is less sure by that much. Probabilities are used as soft answers.
    Between answers, a tie goes to the earliest member. See :ref:`judges`.

    Parameters
    ----------
    max_iter : int, default=100
        The most steps of EM. Reaching it gives no warning, since the late steps move
        few labels.
    tol : float, default=1e-6
        EM stops once a step moves at most this much of a sample's probability, on
        average.
    $input

    Attributes
    ----------
    copies_ : list of list of str
        The names in each set of members that were taken for copies of one another, such
        as reruns of one judge. A set counts as one member, and has one confusion matrix.
    dependence_ : float
        How much the members err together, as far as their agreement shows it: from 0 for
        independent members to 1, where all answers are worth no more than one. It cannot
        show a mistake that all members share, and with three members it shows little.
    confusion_ : ndarray of shape (n_members, n_classes, n_classes)
        ``confusion_[m, i, j]`` is the probability that member ``m`` answers class ``j``
        when the estimated class is ``i``. Shared mistakes count as right answers here,
        so it overrates the members' accuracy.
    class_prior_ : ndarray of shape (n_classes,)
        The estimated share of each true class. A sample that no member answered gets
        these probabilities.
    n_iter_ : int
        The steps that EM took.
    $combiner_attributes

    See Also
    --------
    CalibratedPoolCombiner : The better choice when there are plenty of labels.
    FixedRuleCombiner : A plain vote, with ``rule="vote"``.

    References
    ----------
    Dawid and Skene, "Maximum Likelihood Estimation of Observer Error-Rates Using the EM
    Algorithm", Applied Statistics, 1979.

    Examples
    --------
    >>> from sklearn_consensus import DawidSkeneCombiner
    >>> answers = [["cat", "cat", "dog"], ["dog", "dog", None], ["cat", "cat", "cat"]]
    >>> DawidSkeneCombiner().fit_predict(answers).tolist()
    ['cat', 'dog', 'cat']
    """

    def __init__(
        self,
        *,
        max_iter: int = 100,
        tol: float = 1e-6,
        input: str = "auto",
        classes: ArrayLike | None = None,
        missing_values: Any = np.nan,
        n_jobs: int | None = None,
    ) -> None:
        self.max_iter = max_iter
        self.tol = tol
        self.input = input
        self.classes = classes
        self.missing_values = missing_values
        self.n_jobs = n_jobs

    def fit_predict(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit on the members' outputs, and return the class of each of their samples.

        Parameters
        ----------
        X : MemberOutputs, or array-like
            The members' outputs, as in :meth:`fit`.
        y : array-like of shape (n_samples,), default=None
            Labels, of which any may be missing. They teach the model.
        sample_weight : array-like of shape (n_samples,), default=None
            How many samples each one counts as.

        Returns
        -------
        ndarray of shape (n_samples,)
            The label in ``y`` where there is one, and ``fit(X, y).predict(X)`` elsewhere.
        """
        # Reading a wide table costs a third of what EM does, so it is read only once.
        outputs, columns = self._read_and_fit(X, y, sample_weight)
        outputs = replace(outputs, classes=self._schema["labels"])
        if columns is None:
            return self.predict(as_outputs(outputs))
        labels, unknown = self.classes_[columns], np.flatnonzero(columns == ABSENT)
        labels[unknown] = self.predict(as_outputs(outputs.take(unknown)))
        return labels

    def check_params(self, members: Sequence[str], has_y: bool) -> None:
        super().check_params(members, has_y)
        check_count(self.max_iter, "max_iter")
        check_non_negative(self.tol, "tol")

    def learn(
        self, outputs: MemberOutputs, y: np.ndarray, sample_weight: np.ndarray
    ) -> None:
        arrays = arrays_of(outputs)
        check_size(*arrays.shape_by_member)
        answers, n_classes = arrays.to_sparse(), arrays.shape[2]
        fit = fit_dawid_skene(
            answers, n_classes, y, sample_weight, self.max_iter, self.tol
        )
        self.confusion_, self.dependence_ = fit.confusion, fit.dependence
        self.n_iter_, self._panel = fit.n_iter, fit.formula._asdict()
        self.copies_ = name_copies(fit.sets, arrays.members)
        self._fitted_ties = "member" if arrays.has_only_answers else "first"
        # If every sample has a label, the shares are counted and need no estimate.
        if sample_weight[y == ABSENT].any():
            self._class_shares = fit.priors
        self.class_prior_ = self._class_shares.copy()

    def combine(self, outputs: MemberOutputs) -> np.ndarray:
        arrays = arrays_of(outputs)
        answers = arrays.to_sparse()
        probas = PanelFormula(**self._panel).probas(answers)
        if self._fitted_ties == "member":
            votes = arrays.as_votes().to_sparse() if arrays.has_probas else answers
            follow_earliest_member_in_place(probas, votes)
        return probas

    def _row_size(self, outputs: OutputArrays) -> int:
        return outputs.sparse_row_size()

    def formula(self) -> Formula:
        panel = PanelFormula(**self._panel)
        return Formula("dawid_skene", {"panel": panel, "ties": self._fitted_ties})


def name_copies(sets: np.ndarray, members: Sequence[str]) -> list[list[str]]:
    """Return the names in each set of several members, in the order of the members."""
    copies = defaultdict(list)
    for number, name in zip(sets.tolist(), members, strict=True):
        copies[number].append(name)
    return [names for names in copies.values() if len(names) > 1]
