"""scikit-learn's own checks."""

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from sklearn_consensus import (
    ConsensusClassifier,
    DawidSkeneCombiner,
    FusionRuleClassifier,
    GreedyCombiner,
    RankConsensusClassifier,
    RejectOptionClassifier,
    YayamboClassifier,
)
from sklearn_consensus._probability.rules import RULES

from ..combiners import KINDS

MEMBERS = [
    ("linear", LogisticRegression()),
    ("tree", DecisionTreeClassifier(random_state=0)),
    ("origin", LogisticRegression(fit_intercept=False)),
]
ESTIMATORS = [
    ConsensusClassifier(MEMBERS),
    *[ConsensusClassifier(MEMBERS, combiner) for combiner in KINDS[1:]],
    YayamboClassifier(MEMBERS),
    YayamboClassifier(MEMBERS, output="consensus"),
    YayamboClassifier(MEMBERS, weights="likelihood"),
    YayamboClassifier(MEMBERS, weights="spectral"),
    RankConsensusClassifier(MEMBERS),
    RankConsensusClassifier(MEMBERS, distance="disagreement"),
    RankConsensusClassifier(MEMBERS, weights="likelihood"),
    RankConsensusClassifier(MEMBERS, weights="spectral"),
    *[FusionRuleClassifier(MEMBERS, rule=rule) for rule in RULES],
    FusionRuleClassifier(MEMBERS, weights="spectral"),
    FusionRuleClassifier(MEMBERS, rule="log_pool", weights="likelihood"),
    RejectOptionClassifier(LogisticRegression()),
    RejectOptionClassifier(LogisticRegression(), max_risk=0.2),
    RejectOptionClassifier(RankConsensusClassifier(MEMBERS), coverage=0.8),
]


def describe(estimator):
    options = estimator.get_params(deep=False)
    shown = ("combiner", "rule", "distance", "output", "weights", "max_risk", "coverage")
    return "-".join(
        [type(estimator).__name__, *(str(options[k]) for k in shown if options.get(k))]
    )


def case(estimator):
    """Folds make the checks slow. A plain run has them for the default alone."""
    params = estimator.get_params(deep=False)
    trained = isinstance(params.get("combiner"), GreedyCombiner | DawidSkeneCombiner)
    slow = trained or bool(params.get("weights") or params.get("coverage"))
    return pytest.param(
        estimator, id=describe(estimator), marks=[pytest.mark.slow] * slow
    )


each_estimator = pytest.mark.parametrize("estimator", list(map(case, ESTIMATORS)))
# The checks' data sets are tiny and unscaled.
pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning",
    "ignore:The least populated class:UserWarning",
    "ignore:No threshold keeps:UserWarning",
    "ignore:The number of unique classes is greater:UserWarning",
    "ignore:Skipping check check_array_api_input",
)


@each_estimator
def test_check_estimator(estimator):
    results = estimator_checks.check_estimator(estimator)
    assert len(results) > 40
    unpassed = {
        result["check_name"] for result in results if result["status"] != "passed"
    }
    assert unpassed <= {"check_array_api_input"}


@pytest.mark.slow
def test_check_estimator_with_memory(tmp_path):
    test_check_estimator(FusionRuleClassifier(MEMBERS, memory=str(tmp_path)))


@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_checks_that_check_estimator_leaves_out(default_ensemble, check):
    getattr(estimator_checks, check)(default_ensemble.__name__, default_ensemble(MEMBERS))
