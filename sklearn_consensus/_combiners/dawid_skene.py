"""The combiner that needs no labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.docs import shared_docs
from .._outputs.outputs import MemberOutputs
from .._probability.dawid_skene import check_size, fit_confusion, posterior
from .._validation.options import check_count, check_non_negative
from .base import BaseCombiner, Formula


@shared_docs
class DawidSkeneCombiner(BaseCombiner):
    """Learn which classes each member confuses, with no labels or with a few.

    This is the method of Dawid and Skene (1979). It suits crowds, panels of models and
    labelling rules whose members err independently. Probabilities are used as soft
    answers. See :ref:`dawid_skene`.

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
    confusion_ : ndarray of shape (n_members, n_classes, n_classes)
        ``confusion_[m, i, j]`` is the probability that member ``m`` answers class ``j``
        when the truth is class ``i``.
    class_prior_ : ndarray of shape (n_classes,)
        The estimated share of each true class.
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
        """Fit on the members' outputs, and return the label of each of their samples.

        Parameters
        ----------
        X : MemberOutputs, or array-like
            The members' outputs, as in :meth:`fit`.
        y : array-like of shape (n_samples,), default=None
            Labels, of which any may be missing. They teach the model, and are not
            copied into the result.
        sample_weight : array-like of shape (n_samples,), default=None
            How many samples each one counts as.

        Returns
        -------
        ndarray of shape (n_samples,)
            The same as ``fit(X, y).predict(X)``.
        """
        # Reading a wide table costs a third of what EM does, so it is read only once.
        outputs, _ = self._read_and_fit(X, y, sample_weight)
        return self.predict(outputs.replace(classes=self._schema["labels"]))

    def check_params(self, members: Sequence[str], has_y: bool) -> None:
        super().check_params(members, has_y)
        check_count(self.max_iter, "max_iter")
        check_non_negative(self.tol, "tol")

    def learn(
        self, outputs: MemberOutputs, y: np.ndarray, sample_weight: np.ndarray
    ) -> None:
        check_size(*outputs.shape_by_member)
        model = fit_confusion(
            outputs.to_sparse(),
            outputs.shape[2],
            y,
            sample_weight,
            self.max_iter,
            self.tol,
        )
        self.confusion_, self.class_prior_ = model.confusion, model.priors
        self.n_iter_, self._draws = model.n_iter, model.draws

    def combine(self, outputs: MemberOutputs) -> np.ndarray:
        return posterior(
            outputs.to_sparse(), self.confusion_, self.class_prior_, self._draws
        )

    def _row_size(self, outputs: MemberOutputs) -> int:
        return outputs.sparse_row_size()

    def formula(self) -> Formula:
        evidence = np.log(self.confusion_) * self._draws[:, None, None]
        return Formula("dawid_skene", {"evidence": evidence, "priors": self.class_prior_})
