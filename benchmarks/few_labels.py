"""The calibrated pool with few labels, where the plain mean is hard to beat."""

from itertools import product

import numpy as np
import pandas as pd
from baselines import METHODS, log_loss
from common import print_table
from scipy.special import softmax

N_LABELS, N_TEST, N_DRAWS = 20, 2000, 20
# The share of their noise that the members have in common.
SHARED = 0.9


def draw(rng, n_classes, skill, n_members=3):
    """Return the outputs of exactly calibrated members that are near-copies, and y."""
    y = rng.integers(n_classes, size=N_LABELS + N_TEST)
    noise = SHARED**0.5 * rng.normal(size=(len(y), 1, n_classes))
    noise = noise + (1 - SHARED) ** 0.5 * rng.normal(size=(len(y), n_members, n_classes))
    return softmax(skill * (skill * np.eye(n_classes)[y, None] + noise), axis=2), y


def run():
    rows = []
    for n_classes, skill, seed in product((2, 3, 10), (1, 2, 3, 4), range(N_DRAWS)):
        X, y = draw(np.random.default_rng(seed), n_classes, skill)
        (X, X_test), (y, y_test) = np.split(X, [N_LABELS]), np.split(y, [N_LABELS])
        mean, pool = (
            log_loss(y_test, METHODS[name](X, y, X_test))
            for name in ("mean", "calibrated")
        )
        rows.append((n_classes, skill, mean, pool / mean))
    frame = pd.DataFrame(rows, columns=["classes", "skill", "mean's loss", "ratio"])
    table = frame.groupby(["classes", "skill"]).agg(["mean", "max"])
    print_table(f"{N_LABELS} labels: the pool's log loss over the plain mean's", table)
    print(f"mean ratio: {frame['ratio'].mean():.3f}")
