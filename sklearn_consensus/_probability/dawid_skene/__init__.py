"""Dawid-Skene, for members that may err together and with any number of known labels.

``fitting.py`` holds the steps in order. All work on the sparse matrix of ``answers.py``,
so time and memory follow the answers given. Each step is a weighted sum over samples
that treats all members and classes alike, so no order and no name affects the result.
"""

from .em import as_evidence, check_size
from .fitting import Fit, fit_dawid_skene
from .formula import PanelFormula

__all__ = ["Fit", "PanelFormula", "as_evidence", "check_size", "fit_dawid_skene"]
