"""What an ensemble remembers of the data of its ``fit``."""

import hashlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._members.rows import known_row_count
from .._validation.labels import to_positions
from .._validation.tables import frame_columns
from .data import TrainingData
from .row_hashes import count_among, hash_rows, rows_recur

# Of more rows, those with the smallest hashes are a random sample that any X can follow.
_MOST_ROWS = 2**14


@dataclass(frozen=True)
class Fingerprint:
    n_samples: int
    labels: list[Any]  # the classes that y holds
    digests: dict[str, str | None]  # of each argument, row by row
    row_hashes: np.ndarray  # of the rows that were learned from, sorted

    @classmethod
    def of(cls, data: TrainingData) -> Self | None:
        """Return None if there is no data."""
        if data.X is None and data.y is None:
            return None
        if data.y is None:
            n_samples, labels = known_row_count(data.X, False) or 0, np.empty(0)
        else:
            n_samples, labels = len(data.y), np.unique(np.ma.compressed(data.y))
        rows, columns = hash_rows(data.X, n_samples), frame_columns(data.X)
        digests = {
            "X": _digest(rows),
            "column names": None
            if columns is None
            else _digest(hash_rows(columns, len(columns))),
            "y": None if data.y is None else _digest(to_positions(data.y, labels)),
            "sample_weight": _digest_weights(data.weights_for_all, n_samples),
            "groups": _digest(data.number_groups(n_samples) if n_samples else None),
        }
        if rows is not None and data.y is not None:
            rows = rows[~np.ma.getmaskarray(data.y)]
        kept = np.empty(0, np.uint32) if rows is None else np.sort(rows)[:_MOST_ROWS]
        return cls(n_samples, labels.tolist(), digests, kept.copy())

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        return cls(**state)

    def has_weights(self, sample_weight: Any) -> bool:
        digest = _digest_weights(sample_weight, self.n_samples)
        return digest == self.digests["sample_weight"]

    def refuse_other(self, given: "Fingerprint | None", optional: list[str]) -> None:
        """Raise unless the data is the same. The ``optional`` parts may be left out."""
        digests = dict.fromkeys(self.digests) if given is None else given.digests
        same = {name: digests[name] == self.digests[name] for name in digests}
        same["y"] &= given is not None and given.labels == self.labels
        same |= {name: True for name in optional if digests[name] is None}
        if differing := [name for name in same if not same[name]]:
            raise ValueError(
                "New members must be fitted on the same data as the others, but these "
                f"are not as in fit: {', '.join(differing)}. Pass what fit got, with the "
                "rows in the same order. In a pipeline, X is the output of the steps "
                "before. Where their transform differs from their fit_transform, as for "
                "NMF or a randomized PCA, pass clone(pipeline[:-1]).fit_transform(X, y)."
            )

    def has_rows_of(self, X: Any, several_inputs: bool) -> bool:
        """Whether a material part of X is rows that were seen, beyond any chance."""
        n_samples = known_row_count(X, several_inputs) or 0
        if not len(self.row_hashes) or (rows := hash_rows(X, n_samples)) is None:
            return False
        if len(np.unique(rows)) > 1 and _digest(rows) == self.digests["X"]:
            return True
        if len(self.row_hashes) == _MOST_ROWS:
            rows = rows[rows < self.row_hashes[-1]]
        return rows_recur(count_among(rows, self.row_hashes))


def _digest_weights(sample_weight: Any, n_samples: int) -> str | None:
    if sample_weight is None:
        return None
    return _digest(hash_rows(np.asarray(sample_weight), n_samples))


def _digest(numbers: np.ndarray | None) -> str | None:
    if numbers is None:
        return None
    return hashlib.sha256(numbers.astype("<i8").tobytes()).hexdigest()
