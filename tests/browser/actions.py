import re
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

TAKEN_IN = "gradio-app #app[data-ready]"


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
    """As Back does, which spares loading Gradio again."""
    page.evaluate("(to) => { history.pushState(null, '', to); dispatchEvent(new Event('popstate')); }", query)


def hurry(page):
    """The page looks for news every 15 ticks of a second. This makes a tick a tenth of that."""
    page.evaluate("""() => {
        const real = setTimeout;
        window.setTimeout = (then, ms, ...rest) => real(then, ms === 1000 ? 100 : ms, ...rest);
    }""")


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
