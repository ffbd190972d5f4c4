"""The public function, which imports ONNX's libraries only when it is called."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import sklearn
from sklearn.base import is_classifier

from .._base.nesting import is_estimator
from .._combiners.adapter import combiners_in
from .._validation.options import check_share

if TYPE_CHECKING:
    import onnx


def _require_extra() -> None:
    for name in ("onnx", "onnxruntime", "skl2onnx", "onnxmltools"):
        try:
            import_module(name)
        except ImportError as error:
            if (error.name or "").partition(".")[0] == "sklearn":
                raise ImportError(
                    f"to_onnx needs {name}, which cannot be imported beside scikit-learn "
                    f"{sklearn.__version__}: {error}. Upgrade {name}, or fit and export "
                    "in an environment with 'scikit-learn<1.10', which pip install "
                    "'sklearn-consensus[onnx]' gives."
                ) from error
            raise ImportError(
                f"to_onnx needs {name}, which cannot be imported: {error}. Install it "
                "with: pip install 'sklearn-consensus[onnx]'"
            ) from error


def to_onnx(estimator: Any, X: Any, *, max_mismatch: float = 0.001) -> "onnx.ModelProto":
    """Export a fitted ensemble, with its members, as one ONNX graph.

    The graph is compared with the estimator on X. Each step and member is also compared
    on made-up rows, such as zeros and unseen categories. It needs the ``onnx`` extra.
    See :ref:`export`.

    Parameters
    ----------
    estimator : classifier
        A fitted ensemble or :class:`DecisionClassifier`, or a pipeline, search or
        threshold classifier that holds one.
    X : array-like, sparse matrix, DataFrame or list of str
        Rows as ``predict`` takes them. They set the graph's inputs: one named "X" for an
        array, or one of shape (n_samples, 1) for each named column of a DataFrame, with
        the same types. Give a thousand or more, so that rare differences show.
    max_mismatch : float, default=0.001
        The largest share of the rows of X, from 0 to 1, that may get another class than
        in Python, or a probability that is off by more than 0.001. It does not apply to
        the made-up rows.

    Returns
    -------
    onnx.ModelProto
        Its outputs are "label", as from ``predict``, and "probabilities", as from
        ``predict_proba``. Members of weight 0 are not in it.

    Raises
    ------
    ValueError
        If a step or member cannot be converted or fails on the made-up rows, or if more
        rows of X differ than ``max_mismatch`` allows. The message names what is at fault,
        and says why.

    See Also
    --------
    FunctionClassifier : The other direction: an ONNX model as a member.

    References
    ----------
    Open Neural Network Exchange, https://onnx.ai.

    Examples
    --------
    >>> from onnxruntime import InferenceSession
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.svm import SVC
    >>> from sklearn_consensus import ConsensusClassifier, to_onnx
    >>> X, y = load_iris(return_X_y=True)
    >>> clf = ConsensusClassifier([GaussianNB(), SVC()]).fit(X, y)
    >>> session = InferenceSession(to_onnx(clf, X).SerializeToString())
    >>> session.run(["label"], {"X": X[[0, 50, 100]]})
    [array([0, 1, 2]...)]
    """
    check_share(max_mismatch, "max_mismatch", one_allowed=True, zero_allowed=True)
    _require_extra()
    from .build import build

    if combiners := combiners_in(estimator):
        raise TypeError(
            f"estimator is or holds a {type(combiners[0]).__name__}, which has no "
            "members. Put it in ConsensusClassifier(members, FrozenEstimator(combiner), "
            "prefit=True)."
        )
    if not is_estimator(estimator) or not is_classifier(estimator):
        raise TypeError(
            "estimator must be a fitted ensemble, or a pipeline that holds one; got "
            f"{estimator!r}."
        )
    return build(estimator, X, float(max_mismatch))
