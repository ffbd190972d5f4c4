"""Run a graph on X, and refuse it if too many rows differ from Python."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from scipy.sparse import issparse

from .._core.blocks import row_blocks
from .._members.rows import take_rows
from .graph import start_session
from .parts import TOLERANCE, Part
from .refusals import refusal

# Nearest neighbours and Yayambo hold a table for each row.
_BLOCK_ROWS = 256


def run(model: onnx.ModelProto, feed: Mapping[str, Any]) -> list[np.ndarray]:
    def block(rows: slice) -> dict[str, np.ndarray]:
        parts = {name: table[rows] for name, table in feed.items()}
        return {
            k: part.toarray() if issparse(part) else part for k, part in parts.items()
        }

    blocks = row_blocks(next(iter(feed.values())).shape[0], _BLOCK_ROWS)
    try:
        session = start_session(model)
        results = [session.run(None, block(rows)) for rows in blocks]
    except Exception as error:
        raise refusal("the estimator", f"its graph fails on X. {error}") from error
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def check_on_x(
    found: Sequence[np.ndarray],
    expected: Sequence[np.ndarray],
    parts: Sequence[Part],
    X: Any,
    feed: Mapping[str, Any],
    max_mismatch: float,
) -> None:
    """``found`` and ``expected`` are the labels and the probabilities."""
    changed = found[0] != expected[0]
    # NaN is as wrong as can be.
    gaps = np.nan_to_num(np.abs(found[1] - expected[1]), nan=1.0).max(axis=1)
    wrong = changed | (gaps > TOLERANCE)
    if wrong.mean() <= max_mismatch:
        return
    rows = np.flatnonzero(wrong)[:_BLOCK_ROWS]
    sample, feed = (
        take_rows(X, rows),
        {name: values[rows] for name, values in feed.items()},
    )
    causes = dict.fromkeys(part.who for part in parts if _differs(part, sample, feed))
    cause = (
        f"These differ there: {'; '.join(causes)}. A value may fall on the other side of "
        "a tree's threshold in float32, neighbours may tie, or a converter may be "
        "inexact. Replace them"
        if causes
        else "No step or member differs by that much, so a rule, a threshold or a "
        "calibration turns on ties or on tiny values, which rounding moves. Use a "
        "smoother one, such as the default combiner"
    )
    raise refusal(
        "the estimator",
        f"its graph differs from Python on {wrong.sum()} of the {len(wrong)} rows of X, "
        f"a share of {wrong.mean():.3g}, which is above max_mismatch={max_mismatch:g}. "
        f"{changed.sum()} labels differ, and the probabilities of "
        f"{np.sum(gaps > TOLERANCE)} rows by more than {TOLERANCE:g} (the largest "
        f"difference is {gaps.max():.2g}). {cause}, or raise max_mismatch to accept the "
        "difference.",
    )


def _differs(part: Part, X: Any, feed: Mapping[str, Any]) -> bool:
    """Run all the nodes from X to the part, since a step's rounding can upset a tree."""
    found = run(part.outputs[0].tensor.graph.finish(part.ports), feed)
    return bool(part.differs(found, part.in_python(part.data.sample_from(X))).any())
