"""Proof, from what a fitted model holds, that it was trained on some rows.

Good scores are no proof, since a member may be just that good.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, NuSVC
from sklearn.tree import BaseDecisionTree
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms

from .._base.nesting import innermost, transform_for_final
from .._members.libraries import booster_leaves, is_booster
from .._members.rows import take_rows
from .row_hashes import count_among, hash_rows, rows_recur

# Counts in leaves are proof if they are this much likelier for seen rows than for new.
_LOG_ODDS = np.log(1e8)
# Up to half of a recording's rows, evenly spaced, fit into the leaves of the others too.
_LEAST_PART = 0.55
_MOST_TREES, _MOST_QUERIES = 10, 1000
# A distance that is computed from inner products is off by this share of a row's length.
_ROUNDING = 3e-7

Check = Callable[[Any, Any], bool]


def find_proof(model: Any, X: Any) -> str | None:
    """Return what shows that the model, or one inside it, was trained on rows of X."""
    if not _may_hold_proof(model):  # The steps before it need not be run.
        return None
    model, X = transform_for_final(model, X)
    if found := _check_for(model):
        check, proof = found
        if check(model, X):
            return proof
        if not hasattr(model, "__trained_on__"):
            return None
    return next(filter(None, (find_proof(part, X) for part in _parts(model))), None)


def _may_hold_proof(model: Any) -> bool:
    final = innermost(model)[-1]
    return bool(_check_for(final)) or any(map(_may_hold_proof, _parts(final)))


def _check_for(model: Any) -> tuple[Check, str] | None:
    if hasattr(model, "__trained_on__"):
        return _has_fingerprint, "it kept a fingerprint of them"
    if isinstance(model, KNeighborsClassifier):
        return _stores_rows, "they are the neighbours that it stores"
    if isinstance(model, SVC | NuSVC):
        return _has_support_vectors, "its support vectors are among them"
    if is_booster(model):
        return _fills_booster, "they match the counts in the leaves of its trees"
    if _trees(model):
        return _fills_trees, "they match the counts in its leaves"
    return None


def _parts(model: Any) -> list[Any]:
    """Return the fitted models that get the same X as this one."""
    if isinstance(model, CalibratedClassifierCV):
        return [part.estimator for part in model.calibrated_classifiers_]
    if isinstance(model, BaggingClassifier):  # They may each get other columns.
        return []
    if hasattr(model, "estimators_"):
        return list(model.estimators_)
    return [model.estimator_] if hasattr(model, "estimator_") else []


def _has_fingerprint(ensemble: Any, X: Any) -> bool:
    return ensemble.__trained_on__(X)


def _stores_rows(model: Any, X: Any) -> bool:
    table = check_array(X, accept_sparse="csr", ensure_all_finite=False)
    hashes: Any = hash_rows(table, table.shape[0])
    rows = np.unique(hashes, return_index=True)[1]
    rows = rows[:_MOST_QUERIES]  # In the order of their hashes, they are a random sample.
    distances, _ = model.kneighbors(take_rows(X, rows), min(3, model.n_samples_fit_))
    lengths = row_norms(table[rows].astype(np.float64))
    return rows_recur((distances <= _ROUNDING * lengths[:, None]).sum(axis=1))


def _has_support_vectors(model: Any, X: Any) -> bool:
    vectors = model.support_vectors_  # There are none with a precomputed kernel.
    if not vectors.shape[0]:
        return False
    table = check_array(X, accept_sparse="csr")
    stored: Any = hash_rows(vectors, vectors.shape[0])
    given: Any = hash_rows(table, table.shape[0])
    return rows_recur(count_among(stored, given))


def _trees(model: Any) -> list[Any]:
    """Return the first few trees of a tree, a forest, bagging or gradient boosting."""
    if isinstance(model, BaseDecisionTree):
        return [model]
    if not type(model).__module__.startswith("sklearn.ensemble"):
        return []
    parts = getattr(model, "estimators_", [])
    parts = (parts.ravel() if isinstance(parts, np.ndarray) else parts)[:_MOST_TREES]
    return list(parts) if all(isinstance(p, BaseDecisionTree) for p in parts) else []


def _fills_trees(model: Any, X: Any) -> bool:
    table = check_array(X, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False)
    leaves = list(_find_leaves(model, table))
    if any(_tree_evidence(tree, found) > _LOG_ODDS for tree, found in leaves):
        return True
    # Bootstrap samples are independent, so their evidence adds up. It takes the rows in
    # the order of training.
    samples = model.estimators_samples_ if getattr(model, "bootstrap", False) else []
    if not samples or max(map(np.max, samples)) >= table.shape[0]:
        return False
    drawn = zip(leaves, map(np.unique, samples), strict=False)
    return sum(_tree_evidence(t, found[rows]) for (t, found), rows in drawn) > _LOG_ODDS


def _find_leaves(model: Any, table: Any) -> Iterator[tuple[Any, np.ndarray]]:
    for i, tree in enumerate(_trees(model)):
        bagged = isinstance(model, BaggingClassifier)
        columns = table[:, model.estimators_features_[i]] if bagged else table
        yield tree.tree_, tree.apply(columns, check_input=False)


def _tree_evidence(tree: Any, leaves: np.ndarray) -> float:
    is_leaf = tree.children_left < 0
    given = np.bincount(leaves, minlength=tree.node_count)
    favoured = tree.value[is_leaf, 0].argmax(axis=1)
    return _log_odds(tree.n_node_samples[is_leaf], given[is_leaf], favoured)


def _fills_booster(model: Any, X: Any) -> bool:
    return any(
        _log_odds(trained, np.bincount(leaves, minlength=len(trained)), raises)
        > _LOG_ODDS
        for trained, raises, leaves in booster_leaves(model, X)
    )


def _log_odds(trained: np.ndarray, given: np.ndarray, favoured: np.ndarray) -> float:
    """Return the log odds that one set of rows is part of the other, and not new.

    The arguments are by leaf: the two counts, and the class that the leaf favours. A
    stratified split keeps the total of each class, so those totals are no evidence.
    """
    part, whole = sorted([trained, given], key=np.sum)
    if (part > whole).any() or part.sum() < _LEAST_PART * whole.sum():
        return -np.inf
    # The chance of drawing that part without replacement, over the chance with it.
    drawn, totals = np.bincount(favoured, part), np.bincount(favoured, whole)
    without = _log_orders(whole, part).sum() - _log_orders(totals, drawn).sum()
    return float(without - xlogy(part, whole).sum() + xlogy(drawn, totals).sum())


def _log_orders(n: np.ndarray, k: np.ndarray) -> np.ndarray:
    """Return the log of the number of ways to draw k of n things in order."""
    return gammaln(n + 1) - gammaln(n - k + 1)
