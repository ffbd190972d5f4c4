"""Run fits through joblib, perhaps in other processes."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

from sklearn.utils.parallel import Parallel, delayed

from .._core.thread_settings import keep_process_settings
from .._core.threads import count_threads
from .portable import make_portable
from .progress import show_job


def run_jobs(
    jobs: Mapping[str, partial[Any]], n_jobs: int | None, title: str | None
) -> list[Any]:
    """Return the results of named jobs. With a title, print a line for each."""
    if not jobs:
        return []
    calls = [delayed(_run)(os.getpid(), job.func, *job.args) for job in jobs.values()]
    with keep_process_settings if count_threads(n_jobs) > 1 else nullcontext():
        if title is None:
            return Parallel(n_jobs)(calls)
        try:
            parallel = Parallel(n_jobs, return_as="generator")
        except ValueError:  # This backend reports only when all jobs have finished.
            parallel = Parallel(n_jobs)
        results, start = [], time.perf_counter()
        for result, name in zip(parallel(calls), jobs, strict=True):
            results.append(result)
            show_job(title, len(results), len(jobs), name, time.perf_counter() - start)
        return results


def _run(parent: int, function: Callable[..., Any], *args: Any) -> Any:
    try:
        return function(*args)
    except Exception as error:
        if os.getpid() == parent or (portable := make_portable(error)) is error:
            raise
    # Raised here, it has no link to the error. Dask makes such links travel with it.
    raise portable
