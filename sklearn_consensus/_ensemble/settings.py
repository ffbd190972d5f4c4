"""What an ensemble's parameters ask for, whichever of the four constructors took them."""

from dataclasses import dataclass
from typing import Any

from .._combiners.adapter import combiners_in, needs_training
from .._members.capabilities import can_be_weighted, is_fitted, is_frozen
from .._members.estimator_list import NamedEstimators, is_dropped, name_members
from .._validation.labels import list_missing


@dataclass(frozen=True)
class Settings:
    """The parameters as they were given. `start_training` checks them."""

    estimators: Any
    combiner: Any
    prefit: bool
    cv: Any
    allow_absent: bool
    on_member_error: str
    keep_outputs: bool
    memory: Any
    n_jobs: int | None
    title: str | None  # of the progress bar, if there is to be one

    @property
    def unfitted(self) -> NamedEstimators:
        """The members that ``fit`` trains."""
        pairs = [] if self.prefit else name_members(self.estimators)
        return [(n, m) for n, m in pairs if not is_dropped(m) and not is_frozen(m)]

    @property
    def needs_outputs(self) -> bool:
        """Whether ``fit`` scores the members on rows that they were not trained on."""
        return bool(self.keep_outputs) or needs_training(self.combiner)

    @property
    def missing_values(self) -> list[Any]:
        """What stands for no label in y, by the combiner's ``missing_values``."""
        combiners = combiners_in(self.combiner)
        return [mark for c in combiners for mark in list_missing(c.missing_values)]

    @property
    def takes_sample_weight(self) -> bool:
        """Whether everything that ``fit`` trains can be weighted."""
        trained = [member for _, member in self.unfitted]
        trained += [self.combiner] if needs_training(self.combiner) else []
        return all(map(can_be_weighted, trained))

    def say_how_to_fit(self) -> str:
        members = [m for _, m in name_members(self.estimators) if not is_dropped(m)]
        if members and not self.unfitted and not self.needs_outputs:
            return "Call fit() first. With prefit or frozen members it needs no data."
        if self.unfitted and all(map(is_fitted, members)):
            return (
                "Its members are fitted: to use them as they are, pass prefit=True and "
                "call fit(). To train clones of them, call fit(X, y)."
            )
        return "Call fit(X, y) first."
