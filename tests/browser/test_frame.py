"""The journeys inside a Space's frame, on a laptop: another origin, the Hub's attributes, and Gradio's resizer."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.browser.actions import TAKEN_IN, copied, downloaded, hold, open_row, parameters, release, rows

LAPTOP = {"width": 1366, "height": 768}
# The script is the outer half of iframe-resizer: the frame is as tall as Gradio asks, and this page scrolls.
SPACE = """<!doctype html><body style="margin: 0"><header style="height: 50px"></header>
<iframe src="%s" style="display: block; width: 100%%; height: calc(100vh - 50px); border: 0"
  allow="clipboard-read; clipboard-write; fullscreen"
  sandbox="allow-downloads allow-forms allow-modals allow-pointer-lock allow-popups allow-popups-to-escape-sandbox
    allow-same-origin allow-scripts allow-storage-access-by-user-activation"></iframe>
<script>
  const frame = document.querySelector("iframe");
  const greet = () => frame.contentWindow.postMessage("[iFrameSizer]space:0:false:false:32:true:true::offset:::0", "*");
  if (location.search !== "?fixed") frame.onload = greet;
  onmessage = ({ data }) => {
    const [, height] = /^\\[iFrameSizer]space:([\\d.]+):.*:size$/.exec(data) ?? [];
    if (height) Object.assign(frame, { scrolling: "no" }).style.height = `${height}px`;
  };
</script>"""


@pytest.fixture
def framed(context, sample_server):
    """Opens the app in a frame, and gives that. One that is `fixed` scrolls by itself, as an embedded Space does."""

    class Space(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write((SPACE % f"{sample_server.url}/?__sign=secret").encode())

    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))

    def open_frame(kind="growing", width=LAPTOP["width"]):
        page.set_viewport_size(LAPTOP | {"width": width})
        page.goto(f"http://127.0.0.1:{space.server_port}/?{kind}")
        page.frames[1].wait_for_selector(TAKEN_IN)
        return page.frames[1]

    with ThreadingHTTPServer(("127.0.0.1", 0), Space) as space:
        threading.Thread(target=space.serve_forever, args=[0.02], daemon=True).start()
        yield open_frame
        page.close()
        space.shutdown()
    assert faults == []


@pytest.mark.parametrize(("kind", "width"), [("growing", 1366), ("fixed", 1366), ("growing", 1093)])
def test_a_clicked_row_stays_under_the_pointer_and_its_panel_is_in_view(framed, kind, width):
    app = framed(kind, width)
    if kind == "growing":
        app.wait_for_function("innerHeight > 1000")
    for place in (3, -1, -3, 0):
        row = rows(app).nth(place)
        row.scroll_into_view_if_needed()
        before = row.bounding_box()
        open_row(app, row.get_attribute("data-model"))
        for part in ("h2", ".verdict"):
            expect(app.locator(f"#detail {part}").first).to_be_in_viewport(ratio=1)
        assert row.bounding_box() == before
    app.page.keyboard.press("Escape")
    expect(app.locator("#detail")).to_be_hidden()
    assert row.bounding_box() == before


def test_search_open_copy_and_go_back(framed):
    app = framed()
    page, search = app.page, app.get_by_role("searchbox")
    entries = app.evaluate("history.length")
    for typed in ("qwen3", " 8b"):
        search.press_sequentially(typed)
        app.wait_for_url(f"**{typed.strip()}")
    assert app.evaluate("history.length") == entries + 1
    open_row(app, "sample/Qwen3-8B")
    script = copied(app, "run.py")
    assert 'MODEL_ID = "sample/Qwen3-8B"' in script
    assert downloaded(page, app.locator("#detail a[download]")) == ("run.py", script.encode())
    page.evaluate("history.back()")
    expect(app.locator("#detail")).to_be_hidden()
    expect(search).to_have_value("qwen3 8b")
    page.evaluate("history.back()")
    expect(search).to_have_value("")

    # A copy button waits for the answer to a context that was only just typed.
    open_row(app, "sample/Qwen3-8B")
    button = app.locator("#detail [data-copy=link]")
    held = hold(page, r"ui/detail\?.*context")
    app.get_by_label("Context").fill("32k")
    button.click()
    expect(button).to_have_text("Copying…")
    release(page, held[0])
    expect(button).to_have_text("✓ Copied")
    link = parameters(app.evaluate("navigator.clipboard.readText()"))
    assert (link["model"], link["context"]) == ("sample/Qwen3-8B", "32k") and "__sign" not in link

    app.evaluate("() => { navigator.clipboard.writeText = () => Promise.reject(); document.execCommand = () => false }")
    app.evaluate("() => { setTimeout = ((real) => (then, ms) => real(then, ms === 1600 ? 0 : ms))(setTimeout) }")
    button.click()
    expect(button).to_have_text("Could not copy")
    page.wait_for_timeout(100)  # by now "Copied" would have gone
    assert button.text_content() == "Could not copy"
    search.click()
    expect(button).to_have_text("Copy link")


def test_a_row_of_a_list_opens_at_its_own_workload_and_changes_no_other(framed):
    app = framed()
    app.get_by_role("link", name="Check a list").click()
    app.get_by_label("Which of your models").fill("model,context,batch\nsample/Qwen3-8B,32k,4\nsample/Qwen3-8B,,")
    app.get_by_role("button", name="Check the list").click()
    listed, checks = rows(app, "#checked"), []
    expect(listed).to_have_count(2)
    app.page.on("request", lambda sent: "ui/check" in sent.url and checks.append(sent.url))
    for place, context, batch in [(0, "32768", "4"), (1, "1024", "1")]:
        listed.nth(place).click()
        expect(app.get_by_label("Context")).to_have_value(context)
        expect(app.get_by_label("Batch")).to_have_value(batch)
        expect(app.locator("#planned")).to_contain_text(f"{int(context):,}")
        expect(listed.nth(place)).to_contain_class("current")
        expect(app.locator("tr.current:visible")).to_have_count(1)
    assert checks == []
    app.get_by_label("Context").fill("2k")
    expect(app.locator("#checked tr.asked")).to_contain_text(["32,768 tokens", "2,048 tokens"])
