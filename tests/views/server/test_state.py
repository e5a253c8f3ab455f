"""A request reads the store's state once, so a refresh in the middle of it cannot give a mixed answer."""

import asyncio
import inspect
import re

import pytest
from starlette.responses import HTMLResponse
from starlette.testclient import TestClient
from trainium_support.views.gradio_app.document import FirstPaint
from trainium_support.views.gradio_app.tools import tools
from trainium_support.views.routes import routes
from trainium_support.views.screens.fragments import fragment_routes

from trainium_support.service.answers.lookup import Lookup

MODELS = ["acme/Lynx-8B", "acme/Narrow-34B", "no/such", "tune"]


class Counting:
    """The store as its readers see it."""

    def __init__(self, store):
        self._store, self.reads = store, 0

    def __getattr__(self, name):
        self.reads += name == "state"
        return getattr(self._store, name)

    def reads_in(self, call, *args, **kwargs):
        self.reads = 0
        call(*args, **kwargs)
        return self.reads


@pytest.fixture
def lookup(store):
    return Lookup(Counting(store))


@pytest.mark.parametrize("compiler", ["", "no-such"])
def test_every_route_reads_the_state_once(lookup, compiler):
    app = routes(lookup)
    asked = [(method, path) for path, methods in app.openapi()["paths"].items() for method in methods]
    asked += [(method, route.path) for route in fragment_routes(lookup).routes for method in route.methods]
    asked += [("GET", "/ui/page"), ("GET", "/")]
    assert {"/api/v1/check", "/ui/detail"} <= {path for _, path in asked}
    ours, first = TestClient(app), TestClient(FirstPaint(HTMLResponse(""), lookup))
    reads = {
        (path, model): lookup.store.reads_in(
            (first if path == "/" else ours).request,
            method,
            path,
            params={"model": model, "q": model, "compiler": compiler},
            content=model,
        )
        for method, path in asked
        for model in MODELS
    }
    assert reads == dict.fromkeys(reads, 1)


@pytest.mark.parametrize("stack", ["", "no-such"])
def test_every_tool_reads_the_state_once(lookup, stack):
    def call(tool, model):
        names = inspect.signature(tool).parameters
        given = {name: stack for name in names if name.endswith("stack")}
        given |= {name: model for name in names if re.fullmatch("query|models?|log|packages", name)}
        asyncio.run(tool(**given))

    reads = {(tool.__name__, m): lookup.store.reads_in(call, tool, m) for tool in tools(lookup) for m in MODELS}
    assert set(reads.values()) == {1}, reads
