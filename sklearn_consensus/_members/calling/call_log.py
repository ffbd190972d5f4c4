"""The failures, times and saved answers of the calls in one ``fit`` or prediction."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from ..._core.warn import warn
from .narrowing import FAILURES_OF_AN_OUTAGE
from .saved_answers import SavedAnswers


class Failure(NamedTuple):
    """The rows for which one member is absent, because it raised or answered junk."""

    n_rows: int
    first_row: int
    cause: Exception  # at that row
    was_down: bool = False

    def join(self, other: "Failure") -> "Failure":
        first = other if other.first_row < self.first_row else self
        return first._replace(
            n_rows=self.n_rows + other.n_rows, was_down=self.was_down or other.was_down
        )

    def describe(self) -> str:
        outage = (
            f"It was taken to be down after {FAILURES_OF_AN_OUTAGE} failed calls in a "
            "row. "
        )
        return (
            f"{outage if self.was_down else ''}The first cause, at row {self.first_row}, "
            f"is {type(self.cause).__name__}: {self.cause}"
        )


@dataclass
class CallLog:
    """Collects over any number of calls. As a context manager, it reports at the end.

    While it is `saving`, no member is asked twice for a row. If it is ``timed``, each
    member first gets a few rows one by one, which shows what the smallest call costs.
    If it is ``for_fit``, an outage is refused at once, before other members are paid.
    """

    saved: SavedAnswers | None = None
    timed: bool = False
    for_fit: bool = False
    failures: dict[str, Failure] = field(default_factory=dict)
    answered: Counter[str] = field(default_factory=Counter)  # rows with a usable answer
    any_returned: bool = False  # whether a call came back, if only with junk
    # If timed: for each member, the rows and the seconds of each call that came back.
    times: defaultdict[str, list[tuple[int, float]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def saving(self) -> Self:
        """Keep the answers from now on. All calls must then be on rows of one X."""
        self.saved = self.saved or SavedAnswers()
        return self

    def for_rows(self, rows: np.ndarray) -> Self:
        """Return a new log, for an X made of these rows, with their saved answers."""
        assert self.saved is not None
        return type(self)(self.saved.take(rows), any_returned=self.any_returned)

    def add_answers(self, names: Iterable[str], n_rows: int) -> None:
        """Note that calls to these members came back, with so many usable answers."""
        for name in names:
            self.answered[name] += n_rows
        self.any_returned = True

    def add_failure(self, name: str, failure: Failure) -> None:
        earlier = self.failures.get(name)
        self.failures[name] = failure if earlier is None else earlier.join(failure)

    def merge(self, other: "CallLog") -> None:
        for name, failure in other.failures.items():
            self.add_failure(name, failure)
        for name, times in other.times.items():
            self.times[name] += times
        self.answered.update(other.answered)
        self.any_returned |= other.any_returned

    def report(self) -> None:
        """Warn once of each member that failed since the last report.

        If no call came back at all, raise the first member's error.
        """
        failures, self.failures = self.failures, {}
        if failures and not self.any_returned:
            error = next(iter(failures.values())).cause
            error.add_note("Every member that was called raised an error.")
            raise error
        for name, failure in failures.items():
            samples = "1 sample" if failure.n_rows == 1 else f"{failure.n_rows} samples"
            warn(
                f"Member {name!r} is absent for {samples}. {failure.describe()}",
                UserWarning,
            )

    def refuse_outage(self) -> None:
        """Refuse a member that never answered, or that was down for most rows."""
        for name, failure in self.failures.items():
            n_answered = self.answered[name]
            if n_answered and not (failure.was_down and failure.n_rows > n_answered):
                continue
            lost = (
                f"{failure.n_rows} of {failure.n_rows + n_answered} rows, so too little"
                if n_answered
                else f"all {failure.n_rows} rows, so nothing"
            )
            raise ValueError(
                f"Member {name!r} failed on {lost} can be learned about it. Try again "
                "once it answers, or leave it out by putting 'drop' in its place. If it "
                "is not meant for those rows, have it return None for them, and pass "
                f"allow_absent=True. {failure.describe()}"
            ) from failure.cause

    def report_in_fit(self) -> None:
        self.refuse_outage()
        self.report()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        # A combiner's error may be due to the gaps, whose cause is then worth knowing.
        if error is None or isinstance(error, Exception):
            self.report()
