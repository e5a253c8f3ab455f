import re
from urllib.parse import parse_qsl, urlsplit

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

READY = "#app[data-ready]"
TAKEN_IN = f"gradio-app {READY}"


def parameters(link):
    return dict(parse_qsl(urlsplit(link).query))


def rows(page, within="#table"):
    return page.locator(f"{within} tr[data-model]")


def expect_rows(page, names, within="#table"):
    expect(rows(page, within).locator("th a")).to_have_text(names)


def open_row(page, name):
    page.locator(f'tr[data-model="{name}"]:visible').first.click()
    expect(page.locator("#detail h2")).to_have_text(name)


def enter(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


def move_to(page, query):
    """As Back does, which spares opening the page again."""
    page.evaluate("(to) => { history.pushState(null, '', to); dispatchEvent(new Event('popstate')); }", query)


def hurry(page, ms=1000):
    """Makes the page's waits of this length a tenth as long. It looks for news every 15 waits of a second."""
    page.evaluate(
        "(slow) => { const real = setTimeout; setTimeout = (then, ms) => real(then, ms === slow ? ms / 10 : ms); }", ms
    )


def axe_findings(page, within="html"):
    if page.evaluate("!window.axe"):
        page.evaluate(AXE_SCRIPT)
    found = page.evaluate("async (part) => (await axe.run(part, {resultTypes: ['violations']})).violations", within)
    return [(each["id"], each["nodes"][0]["html"][:200]) for each in found]


def hold(page, pattern):
    """Requests that match wait in the returned list."""
    held = []
    page.route(re.compile(pattern), lambda route: held.append(route))
    return held


def release(page, route):
    with page.expect_response(route.request.url) as reply:
        route.continue_()
    reply.value.finished()
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 100)))")


def copied(page, kind, within="#detail"):
    button = page.locator(f'{within} [data-copy="{kind}"]:visible')
    button.click()
    expect(button).to_have_text("✓ Copied")
    return page.evaluate("navigator.clipboard.readText()")


def downloaded(page, locator):
    with page.expect_download() as download:
        locator.click()
    return download.value.suggested_filename, download.value.path().read_bytes()
