"""Carry the user's settings into worker threads, and keep them safe from those."""

import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache, partial
from typing import Any

from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

# How scikit-learn's warning starts when another thread has just emptied the filters.
_FALSE_ALARM = "`sklearn.utils.parallel.delayed` should be used with"


@lru_cache(maxsize=1)
def _find_libraries(n_modules: int) -> ThreadpoolController:
    """The search takes milliseconds, so it is repeated only after further imports."""
    return ThreadpoolController()


def _libraries() -> ThreadpoolController:
    """Return the BLAS and OpenMP libraries that are loaded."""
    return _find_libraries(len(sys.modules))


class ThreadSettings:
    """This thread's configuration of scikit-learn, and limits of OpenMP and BLAS."""

    def __init__(self) -> None:
        self.config = get_config()
        self.limits = [
            (library, library.get_num_threads())
            for library in _libraries().lib_controllers
        ]

    def run(self, task: Callable[[], Any]) -> Any:
        """Run a task in a worker thread, under these settings."""
        for library, n_threads in self.limits:
            if library.get_num_threads() != n_threads:
                library.set_num_threads(n_threads)
        with config_context(**self.config):
            return task()


class _KeepProcessSettings:
    """Restores the warning filters and the limits of BLAS, which all threads share.

    Forests change the first for a moment, and nearest neighbours the second. Two threads
    that do so at once put back each other's values. So would two uses of this context,
    and therefore only the first one in saves, and only the last one out restores.
    """

    def __init__(self) -> None:
        self.lock, self.n_users, self.saved = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.n_users:
                self.saved.enter_context(_libraries().select(user_api="blas").limit())
                self.saved.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", _FALSE_ALARM)
                warnings.showwarning = partial(_unless_false_alarm, warnings.showwarning)
            self.n_users += 1

    def __exit__(self, *_: Any) -> None:
        with self.lock:
            self.n_users -= 1
            if not self.n_users:
                self.saved.close()


def _unless_false_alarm(show: Callable[..., None], message: Any, *details: Any) -> None:
    """No filter can hide the warning that the filters are empty."""
    if not str(message).startswith(_FALSE_ALARM):
        show(message, *details)


keep_process_settings = _KeepProcessSettings()
