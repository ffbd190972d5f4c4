"""Checks that numbers are probabilities, or ranks."""

from collections.abc import Callable

import numpy as np

from .._core.compile import kernel


def read_probas(probas: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
    """Return a checked, renormalised float64 copy of some rows of a stack."""
    block = np.array(probas[:, rows], dtype=np.float64, order="C")
    start = rows.start or 0
    normalise_probas(block, lambda m, row: f"probas (member {m}, row {start + row})")
    return block


def normalise_probas(block: np.ndarray, locate: Callable[[int, int], str]) -> None:
    """Renormalise a stack in place, or raise. ``locate(member, row)`` names a row."""
    n_classes = block.shape[2]
    # Rounding to two decimals moves each class by up to 0.005.
    tolerance = min(max(0.005 * n_classes, 0.05), 0.25)
    bad = _normalise(block.reshape(-1, n_classes), tolerance + 1e-9)
    if bad >= 0:
        member, row = divmod(bad, block.shape[1])
        problem = _diagnose(block[member, row], tolerance)
        raise ValueError(f"Bad probabilities in {locate(member, row)}: {problem}")


@kernel
def _normalise(rows: np.ndarray, tolerance: float) -> int:
    """Return the first bad row, or -1."""
    n_rows, n_classes = rows.shape
    # Rows that are off by rounding alone keep their bits, so a second pass is a no-op.
    rounding = 4.5e-16 * n_classes
    for row in range(n_rows):
        total, negative, over = 0.0, False, False
        for k in range(n_classes):
            total += rows[row, k]
            negative |= rows[row, k] < 0
            over |= rows[row, k] > 1
        if negative or not abs(total - 1) <= tolerance:
            return row
        if abs(total - 1) > rounding or over:
            for k in range(n_classes):
                rows[row, k] /= total
    return -1


def _diagnose(row: np.ndarray, tolerance: float) -> str:
    logits = "apply scipy.special.softmax(..., axis=-1) first"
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
            raise ValueError(f"{name} holds NaN. Mark an unranked class with inf.")
        raise ValueError(
            f"{name} holds {0 - highest:.3g}, but ranks start at 1, for the best class. "
            "Convert probabilities or scores with scores_to_ranks. The result of "
            "argsort is a list of classes, not their ranks."
        )
    return scores
