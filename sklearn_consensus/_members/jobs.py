"""Run fits through joblib, perhaps in other processes."""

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


class _Errors:
    """What the jobs in this process raised. In another process it arrives as None.

    If a job in a thread raised, joblib would return while others still ran. Those would
    later put back the warning filters of their own time.
    """

    def __init__(self) -> None:
        self.raised: list[Exception] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


def run_jobs(
    jobs: Mapping[str, partial[Any]], n_jobs: int | None, title: str | None
) -> list[Any]:
    """Return the results of named jobs. With a title, print a line for each."""
    if not jobs:
        return []
    errors, results, start = _Errors(), [], time.perf_counter()
    calls = [delayed(_run)(errors, job.func, *job.args) for job in jobs.values()]
    with keep_process_settings if count_threads(n_jobs) > 1 else nullcontext():
        try:
            parallel = Parallel(n_jobs, return_as="generator" if title else "list")
        except ValueError:  # This backend reports only when all jobs have finished.
            parallel = Parallel(n_jobs)
        for result, name in zip(parallel(calls), jobs, strict=True):
            results.append(result)
            if title is not None and not errors.raised:
                seconds = time.perf_counter() - start
                show_job(title, len(results), len(jobs), name, seconds)
    if errors.raised:
        raise errors.raised[0]
    return results


def _run(errors: _Errors | None, function: Callable[..., Any], *args: Any) -> Any:
    if errors is not None and errors.raised:
        return None
    try:
        return function(*args)
    except Exception as error:
        if errors is not None:
            errors.raised.append(error)
            return None
        if (portable := make_portable(error)) is error:
            raise
    # Raised here, it has no link to the error. Dask makes such links travel with it.
    raise portable
