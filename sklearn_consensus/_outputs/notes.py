"""What reading a user's files left open, until a combiner sees y or ``classes``."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._validation.matching import find_lone_column
from .arrays import OutputArrays


class ReadingNotes(NamedTuple):
    """They name the members, and so hold for any selection of rows or members.

    Outputs that the package makes itself have the defaults, and are not checked again.
    """

    # Whether the classes are just the answers that occur.
    inferred: bool = False
    # The members whose columns were matched to the classes by position.
    by_position: Sequence[str] = ()
    # If each member is one column and no class has a name: each member's heading.
    headings: dict[str, Any] | None = None


def apply_headings(
    outputs: OutputArrays, notes: ReadingNotes, classes: Sequence[Any]
) -> OutputArrays:
    """Swap the two columns of each member whose heading names the first class."""
    if notes.headings is None or outputs.probas is None or len(classes) != 2:
        return outputs
    swapped = [
        find_lone_column(notes.headings[name], classes, f"The output of member {name!r}")
        == 0
        for name in outputs.members
    ]
    probas = np.where(
        np.reshape(swapped, (-1, 1, 1)), outputs.probas[..., ::-1], outputs.probas
    )
    return replace(outputs, probas=probas)
