"""Those who wait behind heavy work: they are refused in time, and dropped if they leave."""

import socket
import threading

import pytest
import uvicorn
from trainium_support.views.routes import routes
from trainium_support.views.server import waiting
from trainium_support.views.server.protocol import BoundedProtocol
from trainium_support.views.server.waiting import BULK, LISTS

from tests.support.server import until
from trainium_support.domain.readers import environment
from trainium_support.service.answers import checklist
from trainium_support.service.answers.lookup import Lookup


@pytest.fixture
def held(monkeypatch):
    """The bodies whose work has begun. It ends when `released` is set."""
    begun, released, match = [], threading.Event(), environment.match

    def slow(content, catalog):
        begun.append(content)
        released.wait(60)
        return match(b"transformers==5.22.2", catalog)

    monkeypatch.setattr(environment, "match", slow)
    yield begun, released
    released.set()


@pytest.fixture
def post(store):
    """Sends a body to a real server, and gives the open connection."""
    server = uvicorn.Server(uvicorn.Config(routes(Lookup(store)), http=BoundedProtocol, ws="none", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()

        def send(body, route=b"match"):
            connection = socket.create_connection(listener.getsockname(), 60)
            connection.sendall(
                b"POST /api/v1/%s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % (route, len(body)) + body
            )
            return connection

        yield send
        server.should_exit = True
        thread.join()


def test_work_whose_client_has_left_is_never_begun(post, held, monkeypatch, caplog):
    monkeypatch.setattr(waiting, "_PATIENCE_SECONDS", 600)
    (begun, released), room = held, BULK.room
    with post(b"first"):
        until(lambda: begun)
        with post(b"left"), post(b"left"):
            until(lambda: BULK.room == room - 3)
    until(lambda: BULK.room == room - 1)
    with post(b"stayed") as stayed:
        until(lambda: BULK.room == room - 2)
        assert begun == [b"first"]  # its thread still runs, so it keeps its turn
        released.set()
        assert stayed.recv(12) == b"HTTP/1.1 200"
    assert (begun, BULK.room) == ([b"first", b"stayed"], room) and "ERROR" not in caplog.text


def test_one_whose_turn_does_not_come_is_refused(post, held, monkeypatch):
    monkeypatch.setattr(waiting, "_PATIENCE_SECONDS", 0.2)
    begun, released = held
    with post(b"first") as first:
        until(lambda: begun)
        with post(b"second") as second:
            reply = second.recv(1000)
        released.set()
        assert reply.startswith(b"HTTP/1.1 503") and b"retry-after: 2" in reply
        assert first.recv(12) == b"HTTP/1.1 200" and begun == [b"first"]


def test_a_list_is_read_no_further_once_its_sender_has_left(post, monkeypatch, caplog):
    begun, ended, room = threading.Event(), threading.Event(), BULK.room

    def endless(content, is_known, **_):
        begun.set()
        while not ended.wait(0.01):
            is_known("a/b")

    monkeypatch.setattr(checklist, "read_list", endless)
    try:
        with post(b"a/b", b"check"):
            assert begun.wait(60)
        assert until(lambda: BULK.room == room) and "ERROR" not in caplog.text
    finally:
        ended.set()


def test_a_list_waits_for_the_hub_no_longer_than_its_sender(post, hub, monkeypatch, caplog):
    monkeypatch.setattr(checklist, "SILENCE_SECONDS", 600)
    room = LISTS.room
    hub.fail("hang", "no/such")
    with post(b"no/such", b"check"):
        until(lambda: hub.count("no/such"))
    assert until(lambda: LISTS.room == room) and "ERROR" not in caplog.text
