"""Times taken inside Chromium, from an input event to the frame after the one that shows its effect."""

from functools import partial
from statistics import median
from typing import NamedTuple

from benchmarks.data import FIRST, LETTERS


class Selectors(NamedTuple):
    search: str
    names: str
    detail: str
    script: str


OURS = Selectors("input[type=search]", "#table tbody th a", "#detail h2", "#detail .script")
STOCK = Selectors("textarea, input[type=text]", '[data-col="0"][data-row]', ".cm-content", ".cm-content")

IDLE_MS = 900
"""Before each key or click, in both apps. The last one's after-effects finish, and this app fetches panels ahead."""

_WATCH = """
window.painted = (test) => new Promise((done) => {
  const look = () => test() ? setTimeout(() => done(performance.now())) : requestAnimationFrame(look);
  requestAnimationFrame(look);
});
window.textOf = (selector) => document.querySelector(selector)?.textContent ?? "";
for (const kind of ["keydown", "pointerdown"]) {
  addEventListener(kind, (event) => (window.began = event.timeStamp), true);
}
"""


def _open(browser, url, selectors, delay):
    page = browser.new_context(viewport={"width": 1440, "height": 900}).new_page()
    page.set_default_timeout(120_000)
    page.add_init_script(f"{_WATCH} window.opened = painted(() => textOf({selectors.names!r}).includes({FIRST!r}));")
    if delay:
        session = page.context.new_cdp_session(page)
        session.send("Network.enable")
        unlimited = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
        session.send("Network.emulateNetworkConditions", unlimited | {"latency": delay})
    page.wait_for_timeout(1500)  # a new window keeps the cores busy with Chromium's own pages
    page.goto(url)
    return page, page.evaluate("window.opened")


def _time(page, act, *conditions):
    """Milliseconds until each condition holds."""
    page.wait_for_timeout(IDLE_MS)
    watched = ", ".join(f"painted(() => {condition})" for condition in conditions)
    page.evaluate(f"() => {{ window.finished = Promise.all([{watched}]) }}")
    act()
    return page.evaluate("async () => (await window.finished).map((end) => end - window.began)")


def opening(browser, url, selectors, delay=0, times=5):
    """Milliseconds to the first row with an empty cache, and kilobytes until the page is quiet."""
    samples = []
    for _ in range(times):
        page, milliseconds = _open(browser, url, selectors, delay)
        page.wait_for_timeout(3000)  # Gradio's front end loads after our first row
        size = page.evaluate("performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0)")
        samples.append((milliseconds, size / 1000))
        page.context.close()
    return tuple(map(median, zip(*samples, strict=True)))


def keystroke(browser, url, selectors, delay=0):
    """The medians for a first letter and for its Backspace."""
    page, _ = _open(browser, url, selectors, delay)
    page.locator(selectors.search).first.focus()
    top = f"textOf({selectors.names!r})"
    letters, backspaces = [], []
    for letter in LETTERS * 2:
        letters += _time(page, partial(page.keyboard.press, letter), f"{top} && !{top}.includes({FIRST!r})")
        backspaces += _time(page, partial(page.keyboard.press, "Backspace"), f"{top}.includes({FIRST!r})")
    page.context.close()
    return median(letters), median(backspaces)


def _press(page, cell):
    """Pressed and released at once, so that the time is the app's and not the finger's."""
    box = cell.bounding_box()
    page.mouse.click(box["x"] + 20, box["y"] + box["height"] / 2)


def click(browser, url, selectors, delay=0):
    """The medians until the panel names the model and until its script does, and the slowest of the first."""
    page, _ = _open(browser, url, selectors, delay)
    samples = []
    for place in [*range(1, 9)] * 2:
        cell = page.locator(selectors.names).nth(place)
        name = next(word for word in cell.text_content().split() if "/" in word)
        shown = (f"textOf({part!r}).includes({name!r})" for part in (selectors.detail, selectors.script))
        samples.append(_time(page, partial(_press, page, cell), *shown))
    page.context.close()
    panels, scripts = zip(*samples, strict=True)
    return median(panels), median(scripts), max(panels)
