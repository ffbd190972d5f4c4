"""Checks that numbers are probabilities, or ranks."""

from collections.abc import Callable
from typing import Any

import numpy as np

# Numbers that stay in the processor's cache through several passes.
_CHUNK_SIZE = 2**16
# Read as unsigned integers, the floats from 0 to 1 come before all others, NaN included.
_BITS_OF_ONE = np.float64(1).view(np.uint64)


def read_probas(
    read: Callable[[Any], np.ndarray], rows: Any = slice(None), allow_absent: bool = False
) -> np.ndarray:
    """Return a checked, renormalised float64 copy of the samples ``read(rows)``."""

    def locate(member: int, row: int) -> str:
        number = (rows.start or 0) + row if isinstance(rows, slice) else rows[row]
        return f"probas (member {member}, row {number})"

    block = np.array(read(rows), dtype=np.float64, order="C")
    normalise_probas(block, locate, allow_absent)
    return block


def normalise_probas(
    block: np.ndarray,
    locate: Callable[[int, int], str],
    allow_absent: bool = False,
    one_against_all: bool = False,
) -> None:
    """Renormalise a stack in place, or raise. ``locate(member, row)`` names a row.

    With ``allow_absent``, a row that is all NaN stays as it is. With
    ``one_against_all``, values from 0 to 1 may have any positive sum.
    """
    n_classes = block.shape[2]
    # Rounding to two decimals moves each class by up to 0.005.
    tolerance = min(max(0.005 * n_classes, 0.05), 0.25)
    rows = block.reshape(-1, n_classes)
    step = max(_CHUNK_SIZE // n_classes, 1)
    for start in range(0, len(rows), step):
        chunk = rows[start : start + step]
        bad = _normalise(chunk, tolerance + 1e-9, allow_absent, one_against_all)
        if bad >= 0:
            member, row = divmod(start + bad, block.shape[1])
            problem = _diagnose(block[member, row], tolerance)
            raise ValueError(f"Bad probabilities in {locate(member, row)}: {problem}")


def _normalise(
    rows: np.ndarray, tolerance: float, allow_absent: bool, one_against_all: bool
) -> int:
    """Return the first bad row, or -1. It is numpy, so that checking needs no numba."""
    n_classes = rows.shape[1]
    # Rows that are off by rounding alone keep their bits, so a second pass is a no-op.
    rounding = 4.5e-16 * n_classes
    in_range = rows.view(np.uint64).max() <= _BITS_OF_ONE
    # Sums in different orders differ by under half of that, so the fast one can screen.
    # The first row alone shows when that is in vain, as it is for single precision.
    if (
        in_range
        and abs(sum(rows[0].tolist()) - 1) <= rounding
        and np.abs(rows.dot(np.ones(n_classes)) - 1).max() <= rounding / 2
    ):
        return -1
    with np.errstate(invalid="ignore", over="ignore"):
        total = _sum_in_order(rows)
    error = np.abs(total - 1)
    off = error > rounding
    if not (in_range and error.max() <= tolerance):
        bad = ~(error <= tolerance)
        if one_against_all and bad.any():
            bad[bad] = ~((total[bad] > 0) & (rows[bad] <= 1).all(axis=1))
        bad[np.flatnonzero(rows < 0) // n_classes] = True
        if allow_absent:
            bad[bad] = ~np.isnan(rows[bad]).all(axis=1)
        if bad.any():
            return int(bad.argmax())
        off[np.flatnonzero(rows > 1) // n_classes] = True
    if np.count_nonzero(off):
        rows /= np.where(off, total, 1.0)[:, None]
    return -1


def _sum_in_order(rows: np.ndarray) -> np.ndarray:
    """Add each row from left to right, so that its bits depend on nothing else."""
    if len(rows) < 8:
        return rows.cumsum(axis=1)[:, -1]
    # numpy regroups a sum only along the axis that is contiguous in memory.
    return rows.T.copy().sum(axis=0)


def _diagnose(row: np.ndarray, tolerance: float) -> str:
    logits = (
        "apply scipy.special.softmax(values, axis=-1) first. To keep the names of a "
        "frame, use frame[:] = softmax(frame, axis=-1)"
    )
    if np.isnan(row).all():
        return (
            "the row holds NaN alone, which means no answer. If members may abstain, "
            "pass allow_absent=True to ConsensusClassifier or cross_val_outputs. For "
            "saved outputs with gaps, use a combiner such as FixedRuleCombiner."
        )
    if np.isnan(row).any():
        return "the row holds NaN. Repair the member's output, or leave the member out."
    if row.min() < 0:
        return (
            f"the row holds the negative value {row.min():.3g}. If these are logits "
            f"or log-probabilities, {logits}."
        )
    total = sum(row.tolist())
    if total == np.inf:
        return "the row holds infinity. Repair the member's output, or leave it out."
    problem = f"the row sums to {total:.4g}, not to 1 within {tolerance:g}."
    if abs(total / 100 - 1) <= tolerance:
        return f"{problem} These look like percentages: divide them by 100."
    return (
        f"{problem} If these are logits, {logits}. If they are counts or one-vs-rest "
        "scores, divide each row by its sum. Check too that the last axis holds the "
        "classes, and all of them."
    )


def ranks_as_scores(ranks: np.ndarray, name: str = "ranks") -> np.ndarray:
    """Check ``ranks`` and return float64 scores in the same order, highest best."""
    scores = np.negative(ranks, dtype=np.float64, order="C")
    if scores.size and not (highest := scores.max()) <= -1:
        if np.isnan(highest):
            raise ValueError(
                f"{name} holds NaN. If the member put those classes below all that it "
                "ranked, as a top-k list does, mark them with inf, which ties them for "
                "last place. Classes that a member did not compare are not supported: "
                "leave out that member, or those classes."
            )
        raise ValueError(
            f"{name} holds {0 - highest:.3g}, but ranks start at 1, for the best class. "
            "Convert probabilities or scores with scores_to_ranks. The result of "
            "argsort is a list of classes, not their ranks."
        )
    n_classes = scores.shape[-1]
    beyond = scores.size and scores.min() < -n_classes
    if (
        beyond
        and (worst := -scores.min(where=np.isfinite(scores), initial=0)) > n_classes
    ):
        raise ValueError(
            f"{name} holds the rank {worst:g}, but has only {n_classes} columns, one for "
            "each class. Convert lists of best classes with top_k_to_ranks, and scores "
            "with scores_to_ranks. Mark a class that ties for last with inf."
        )
    return scores
