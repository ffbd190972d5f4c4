"""The calibrated pool: a softmax over learned terms of the members' probabilities.

``model`` states the formula and applies it. ``fit`` learns it, with these steps:

- ``limits`` refuses a table that would take hours, and ``sample`` orders the rows;
- ``search`` chooses the penalties, and ``prune`` the members, by cross-validation.
  ``folds`` keeps groups and runs of rows whole in it, and ``dependence`` allows for them;
- ``solve`` minimises the loss, for them and for the last fit. ``parameters`` lays out
  what it moves, ``design`` cuts the rows into the ``batches`` that compute the loss, and
  ``curvature`` estimates the second derivatives that ``newton`` steps by;
- ``shares`` sums up how much each member counts.

``refit`` goes on from a finished fit, to see what it loses without one member.
"""

from .fit import fit_pool, fit_pool_on_labels
from .folds import keep_together
from .model import apply_pool, apply_pool_on_labels
from .refit import Solution

__all__ = [
    "Solution",
    "apply_pool",
    "apply_pool_on_labels",
    "fit_pool",
    "fit_pool_on_labels",
    "keep_together",
]
