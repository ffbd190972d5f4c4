"""Parts of docstrings that several classes share, each written once."""

import inspect
from string import Template
from typing import Any, TypeVar

_Documented = TypeVar("_Documented")

_READING = """
    input : {"auto", "proba", "label"}, default="auto"
        What a table with a column for each member holds: answers, or each member's
        probability of the second of two classes. "auto" reads answers, and refuses
        fractions. See :ref:`saved_outputs`.
    classes : array-like of shape (n_classes,), default=None
        The classes that the outputs may hold, or those of their columns in order. By
        default they come from the outputs and y, else they are 0..K-1.
    missing_values : scalar or list, default=np.nan
        What stands for no answer in a table, and for no label in y. NaN, None, null
        and blank text always do.
    """

_PARTS = {
    "estimators": """
    estimators : list of (str, estimator), or list of estimator
        The members. A bare list is named as ``make_pipeline`` names steps. A member may
        be ``"drop"``, a ``FrozenEstimator`` or a :class:`FunctionClassifier`.
    """,
    "weights": """
    weights : array-like, dict, {"likelihood", "spectral"} or None, default=None
        One non-negative weight for each member, in order or by name, or how to learn
        them. In an ensemble, dropped members keep their place. See :ref:`weights`.
    """,
    "rule": """
    rule : str, default="sum"
        "sum", "product", "majority", "vote", "borda", "min", "max", "median" or
        "log_pool". "min", "max" and "median" refuse unequal and learned weights.
    """,
    "yayambo": """
    tol : float, default=1e-6
        A sample stops once a round changes it by less than this.
    max_rounds : int, default=100
        A sample stops after this many rounds.
    smoothing : float, default=1e-6
        Added to probabilities inside the logarithm.
    output : {"tempered", "consensus"}, default="tempered"
        "tempered" gives probabilities that suit log loss, ROC curves and thresholds, and
        needs ``smoothing > 0``. "consensus" gives the paper's, which are nearly one-hot.
        ``predict`` gives the paper's class under both.
    """,
    "rank": """
    distance : {"condorcet", "disagreement"}, default="condorcet"
        Count the pairs that a member orders the other way, or the classes that it
        puts in another place.
    solver : {"auto", "milp"}, default="auto"
        Both give the same Condorcet ranking. "milp" runs the paper's programme on every
        sample, and is far slower. It can be changed without fitting again.
    max_effort : "auto", float or None, default="auto"
        Bound on the work for one sample under the Condorcet distance. A number scales
        the automatic bound, and None lifts it. A call in which a sample reaches it
        gives one ``ConvergenceWarning``. It can be changed without fitting again.
    """,
    "prefit_and_cv": """
    prefit : bool, default=False
        Use all members as they are, also after ``clone``. Unless there is something to
        learn, ``fit()`` then needs no data.
    cv : "auto", int, splitter or iterable, default="auto"
        The folds in which unfitted members are scored, if the weights or the combiner
        are learned. See :ref:`folds`.
    """,
    "absence": """
    allow_absent : bool, default=False
        Take a member's row of NaN, or its answer None, as no answer for that sample.
    on_member_error : {"raise", "absent"}, default="raise"
        With "absent", a member gives no answer for the samples on which it raises, or
        for which its answer is unusable, with one warning. A member that fails on every
        sample is refused in fitting. See :ref:`remote`, also for the samples that no
        member answers.
    """,
    "running": """
    keep_outputs : bool, default=False
        Keep the members' held-out outputs, for :func:`leaderboard` and to
        :ref:`change the ensemble later <updating>`. This runs the folds
        even if nothing is learned from them.
    memory : str or joblib.Memory, default=None
        Where to cache the members' fits, as in ``Pipeline``.
    n_jobs : int, default=None
        Jobs for fitting members, threads for combining their outputs, and the most calls
        to fitted members at once. For members that wait on a service it may exceed the
        cores. None calls them one after another. See :ref:`remote`.
    verbose : bool, default=False
        Show progress over the members' fits and the calibrated pool's, and over the
        calls to fitted members.
    """,
    "ensemble_attributes": """
    classes_ : ndarray of shape (n_classes,)
        The sorted union of the labels in y and of the members' classes.
    estimators_ : list of estimator
        The fitted members, without dropped ones.
    named_estimators : Bunch
        The members as they were given, by name.
    named_estimators_ : Bunch
        The fitted members by name.
    combiner_ : classifier
        The fitted combiner.
    held_out_outputs_ : MemberOutputs
        With ``keep_outputs=True``, the members' outputs on the rows that trained the
        combiner. Their ``index`` says which rows of X those are.
    held_out_y_ : ndarray of shape (n_held_out,)
        The labels of those rows.
    class_shares_ : ndarray of shape (n_classes,)
        On the result of ``adapted_to``, the class shares that it suits.
    n_folds_ : int
        The folds that were run to score the members, or 0. It is None for an ensemble
        that was stored before this was recorded.
    weights_ : ndarray of shape (n_members,)
        The weight of each entry of ``estimators_``, if the combiner has weights.
        Prediction does not call a member of weight 0, except as a
        :ref:`backup <unanswered>`.
    n_features_in_ : int
        From X or, after a ``fit()`` without data, from the members if they agree.
    feature_names_in_ : ndarray of shape (n_features,)
        Likewise, if the features have names.
    """,
    "saved_outputs": """
    outputs : MemberOutputs, or array-like
        The members' outputs, in any form that a combiner takes: probabilities of shape
        (n_samples, n_members, n_classes), or a table of shape (n_samples, n_members).
    """,
    "label_probability": """
    label_probability : array-like of shape (n_samples,), default=None
        Each sample's chance of being labelled, if that was not the same for all: 1 for a
        row that was picked by hand, and 0.05 for one of 50 drawn at random from 1,000.
        It is read only where y has a label, and a pandas Series is matched as y is.
    """,
    "levels": """
    level : {"nominal", "ordinal", "interval"}, default="nominal"
        How much two different answers disagree: all alike, by the squared difference of
        their ranks among all answers, or by that of their values. The last two are for
        ratings, which may be fractions.
    order : array-like, default=None
        The ratings from lowest to highest. Numbers need none. Other ratings count by
        their places in it.
    """,
    "reading": _READING,
    "input": _READING
    + """n_jobs : int, default=None
        Threads for prediction. The result does not depend on it.
    """,
    "combiner_attributes": """
    classes_ : ndarray of shape (n_classes,)
        The sorted classes.
    n_features_in_ : int
        The number of members.
    feature_names_in_ : ndarray of shape (n_members,)
        Their names, if X had any.
    """,
    "predict": """
    Return the class that the members agree on.

    Parameters
    ----------
    X : object
        Samples, passed to the members untouched. For a combiner, the members' outputs.

    Returns
    -------
    ndarray of shape (n_samples,)
        Predictions, from ``classes_``.
    """,
    "predict_proba": """
    Return the combined probabilities.

    Parameters
    ----------
    X : object
        Samples, passed to the members untouched. For a combiner, the members' outputs.

    Returns
    -------
    ndarray of shape (n_samples, n_classes)
        Columns in the order of ``classes_``.
    """,
    "predict_confidence": """
    Return the confidence in the predicted class.

    It is the combined probability of that class. Under Yayambo, the rank rules and most
    fixed rules it is the members' weighted mean probability. It is 0 where no member
    answered.

    Parameters
    ----------
    X : object
        Samples, passed to the members untouched. For a combiner, the members' outputs.

    Returns
    -------
    ndarray of shape (n_samples,)
        Values from 0 to 1.
    """,
    "predict_top_k": """
    Return the best ``k`` classes of each sample.

    Parameters
    ----------
    X : object
        Samples, passed to the members untouched. For a combiner, the members' outputs.
    k : int
        From 1 to the number of classes.

    Returns
    -------
    ndarray of shape (n_samples, k)
        Classes, best first. The first is that of ``predict``.
    """,
    "predict_ranks": """
    Return the rank of every class, from 1 for the best.

    Parameters
    ----------
    X : object
        Samples, passed to the members untouched. For a combiner, the members' outputs.

    Returns
    -------
    ndarray of shape (n_samples, n_classes)
        Columns in the order of ``classes_``.
    """,
    "consensus": """
    Return the rule's full result, as its array function does.

    Parameters
    ----------
    X : object
        Samples, passed to the members untouched. For a combiner, the members' outputs.

    Returns
    -------
    FusionResult, YayamboResult or RankConsensusResult
        Its columns point into ``classes_``.
    """,
    "decision_function": """
    Return a score for each class.

    Rank consensus gives ``n_classes - rank + mean probability / 2``. Its order is the
    consensus, and the second term makes ROC curves smooth.

    Parameters
    ----------
    X : object
        Samples, passed to the members untouched. For a combiner, the members' outputs.

    Returns
    -------
    ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
        Columns in the order of ``classes_``, or the second less the first.
    """,
    "scoring_inputs": """
    X : object
        As in ``predict``.
    y : array-like of shape (n_samples,)
        Labels. For a combiner some may be missing, and are left out.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each sample counts.
    """,
    "class_shares": """
    class_shares : dict or array-like of shape (n_classes,), default=None
        The new shares, by class or in the order of ``classes_``. Counts will do. Give
        these or X, not both.
    """,
    "ax": """
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, a new figure.
    """,
    "drawing": """
    ax : matplotlib.axes.Axes, default=None
        Where to draw.
    **kwargs : dict
        Passed to :meth:`plot`.
    """,
    "figure": """
    ax_ : matplotlib.axes.Axes
        The axes.
    figure_ : matplotlib.figure.Figure
        Their figure.
    """,
    "samples": """
    X : object
        Samples, passed to the members untouched.
    """,
    "sample": """
    sample : int, default=0
        Position of the row to draw.
    """,
    "groups": """
    groups : array-like of shape (n_samples,), default=None
        Samples that belong together, such as those of one person. "auto" and a number
        of folds keep each group in one fold, and any other splitter is passed them.
    """,
    "probas": """
    probas : array-like of shape (n_members, n_samples, n_classes)
        The members' probabilities. A list of DataFrames is aligned by column name.
    """,
    "fused": """
    winner : ndarray of shape (n_samples,)
        Column of the largest fused probability. The lowest column wins a tie.
    probas : ndarray of shape (n_samples, n_classes)
        Fused probabilities. Each row sums to 1.
    """,
    "yayambo_paper": """
    Masakuna, Utete and Kroon, "Performance-Agnostic Fusion of Probabilistic Classifier
    Outputs", 2020, arXiv:2009.00565.
    """,
    "rank_paper": """
    Vigneron and Maaref, "M-ary Rank Classifier Combination: A Binary Linear Programming
    Problem", Entropy, 2019.
    """,
}
_CLEAN = {name: inspect.cleandoc(text) for name, text in _PARTS.items()}


def shared_docs(item: _Documented) -> _Documented:
    """Replace each ``$name`` in a docstring by the part of that name."""
    documented: Any = item
    documented.__doc__ = Template(inspect.cleandoc(item.__doc__ or "")).substitute(_CLEAN)
    return item
