"""The first HTML is a working page, and Gradio takes it in unnoticed, under a path prefix too."""

import http.client
import io
import subprocess
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from PIL import Image, ImageChops
from playwright.sync_api import expect

from tests.browser.actions import TAKEN_IN, copied, enter, expect_rows, hold, rows
from tests.support.server import Server, environment

pytestmark = pytest.mark.usefixtures("gradio")
GRADIO, OURS = "/assets/", "/ui/static/"
PREFIX = "/tools/trainium"
BOXES = """[...document.querySelectorAll("#app *")]
    .filter((each) => each.checkVisibility()).map((each) => each.getBoundingClientRect().toJSON())"""
CARET = "[document.activeElement.id, document.activeElement.selectionStart]"


def opened_without(visit, server, patterns, query="", script="", **options):
    """A page whose requests that match are held, and a function that lets those of one pattern go."""
    held = {}

    def prepare(page):
        page.add_init_script(script)
        held.update({pattern: hold(page, pattern) for pattern in patterns})

    def let_go(pattern):
        page.route(lambda address: pattern in address, lambda route: route.continue_())
        for route in held[pattern]:
            route.continue_()

    page = visit(server, query, prepare=prepare, **options)
    return page, let_go


def picture(page):
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


@pytest.mark.parametrize(
    ("query", "width", "scheme"),
    [("?model=sample/Kestrel-2-9B", 1366, "light"), ("?view=trending", 390, "dark"), ("?tab=overview", 1920, "dark")],
)
def test_the_takeover_moves_nothing(visit, sample_server, query, width, scheme):
    page, let_go = opened_without(visit, sample_server, [GRADIO], query, width=width, scheme=scheme)
    page.wait_for_selector("body > #app[data-ready]")
    expect(page.locator(".script:not(:has(span))")).to_have_count(0)  # it arrives by itself, and adds boxes
    page.evaluate("scrollTo(0, 40); document.getElementById('detail').scrollTop = 60")
    before, boxes = picture(page), page.evaluate(BOXES)
    let_go(GRADIO)
    page.wait_for_selector(TAKEN_IN)
    assert page.evaluate(BOXES) == boxes
    # A rounded corner may be shaded a little differently when it is painted again.
    assert max(most for _, most in ImageChops.difference(before, picture(page)).getextrema()) <= 16


@pytest.mark.parametrize("script", ["", "delete Element.prototype.moveBefore"], ids=["moveBefore", "older browser"])
def test_no_keystroke_focus_or_caret_is_lost_while_the_scripts_arrive(visit, site, script):
    page, let_go = opened_without(visit, site, [GRADIO, OURS], script=script)
    expect(rows(page)).to_have_count(10)
    page.get_by_role("searchbox").click()
    page.keyboard.type("lx")
    let_go(OURS)
    page.wait_for_selector("body > #app[data-ready]")
    expect(rows(page)).not_to_have_count(10)
    page.keyboard.press("ArrowLeft")
    page.keyboard.type("y")
    let_go(GRADIO)
    page.wait_for_selector(TAKEN_IN)
    assert page.evaluate(CARET) == ["search", 2]
    page.keyboard.type("n")
    expect(page.get_by_role("searchbox")).to_have_value("lynx")
    expect_rows(page, ["acme/Lynx-8B", "acme/Lynx-70B"])


@contextmanager
def proxy_to(port):
    """Strips the prefix, with the headers that docs/deployment.md gives. It notes what it could not serve."""
    missed = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(f"{PREFIX}/"):
                missed.append(self.path)
                return self.send_error(404)
            headers = {**self.headers, "X-Forwarded-Host": self.headers["Host"], "X-Forwarded-Proto": "http"}
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as app:
                app.request("GET", self.path.removeprefix(PREFIX), headers=headers)
                reply = app.getresponse()
                body = reply.read()
            if reply.status >= 400:
                missed.append(self.path)
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name.lower() not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Proxy(ThreadingHTTPServer):
        request_queue_size = 128

    with Proxy(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{proxy.server_port}{PREFIX}", missed=missed)
        finally:
            proxy.shutdown()


def test_self_hosting_under_a_path_prefix(visit, home, tmp_path):
    env = environment(home) | {"GRADIO_ROOT_PATH": PREFIX}
    with Server(env, "--sample") as server, proxy_to(server.settled().port) as proxy:
        page = visit(proxy)
        enter(page, "qwen3 8b")
        page.get_by_text("Save run.py", exact=True).click()
        script, curl = copied(page, "run.py"), copied(page, "curl")
        assert f"'{proxy.url}/api/v1/run.py?" in curl and copied(page, "link").startswith(f"{proxy.url}/?")
        subprocess.run(["bash", "-c", curl], cwd=tmp_path, check=True)
        assert (tmp_path / "run.py").read_text() == script and 'MODEL_ID = "sample/Qwen3-8B"' in script
        assert server.http.get(f"{proxy.url}/api/v1/model?model=sample/Qwen3-8B").json()["result"] == "PASS"
        schema = page.get_by_role("link", name="API schema").evaluate("(link) => link.href")
        assert "/api/v1/models" in server.http.get(schema).json()["paths"]
        page.close()
        assert proxy.missed == []
