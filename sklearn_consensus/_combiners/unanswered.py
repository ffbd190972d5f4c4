"""The error for samples that no member answered, when ``fit`` saw no class shares."""

import numpy as np

from .._outputs.outputs import MemberOutputs


class UnansweredError(ValueError):
    """No member answered some samples, and ``fit`` saw no rows to take class shares from.

    It holds the answers that were given, so that they need not be paid for again. See
    :ref:`unanswered`.

    Parameters
    ----------
    outputs : MemberOutputs
        The members' outputs on all samples of X. The ensemble's ``combiner_`` takes them.
    unanswered : ndarray of bool, of shape (n_samples,)
        True for the samples without any answer.

    Attributes
    ----------
    outputs, unanswered : object
        As above.

    See Also
    --------
    ConsensusClassifier : Members may be absent with ``on_member_error="absent"``.

    Examples
    --------
    >>> from sklearn_consensus import ConsensusClassifier, FixedRuleCombiner
    >>> from sklearn_consensus import FunctionClassifier, UnansweredError
    >>> echo = FunctionClassifier(list, classes=["no", "yes"], output="label")
    >>> panel = ConsensusClassifier([echo], FixedRuleCombiner(), allow_absent=True).fit()
    >>> try:
    ...     panel.predict(["yes", None])
    ... except UnansweredError as error:
    ...     print(error.unanswered)
    [False  True]
    """

    def __init__(self, outputs: MemberOutputs, unanswered: np.ndarray) -> None:
        super().__init__(outputs, unanswered)
        self.outputs, self.unanswered = outputs, unanswered

    def __str__(self) -> str:
        return (
            f"No member answered {self.unanswered.sum()} of {len(self.unanswered)} "
            f"samples, the first at row {self.unanswered.argmax()}, and fit saw no "
            "labels or answers to take class shares from. Ask again for the rows in "
            "error.unanswered; the other answers are in error.outputs. Or fit the "
            "ensemble itself, or the combiner, on rows that are answered. Such samples "
            "then get the class shares of those rows, and confidence 0."
        )
