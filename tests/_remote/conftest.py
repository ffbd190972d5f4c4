import signal
import threading
import time

import pytest

from .service import Service


@pytest.fixture
def service():
    with Service() as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def ctrl_c():
    """A function that interrupts this test, and gives it a moment to notice."""
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("Only the main thread gets signals.")

    def press():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.3)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield press
    signal.signal(signal.SIGINT, before)
