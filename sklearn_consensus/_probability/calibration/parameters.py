"""Where each of a pool's parameters is in the one vector that a solver moves."""

from typing import NamedTuple

import numpy as np

from .model import N_TRANSFORMS
from .sample import Sample


class Parameters(NamedTuple):
    """Views of the rows of one array. Each row is a model, such as one fold's."""

    weights: np.ndarray  # (n_models, n_transforms, n_members)
    mean_weights: np.ndarray  # (n_models, N_TRANSFORMS)
    bias: np.ndarray  # (n_models, n_classes)
    correction: np.ndarray  # (n_models, class scored, n_members or 0, class given)


class Layout:
    """The parameters for a sample, in the order of ``Parameters``."""

    def __init__(self, sample: Sample) -> None:
        n_members, n_classes = len(sample.members), sample.n_classes
        # On 0 and 1, one transform says what all do.
        self._shapes = [
            (1 if sample.hard else N_TRANSFORMS, n_members),
            (N_TRANSFORMS,),
            (n_classes,),
            (n_classes, n_members * sample.corrected, n_classes),
        ]
        ends = np.cumsum([np.prod(shape) for shape in self._shapes]).tolist()
        self._slices = list(map(slice, [0, *ends], ends))
        self.size = ends[-1]
        # The weights of the members and of their mean come first, and are not negative.
        self.n_weights = ends[1]

    def split(self, models: np.ndarray) -> Parameters:
        parts = zip(self._slices, self._shapes, strict=True)
        return Parameters(*(models[:, s].reshape(len(models), *to) for s, to in parts))

    def fill(self, *values: float | np.ndarray) -> np.ndarray:
        """Return one model, with a value for each part of ``Parameters``."""
        model = np.empty((1, self.size))
        for part, value in zip(self.split(model), values, strict=True):
            part[...] = value
        return model[0]

    def restrict(self, models: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Return the models without the parameters of the members left out."""
        weights, mean_weights, bias, correction = self.split(models)
        if correction.size:
            correction = correction[:, :, kept]
        parts = weights[:, :, kept], mean_weights, bias, correction
        return np.hstack([part.reshape(len(models), -1) for part in parts])
