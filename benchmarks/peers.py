"""The textbook and third-party solvers that `speed.py` times against.

Each takes ranks or probabilities of shape (M, n, K). The rank solvers return each
sample's optimal cost, so that it can be checked against ours.
"""

import itertools
from functools import cache

import igraph
import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linear_sum_assignment, milp
from scipy.stats import rankdata


def preferences(ranks):
    """(n, K, K): how many members put the row's class before the column's."""
    return (ranks[:, :, :, None] < ranks[:, :, None, :]).sum(axis=0)


@cache
def transitivity(n_classes):
    """0 <= y_ij + y_jk - y_ik <= 1 over one variable for each pair i < j."""
    pair = np.zeros((n_classes, n_classes), int)
    pair[np.triu_indices(n_classes, 1)] = np.arange(n_classes * (n_classes - 1) // 2)
    i, j, k = np.array(list(itertools.combinations(range(n_classes), 3))).T
    columns = np.column_stack([pair[i, j], pair[j, k], pair[i, k]]).ravel()
    entries = np.tile([1.0, 1.0, -1.0], len(i)), (np.arange(len(i)).repeat(3), columns)
    return LinearConstraint(sparse.csc_matrix(entries), 0, 1)


def condorcet_by_milp(ranks):
    """One programme a sample, with the constraints cached."""
    upper = np.triu_indices(ranks.shape[2], 1)
    costs = []
    for table in preferences(ranks):
        forward, backward = table[upper], table.T[upper]
        result = milp(
            backward - forward,
            integrality=np.ones(len(forward)),
            bounds=Bounds(0, 1),
            constraints=transitivity(ranks.shape[2]),
            options={"mip_rel_gap": 0},
        )
        costs.append(round(result.fun) + forward.sum())
    return np.array(costs)


def condorcet_by_igraph(ranks):
    """The exact minimum feedback arc set of each sample's majority graph."""
    tables = preferences(ranks)
    margins = tables - tables.transpose(0, 2, 1)
    costs = np.minimum(tables, tables.transpose(0, 2, 1)).sum(axis=(1, 2)) // 2
    for sample, table in enumerate(margins):
        tails, heads = np.nonzero(table > 0)
        weights = table[tails, heads].tolist()
        edges = list(zip(tails.tolist(), heads.tolist(), strict=True))
        graph = igraph.Graph(len(table), edges, directed=True)
        arcs = graph.feedback_arc_set(weights, method="ip")
        graph.delete_edges(arcs)
        graph.topological_sorting()
        costs[sample] += sum(weights[arc] for arc in arcs)
    return costs


def disagreement_by_scipy(ranks):
    """Batched numpy costs and a loop over scipy. Any optimum will do."""
    n_members, n_samples, n_classes = ranks.shape
    low, high = rankdata(ranks, "min", axis=2), rankdata(ranks, "max", axis=2)
    low, high = low.astype(np.int16)[..., None], high.astype(np.int16)[..., None]
    places = np.arange(1, n_classes + 1, dtype=np.int16)
    costs = np.zeros((n_samples, n_classes, n_classes), np.int16)
    for m in range(n_members):
        costs += (places < low[m]) | (places > high[m])
    chosen = np.array([linear_sum_assignment(table)[1] for table in costs.astype(float)])
    return np.take_along_axis(costs, chosen[:, :, None], axis=2).sum(axis=(1, 2))


def yayambo_by_numpy(probas, tol=1e-6, max_rounds=100, smoothing=1e-6):
    """Equations 5 to 8, a sample at a time. Returns the fused probabilities."""
    others = 1 - np.eye(len(probas))
    fused = np.empty(probas.shape[1:])
    for sample in range(len(fused)):
        p = probas[:, sample]
        for _ in range(max_rounds):
            own, other = p[:, None], p[None]
            gap = own * np.abs(np.log((own + smoothing) / (other + smoothing)))
            new = p * np.einsum("ij,ijk->ik", others, other / (1 + gap))
            total = new.sum(axis=1, keepdims=True)
            new = np.divide(new, total, out=p.copy(), where=total > 0)
            change, p = np.linalg.norm(new - p, axis=1).mean(), new
            if change < tol:
                break
        fused[sample] = p.mean(axis=0)
    return fused
