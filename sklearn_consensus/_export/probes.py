"""Make up rows that X may lack, but that a graph will meet once it is served."""

from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .tables import TEXT

_FAR = 30


class Change(NamedTuple):
    """A way to alter real rows."""

    name: str  # the altered rows, for an error message
    apply: Callable[[np.ndarray], np.ndarray]  # to some columns that have one type
    advice: str = ""


def _as_type(values: Any, dtype: np.dtype) -> np.ndarray:
    """Return the nearest values that the type holds."""
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = np.clip(values, max(limits.min, -(2**53)), min(limits.max, 2**53))
    return np.asarray(values).astype(dtype)


def _numbers(change: Callable[[np.ndarray], Any]) -> Callable[[np.ndarray], np.ndarray]:
    """Apply a change to numbers, and leave text as it is."""

    def apply(block: np.ndarray) -> np.ndarray:
        if block.dtype == TEXT:
            return block
        values = np.broadcast_to(change(block.astype(float)), block.shape)
        return _as_type(values, block.dtype)

    return apply


def _filled_with(value: float) -> Change:
    name = "a row of zeros" if value == 0 else f"values equal to {value:g}"
    return Change(name, _numbers(lambda _: value))


def _far_in_any_direction(values: np.ndarray) -> np.ndarray:
    """Spread each column about its middle. One with no negative value gets none."""
    middle = np.quantile(np.nan_to_num(values), 0.5, axis=0, method="lower")
    signs = np.random.default_rng(0).choice([-1, 1], values.shape)
    far = middle + _FAR * signs * (values - middle)
    return np.where((values < 0).any(axis=0), far, np.maximum(far, 0))


def _unseen(block: np.ndarray) -> np.ndarray:
    if block.dtype == TEXT:
        return np.full(block.shape, "zqxjvk", TEXT)
    # Categories can be numbers too.
    return _numbers(lambda values: np.nan_to_num(values).max(axis=0).round() + 101)(block)


def _missing(block: np.ndarray) -> np.ndarray:
    if block.dtype.kind != "f":
        return block
    block, rows = block.copy(), np.arange(len(block))
    block[rows, rows % block.shape[1]] = np.nan  # another column in each row
    return block


# These are made to X, so a later step or member gets only what can reach it. No
# classifier behind a TF-IDF vectoriser, for example, ever sees a large value.
CHANGES_TO_X = (
    _filled_with(0),
    Change(f"values {_FAR} times the usual size", _numbers(lambda values: _FAR * values)),
    Change(f"values {_FAR} times the usual size", _numbers(_far_in_any_direction)),
    Change("an unseen category, word or value", _unseen),
    Change("missing values", _missing, "Or put a SimpleImputer in front of it."),
)


def changed(
    cells: np.ndarray, dtypes: Sequence[np.dtype], change: Change, columns: np.ndarray
) -> np.ndarray:
    """Return a copy of the cells, with the change made to those columns."""
    cells = cells.copy()
    for dtype in set(dtypes):
        if of_dtype := [i for i in columns if dtypes[i] == dtype]:
            cells[:, of_dtype] = change.apply(cells[:, of_dtype].astype(dtype))
    return cells


def changes_for_step(step: Any) -> Iterator[Change]:
    """Yield changes to a step's own input, from its settings and its vocabulary."""
    settings = step.get_params(deep=False).values()
    # Any number among the settings may be a threshold.
    numbers = {float(value) for value in settings if isinstance(value, Real)}
    yield from map(_filled_with, sorted(filter(np.isfinite, numbers | {0.0})))
    if words := sorted(getattr(step, "vocabulary_", ())):
        yield Change("its own vocabulary", lambda block: _as_texts(words, block))
        yield Change(
            "its vocabulary in upper case",
            lambda block: _as_texts([word.upper() for word in words], block),
            "Or fit it with lowercase=False, and lower the case of the texts yourself.",
        )


def _as_texts(words: list[str], block: np.ndarray) -> np.ndarray:
    """Deal all the words to the rows, so that a large vocabulary needs no more rows."""
    texts = [" ".join(words[i :: len(block)]) for i in range(len(block))]
    return np.array(texts, TEXT)[:, None]
