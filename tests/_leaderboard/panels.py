"""Simulated members, and boards as frames."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from sklearn_consensus import leaderboard, stack_outputs

NAMES = np.array(["cat", "dog", "eel"])


def draw(n_rows, seed=0, noises=(0.8, 1.1, 1.6), n_classes=2):
    """Return members that see the same evidence through separate noise, and y."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    evidence = 2 * np.eye(n_classes)[y] + 0.7 * rng.normal(size=(n_rows, n_classes))
    return {
        f"m{m}": softmax(1.5 * (evidence + noise * rng.normal(size=evidence.shape)), 1)
        for m, noise in enumerate(noises)
    }, y


def draw_outputs(*args, **kwargs):
    probas, y = draw(*args, **kwargs)
    return stack_outputs(probas), y


def draw_labels(n_rows, seed=0, n_classes=3):
    """Return a table of five judges' labels, and the true ones."""
    probas, y = draw(n_rows, seed, (0.6, 0.8, 1, 1.2, 1.4), n_classes)
    table = pd.DataFrame({name: NAMES[p.argmax(axis=1)] for name, p in probas.items()})
    return table, NAMES[y]


def hide(y, n_labels, seed=0):
    known = np.random.default_rng(seed).permutation(len(y)) < n_labels
    return np.where(known, y, None)


def draw_judges(rng, y, accuracies):
    """Return the answers of independent judges of two classes."""
    right = rng.random((len(y), len(accuracies))) < accuracies
    return np.where(right, y[:, None], 1 - y[:, None])


def frame(*args, **kwargs):
    return pd.DataFrame(leaderboard(*args, **kwargs)).set_index("name")
