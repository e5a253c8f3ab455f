"""Load on a loopback server: fifty users searching without a pause, or four sending costly requests."""

import gzip
import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from itertools import cycle
from multiprocessing import get_context
from statistics import quantiles
from urllib.parse import urlencode

USERS = 50
SECONDS = 10


def search_ours(connection, text, **more):
    connection.request("GET", f"/ui/page?{urlencode({'q': text} | more)}", headers={"Accept-Encoding": "gzip"})
    reply = connection.getresponse()
    body = reply.read()
    return reply.status == 200 and b'"show":"models"' in gzip.decompress(body)


def search_stock(connection, text):
    session = uuid.uuid4().hex
    call = json.dumps({"data": [text], "fn_index": 0, "session_hash": session})
    connection.request("POST", "/gradio_api/queue/join", call, {"Content-Type": "application/json"})
    connection.getresponse().read()
    connection.request("GET", f"/gradio_api/queue/data?session_hash={session}")
    return b'"success":true' in connection.getresponse().read()


def throughput(port, search, queries):
    """Searches a second, and errors."""
    start = time.perf_counter()

    def user(number):
        connection, outcomes = HTTPConnection("127.0.0.1", port, timeout=120), []
        for text in queries[number::USERS]:
            if time.perf_counter() - start > SECONDS:
                break
            try:
                outcomes.append(search(connection, text))
            except (OSError, HTTPException):
                outcomes.append(False)
                connection.close()
        connection.close()
        return outcomes

    with ThreadPoolExecutor(USERS) as pool:
        outcomes = [outcome for some in pool.map(user, range(USERS)) for outcome in some]
    return sum(outcomes) / (time.perf_counter() - start), outcomes.count(False)


def keystroke_p95(port, queries, pause=0.01, seconds=4):
    """In milliseconds, for one visitor who types, in each view by turns."""
    connection, samples, start = HTTPConnection("127.0.0.1", port, timeout=120), [], time.perf_counter()
    for text, view in zip(queries, cycle(("selected", "trending", "all"))):
        began = time.perf_counter()
        if began - start > seconds and len(samples) > 20:
            break
        assert search_ours(connection, text, view=view)
        samples.append(1000 * (time.perf_counter() - began))
        time.sleep(pause)
    connection.close()
    return quantiles(samples, n=20)[-1]


@contextmanager
def visitors(port, request):
    """Four of them, in a process of their own, send a request over and over until the block ends."""
    context = get_context("spawn")
    started, stop = context.Event(), context.Event()
    process = context.Process(target=_repeat, args=(port, request, started, stop))
    process.start()
    started.wait()
    try:
        yield
    finally:
        stop.set()
        process.join()
    assert process.exitcode == 0


def _repeat(port, request, started, stop):
    path, body = request

    def visitor(_):
        while not stop.is_set():
            connection = HTTPConnection("127.0.0.1", port, timeout=300)
            with suppress(ConnectionError):  # a refusal may come before the whole body is sent
                headers = {"Accept-Encoding": "gzip", "Content-Type": "application/json"}
                connection.request("POST" if body else "GET", path.replace("@", uuid.uuid4().hex[:6]), body, headers)
                started.set()
                reply = connection.getresponse()
                reply.read()
                assert reply.status in (200, 400, 413, 503), (path, reply.status)
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(visitor, range(4)))
