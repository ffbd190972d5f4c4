"""Judges behind an HTTP server on the loopback address, which records every call."""

import json
import threading
from collections import Counter, defaultdict
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from sklearn_consensus import ConsensusClassifier, FixedRuleCombiner, FunctionClassifier

CLASSES = ["cat", "dog", "fox"]
NAMES = ["a", "b", "c"]
# A row of X is a number. Each judge is right on about 70% of them.
_random = np.random.default_rng(0)
_truth = _random.integers(3, size=3000)
TRUTH = np.array(CLASSES)[_truth]
_odds = np.exp(_random.normal(size=(10, 3000, 3)) + 1.2 * np.eye(3)[_truth])
PROBAS = dict(zip("abcdefghij", _odds / _odds.sum(axis=2, keepdims=True), strict=True))


def rows(n):
    return list(range(n))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answers = self.server.answer(**request)
        body = json.dumps(answers).encode()
        self.send_response(500 if answers is None else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Service(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.lock = threading.Lock()
        self.fails = defaultdict(set)  # for each judge, the rows that fail a whole call
        self.junk = defaultdict(dict)  # for each judge, its answers to some rows
        self.delay = lambda name, rows: None
        self.reset()

    def reset(self):
        self.calls, self.paid = defaultdict(list), defaultdict(Counter)
        self.in_flight = self.most_in_flight = 0

    def answer(self, name, rows, output):
        with self.lock:
            self.calls[name].append(rows)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        self.delay(name, rows)
        with self.lock:
            self.in_flight -= 1
            if not self.fails[name].isdisjoint(rows):
                return None
            self.paid[name].update(rows)
        table = PROBAS[name][rows]
        answers = {
            "proba": table,
            "score": np.log(table),
            "label": np.array(CLASSES)[table.argmax(axis=1)],
        }[output].tolist()
        return [self.junk[name].get(*pair) for pair in zip(rows, answers, strict=True)]

    def hold_until(self, n_calls, then=None):
        """Answer only when so many calls are in flight."""
        barrier = threading.Barrier(n_calls, then, timeout=30)
        self.delay = lambda *_: barrier.wait()

    def n_calls(self):
        return sum(map(len, self.calls.values()))

    def most_payments(self):
        """Return how often the most repeated row was answered by one judge."""
        return max(max(paid.values()) for paid in self.paid.values())

    def ask(self, name, X, output="proba"):
        return post(self.server_port, name, output, X)

    def judge(self, name, output="proba", classes=CLASSES, **options):
        function = partial(post, self.server_port, name, output)
        return FunctionClassifier(function, classes=classes, output=output, **options)

    def judges(self, names=NAMES, **options):
        return [(name, self.judge(name, **options)) for name in names]

    def panel(self, names=NAMES, output="proba", batch_size=None, **options):
        judges = self.judges(names, output=output, batch_size=batch_size)
        return ConsensusClassifier(judges, FixedRuleCombiner(), **options).fit()


def post(port, name, output, X):
    request = {"name": name, "rows": np.ravel(X).tolist(), "output": output}
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("POST", "/", json.dumps(request).encode())
        response = connection.getresponse()
        answers = json.load(response)
    finally:
        connection.close()
    if response.status != 200:
        raise ConnectionError(f"HTTP {response.status}")
    return answers
