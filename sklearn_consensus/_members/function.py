"""Any trained model as a member."""

import copy
import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .._base.state import Versioned
from .._core.columns import as_decision_function
from .._core.docs import shared_docs
from .._outputs.arrays import OutputArrays
from .._validation.labels import to_labels
from .._validation.options import check_count, check_option
from .._validation.target import encode_target, score_labels
from .calling.caller import Caller
from .calling.fitted import FittedMember, FittedMembers
from .calling.predictions import ALL_ROWS


class FunctionClassifier(ClassifierMixin, Versioned, BaseEstimator):
    """A classifier made from a function, such as a Keras, PyTorch or ONNX model.

    It is always fitted: ``fit`` does nothing, and ``clone`` shares the function.

    Parameters
    ----------
    func : callable
        Takes X and returns shape (n_samples, n_classes). With two classes it may return
        (n_samples,) or (n_samples, 1), for the second of ``classes``. It may also return,
        for each sample, a ``{class: probability}`` dict as ONNX does, or
        ``{"label", "score"}`` records as Hugging Face pipelines do. If X and the result
        are both from pandas, the result's rows are matched to those of X by id, unless
        its index is just 0, 1, 2 and so on. It cannot be an ``async def`` function.
    classes : array-like of shape (n_classes,)
        The class of each column that ``func`` returns.
    output : {"proba", "score", "label"}, default="proba"
        Whether ``func`` returns probabilities, which gives ``predict_proba``; scores
        such as logits, which gives ``decision_function``; or a class for each sample,
        with None for no answer.
    batch_size : int, default=None
        The most rows that one call of ``func`` gets. It gets a slice of X, also of a
        single row, and returns an answer for each row of that. None sets no limit. An
        ensemble's ``n_jobs`` sends several batches at once. See :ref:`remote`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        ``classes`` sorted, as scikit-learn's metrics expect. The columns of
        ``predict_proba`` and ``decision_function`` follow this order.

    See Also
    --------
    stack_outputs : Use a model's saved outputs, and not the model.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_consensus import FunctionClassifier
    >>> model = FunctionClassifier(
    ...     lambda X: X[:, 0] - 37.5, classes=["well", "ill"], output="score"
    ... )
    >>> model.predict(np.array([[36.6], [39.0]])).tolist()
    ['well', 'ill']
    """

    def __init__(
        self,
        func: Callable[[Any], Any],
        *,
        classes: ArrayLike,
        output: str = "proba",
        batch_size: int | None = None,
    ) -> None:
        self.func = func
        self.classes = classes
        self.output = output
        self.batch_size = batch_size

    def _labels(self) -> np.ndarray:
        """Check the parameters, and return ``classes`` in the order given."""
        if not callable(self.func):
            raise TypeError(
                f"func must be callable; got {self.func!r}. Pass a function or a method, "
                "such as model.predict."
            )
        if any(map(inspect.iscoroutinefunction, (self.func, type(self.func).__call__))):
            raise TypeError(
                "func must be a plain function, and not one defined with async def. Use "
                "the client's blocking method, or pass lambda X: asyncio.run(func(X)). "
                "For several calls at once, set batch_size and the ensemble's n_jobs."
            )
        check_option(self.output, "output", ("proba", "score", "label"))
        if self.batch_size is not None:
            check_count(self.batch_size, "batch_size")
        labels = np.asarray(self.classes)
        if labels.ndim != 1 or not 0 < len(set(labels.tolist())) == len(labels):
            raise ValueError(
                "classes must list a distinct label for each column that func returns; "
                f"got {self.classes!r}."
            )
        return labels

    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self._labels())

    def _outputs(self, X: Any) -> OutputArrays:
        member = function_as_member(self, type(self).__name__, self)
        alone = FittedMembers([member], self.classes_, self.output == "label")
        return Caller().call(alone, X, ALL_ROWS)

    def fit(self, X: Any = None, y: ArrayLike | None = None, **ignored: Any) -> Self:
        """Check the parameters. Nothing is trained.

        Parameters
        ----------
        X, y, **ignored : object
            Ignored.

        Returns
        -------
        self : FunctionClassifier
            Unchanged.
        """
        self._labels()
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the highest output.

        Parameters
        ----------
        X : object
            Passed to ``func`` untouched, or in slices of ``batch_size`` rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Classes. If ``func`` gave None for any sample, an array of objects with None
            there.
        """
        (votes,) = self._outputs(X).votes_by_member()
        return to_labels(votes, self.classes_)

    @available_if(lambda self: self.output == "proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the function's probabilities.

        Parameters
        ----------
        X : object
            Passed to ``func`` untouched, or in slices of ``batch_size`` rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns in the order of ``classes_``.
        """
        return self._outputs(X).probas_by_member()[0]

    @available_if(lambda self: self.output == "score")
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the function's scores.

        Parameters
        ----------
        X : object
            Passed to ``func`` untouched, or in slices of ``batch_size`` rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            Columns in the order of ``classes_``, or the second less the first.
        """
        return as_decision_function(self._outputs(X).scores_by_member()[0])

    @shared_docs
    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the accuracy. A sample that ``func`` does not answer is an error.

        Parameters
        ----------
        $scoring_inputs

        Returns
        -------
        float
            The share of right predictions.
        """
        truth = encode_target(y, self.classes_.tolist())
        return score_labels(self.predict(X), truth, self.classes_, sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        # clone would deep-copy func, which many frameworks' models do not survive.
        return copy.copy(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.target_tags.required = False
        tags.no_validation = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def function_as_member(
    function: FunctionClassifier, name: str, model: Any
) -> FittedMember:
    """Say how to call ``model``, which is the function or a pipeline that ends in it."""
    labels, size = function._labels(), function.batch_size
    columns = labels.argsort().argsort()
    return FittedMember(name, model, "func", function.output, labels, columns, None, size)


def predict_with_probas(function: FunctionClassifier, X: Any) -> tuple[np.ndarray, ...]:
    """Return the labels, and the probabilities or the scores' softmax, from one call."""
    outputs = function._outputs(X)
    return function.classes_[outputs.votes_by_member()[0]], outputs.probas_by_member()[0]
