"""Errors that can be sent from one process to another."""

import pickle
from contextlib import suppress

from joblib import wrap_non_picklable_objects


class MemberError(RuntimeError):
    """Stands in for an error that cannot be unpickled, and has its type and message."""


def describe_error(error: Exception) -> str:
    if isinstance(error, MemberError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def make_portable(error: Exception) -> Exception:
    """Return the error or a stand-in, since one that fails to unpickle breaks the pool.

    The errors of HTTP clients often hold a socket, or require a keyword argument.
    """
    with suppress(Exception):
        pickle.loads(pickle.dumps(wrap_non_picklable_objects(error, False)))
        return error
    stand_in = MemberError(describe_error(error))
    for note in getattr(error, "__notes__", ()):
        stand_in.add_note(note)
    return stand_in
