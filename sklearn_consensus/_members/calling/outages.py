"""Refuse to learn about a member that was down for most of ``fit``."""

from .failures import Outcome


def refuse_outage(name: str, outcome: Outcome) -> None:
    """Raise if the member never answered, or was down for most rows."""
    n_answered, _, failure = outcome
    if failure is None:
        return
    if not n_answered:
        lost = f"all {failure.n_rows} rows, so nothing"
    elif failure.was_down and failure.n_rows > n_answered:
        lost = f"{failure.n_rows} of {failure.n_rows + n_answered} rows, so too little"
    else:
        return
    raise ValueError(
        f"Member {name!r} failed on {lost} can be learned about it. Try again once it "
        "answers, or leave it out: put 'drop' in its place or, in a fitted ensemble, "
        "call without_members. If it is not meant for those rows, have it return None "
        "for them, and pass allow_absent=True. "
        f"{failure.describe()}"
    ) from failure.cause
