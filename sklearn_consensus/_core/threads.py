"""Run tasks that mostly wait, in threads, starting each only when it is wanted."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import (
    FIRST_COMPLETED,
    CancelledError,
    Future,
    ThreadPoolExecutor,
    wait,
)
from typing import Any

from sklearn import config_context, get_config

from .blocks import context_for_threads, stop_if_abandoned

Task = Callable[[], Any]


def run_tasks(
    next_task: Callable[[], Task | None], finish: Callable[[Any], None], n_threads: int
) -> None:
    """Pass each task's result to ``finish``, until none is running and none is next.

    Both functions run in the calling thread. So a result may lead to further tasks, and
    Ctrl-C or an error starts no more, whereas joblib queues tasks ahead. Those that are
    running are waited for, and the error is that of the earliest task to raise one.
    """
    if n_threads == 1:
        while task := next_task():
            stop_if_abandoned()
            finish(task())
        return

    abandoned, config = threading.Event(), get_config()
    context = context_for_threads(abandoned)
    running: list[Future[Any]] = []
    with ThreadPoolExecutor(n_threads) as pool:
        try:
            while True:
                while len(running) < n_threads and (task := next_task()):
                    stop_if_abandoned()
                    running.append(pool.submit(_run, task, context.copy(), config))
                done, _ = wait(running, return_when=FIRST_COMPLETED)
                if not done or any(future.exception() is not None for future in done):
                    break
                for future in done:
                    running.remove(future)
                    finish(future.result())
        finally:
            abandoned.set()
    errors = [error for future in running if (error := future.exception()) is not None]
    if errors:
        # A task that runs tasks of its own was cancelled because of another's error.
        raise min(errors, key=lambda error: isinstance(error, CancelledError))


def _run(task: Task, context: contextvars.Context, config: dict[str, Any]) -> Any:
    with config_context(**config):  # scikit-learn keeps its settings for each thread.
        return context.run(task)
