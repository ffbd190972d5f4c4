"""The calibrated pool: a softmax over learned terms of the members' probabilities.

``model`` states the formula and applies it. To learn it, ``sample`` orders the rows,
``design`` holds their terms, ``solve`` minimises the loss, ``search`` chooses the
penalties, and ``prune`` the members.
"""

from .fit import fit_pool, fit_pool_on_labels
from .model import apply_pool, apply_pool_on_labels

__all__ = ["apply_pool", "apply_pool_on_labels", "fit_pool", "fit_pool_on_labels"]
