"""Run tasks in threads, starting each only when it is wanted."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from queue import SimpleQueue
from typing import Any, NamedTuple

from joblib import effective_n_jobs, parallel_config

from .thread_settings import ThreadSettings, keep_process_settings

Task = Callable[[], Any]

# In a worker thread: for each caller above it, an event that is set once that has gone.
_abandoned = contextvars.ContextVar[tuple[threading.Event, ...]]("abandoned", default=())


def count_threads(n_jobs: int | None) -> int:
    """Return the local threads that ``n_jobs``, or else joblib's setting, asks for."""
    # Other backends count a cluster's cores, or refuse to start below a thread.
    with parallel_config(backend="threading"):
        n_threads = effective_n_jobs(n_jobs)
    # This replaces every backend with threads, except the sequential one.
    with parallel_config(prefer="threads", require="sharedmem"):
        return effective_n_jobs(n_threads)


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

    with keep_process_settings:
        workers = _Workers()
        try:
            while True:
                while workers.n_running < n_threads and (task := next_task()):
                    stop_if_abandoned()
                    workers.start(task)
                if not workers.n_running:
                    return
                ended = workers.wait()
                if ended.error is not None:
                    break
                finish(ended.result)
        finally:
            workers.stop()
    last = sorted([ended, *(workers.wait() for _ in range(workers.n_running))])
    errors = [task.error for task in last if task.error is not None]
    # A task that runs further tasks may have been cancelled because of another's error.
    raise min(errors, key=lambda error: isinstance(error, CancelledError))


def stop_if_abandoned() -> None:
    """End a worker thread's task once its caller has gone.

    Ctrl-C reaches only the main thread, so long loops call this between their steps.
    """
    for abandoned in _abandoned.get():
        if abandoned.is_set():
            raise CancelledError


class _Ended(NamedTuple):
    number: int  # in the order of starting
    result: Any = None
    error: BaseException | None = None


class _Workers:
    """Threads with the caller's settings.

    ``ThreadPoolExecutor`` would refuse all work once the main thread has ended.
    """

    def __init__(self) -> None:
        self.settings, self.abandoned = ThreadSettings(), threading.Event()
        self.context = contextvars.copy_context()
        self.context.run(_abandoned.set, (*_abandoned.get(), self.abandoned))
        self.waiting: SimpleQueue[tuple[int, Task] | None] = SimpleQueue()
        self.ended: SimpleQueue[_Ended] = SimpleQueue()
        self.threads: list[threading.Thread] = []
        self.n_started = self.n_running = 0

    def start(self, task: Task) -> None:
        if self.n_running == len(self.threads):
            self.threads.append(threading.Thread(target=self._work))
            self.threads[-1].start()
        self.waiting.put((self.n_started, task))
        self.n_started += 1
        self.n_running += 1

    def wait(self) -> _Ended:
        ended = self.ended.get()
        self.n_running -= 1
        return ended

    def stop(self) -> None:
        """Return once the tasks that were started have ended."""
        self.abandoned.set()
        for _ in self.threads:
            self.waiting.put(None)
        for thread in filter(threading.Thread.is_alive, self.threads):
            thread.join()

    def _work(self) -> None:
        for number, task in iter(self.waiting.get, None):
            try:
                result = self.context.copy().run(self.settings.run, task)
                self.ended.put(_Ended(number, result))
            except BaseException as error:
                self.ended.put(_Ended(number, error=error))
