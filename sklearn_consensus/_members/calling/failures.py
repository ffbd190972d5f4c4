"""Which members failed, on how many rows and why."""

from typing import Any, NamedTuple

from ..._core.warn import warn
from ..portable import describe_error, make_portable
from .narrowing import FAILURES_OF_AN_OUTAGE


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
            f"is {describe_error(self.cause)}"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Failure, tuple(self._replace(cause=make_portable(self.cause)))


class Outcome(NamedTuple):
    """What came of some calls to one member."""

    n_answered: int = 0  # rows with a usable answer
    any_returned: bool = False  # whether a call came back, if only with junk
    failure: Failure | None = None

    def join(self, other: "Outcome") -> "Outcome":
        return Outcome(
            self.n_answered + other.n_answered,
            self.any_returned or other.any_returned,
            join_failures(self.failure, other.failure),
        )


def join_failures(one: Failure | None, other: Failure | None) -> Failure | None:
    return one.join(other) if one and other else one or other


class FailureReport:
    """Adds up the outcomes of any number of calls, by member."""

    def __init__(self, any_returned: bool = False) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self.any_returned = any_returned

    def so_far(self, name: str, latest: Outcome) -> Outcome:
        return self.outcomes[name].join(latest) if name in self.outcomes else latest

    def add(self, name: str, outcome: Outcome) -> None:
        self.outcomes[name] = self.so_far(name, outcome)
        self.any_returned |= outcome.any_returned

    def merge(self, other: "FailureReport") -> None:
        for name, outcome in other.outcomes.items():
            self.add(name, outcome)

    @property
    def every_call_failed(self) -> bool:
        failures = (outcome.failure for outcome in self.outcomes.values())
        return not self.any_returned and any(failures)

    def report(self) -> None:
        """Warn once of each member that failed since the last report.

        If no call came back at all, raise the first member's error.
        """
        for name, outcome in self.outcomes.items():
            if (failure := outcome.failure) is None:
                continue
            if not self.any_returned:
                failure.cause.add_note("Every member that was called raised an error.")
                raise failure.cause
            self.outcomes[name] = outcome._replace(failure=None)
            samples = "1 sample" if failure.n_rows == 1 else f"{failure.n_rows} samples"
            warn(
                f"Member {name!r} is absent for {samples}. {failure.describe()}",
                UserWarning,
            )
