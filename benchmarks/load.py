"""Fifty users searching a loopback server without a pause, each by the requests that its page would make."""

import gzip
import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlencode

USERS = 50
SECONDS = 10


def search_ours(connection, text):
    connection.request("GET", f"/ui/page?{urlencode({'q': text})}", headers={"Accept-Encoding": "gzip"})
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
