"""Runs of neighbouring rows, of which folds are made."""

import numpy as np


def cut_each_class(y: np.ndarray, n_runs: int) -> np.ndarray:
    """Cut each class into ``n_runs`` runs, and return the number of each row's run.

    A class with fewer rows has a run for each row. The numbers go on from class to class,
    so that dealing the runs in turn spreads small classes over all folds.
    """
    counts = np.bincount(y)
    runs = np.minimum(n_runs, counts)
    place_in_class = y.argsort(kind="stable").argsort() - (counts.cumsum() - counts)[y]
    return (runs.cumsum() - runs)[y] + place_in_class * runs[y] // counts[y]
