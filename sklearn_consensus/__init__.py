"""Combine scikit-learn classifiers, or their saved outputs."""

from . import _migrations  # noqa: F401
from ._cascade.classifier import CascadeClassifier
from ._combiners.base import BaseCombiner
from ._combiners.calibrated import CalibratedPoolCombiner
from ._combiners.dawid_skene import DawidSkeneCombiner
from ._combiners.fixed import FixedRuleCombiner
from ._combiners.greedy import GreedyCombiner
from ._combiners.rank import RankCombiner
from ._combiners.unanswered import UnansweredError
from ._combiners.yayambo import YayamboCombiner
from ._decision.classifier import DecisionClassifier
from ._ensemble.consensus import ConsensusClassifier
from ._ensemble.fusion import FusionRuleClassifier
from ._ensemble.rank import RankConsensusClassifier
from ._ensemble.yayambo import YayamboClassifier
from ._evaluation.agreement import krippendorff_alpha, krippendorff_interval
from ._evaluation.comparison import compare_rules
from ._evaluation.diversity import pairwise_diversity
from ._evaluation.risk import risk_coverage_curve
from ._export.api import to_onnx
from ._held_out.cross_val import cross_val_outputs
from ._leaderboard.api import leaderboard
from ._leaderboard.board import Leaderboard
from ._leaderboard.shares import class_shares
from ._members.fitting.encoding import LabelEncodedClassifier
from ._members.function import FunctionClassifier
from ._outputs.outputs import MemberOutputs
from ._outputs.stacking import stack_outputs
from ._plot.convergence import ConvergenceDisplay
from ._plot.diversity import DiversityDisplay
from ._plot.majority import MajorityGraphDisplay
from ._plot.risk import RiskCoverageDisplay
from ._probability.rules import FusionResult, fuse
from ._probability.weights import learn_weights
from ._probability.yayambo import YayamboResult, yayambo, yayambo_path
from ._rank.conjunction import conjunction_coefficient
from ._rank.consensus import RankConsensusResult, rank_consensus
from ._rank.distances import rank_distance, scores_to_ranks
from ._rank.graph import majority_graph
from ._rank.top_k import top_k_to_ranks
from ._rejection.classifier import RejectOptionClassifier

__version__ = "0.4.0"

__all__ = [
    "BaseCombiner",
    "CalibratedPoolCombiner",
    "CascadeClassifier",
    "ConsensusClassifier",
    "ConvergenceDisplay",
    "DawidSkeneCombiner",
    "DecisionClassifier",
    "DiversityDisplay",
    "FixedRuleCombiner",
    "FunctionClassifier",
    "FusionResult",
    "FusionRuleClassifier",
    "GreedyCombiner",
    "LabelEncodedClassifier",
    "Leaderboard",
    "MajorityGraphDisplay",
    "MemberOutputs",
    "RankCombiner",
    "RankConsensusClassifier",
    "RankConsensusResult",
    "RejectOptionClassifier",
    "RiskCoverageDisplay",
    "UnansweredError",
    "YayamboClassifier",
    "YayamboCombiner",
    "YayamboResult",
    "class_shares",
    "compare_rules",
    "conjunction_coefficient",
    "cross_val_outputs",
    "fuse",
    "krippendorff_alpha",
    "krippendorff_interval",
    "leaderboard",
    "learn_weights",
    "majority_graph",
    "pairwise_diversity",
    "rank_consensus",
    "rank_distance",
    "risk_coverage_curve",
    "scores_to_ranks",
    "stack_outputs",
    "to_onnx",
    "top_k_to_ranks",
    "yayambo",
    "yayambo_path",
]

# A pickle names a class by its module. The public one leaves the layout free to change.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
