"""Exact consensus rules for combining scikit-learn classifiers."""

from ._probability.rules import FusionResult, fuse
from ._probability.weights import learn_weights
from ._probability.yayambo import YayamboResult, yayambo, yayambo_path
from ._rank.conjunction import conjunction_coefficient
from ._rank.consensus import RankConsensusResult, rank_consensus
from ._rank.distances import rank_distance, scores_to_ranks
from ._rank.graph import majority_graph

__version__ = "0.1.0"
