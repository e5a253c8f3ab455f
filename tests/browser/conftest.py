from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.actions import READY, TAKEN_IN
from tests.support import chromium
from tests.support.fake_hub import FakeHub
from tests.support.server import InProcess, Server, environment
from trainium_support.settings import Settings

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def context():
    """Shared, because Gradio's scripts load twice as fast from its cache. The page stores nothing in the browser."""
    with sync_playwright() as playwright:
        yield chromium.launch(playwright).new_context(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The real command over the loopback Hub, shared by tests that change neither."""
    hub = FakeHub()
    with Server(environment(tmp_path_factory.mktemp("site"), hub)) as server:
        server.hub = hub
        yield server.settled()
    hub.close()


@pytest.fixture
def serve(hub):
    """Starts a server of the test's own over its Hub, with these settings."""
    with ExitStack() as servers:
        yield lambda **settings: servers.enter_context(InProcess(Settings(**settings))).settled()


@pytest.fixture
def gradio():
    """A test of looks, keys, hostile text or the takeover asks for this.

    The others do without Gradio's front end, which would be most of their time.
    """


@pytest.fixture
def visit(context, request):
    """Opens a page, and waits until it is ready unless `prepare` is there to hold something back.

    Every test also fails on a script error or a request to another host.
    """
    faults, with_gradio = [], "gradio" in request.fixturenames

    def open_page(server, query="", width=1440, scheme="light", height=900, prepare=None):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(color_scheme=scheme)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith((server.url, "blob:", "data:")) or faults.append(sent.url))
        if not with_gradio:  # not by page.route, which turns the browser's cache off
            network = context.new_cdp_session(page)
            network.send("Network.enable")
            network.send("Network.setBlockedURLs", {"urls": ["*/assets/*"]})
        if prepare:
            prepare(page)
        page.goto(f"{server.url}/{query}", wait_until="commit")
        page.wait_for_selector(".colophon" if prepare else TAKEN_IN if with_gradio else READY)
        return page

    yield open_page
    for page in context.pages:
        page.close()
    assert faults == []
