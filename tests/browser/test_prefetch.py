"""The panels of the rows in view are fetched ahead, and none is shown once the page knows it to be out of date."""

import re
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.actions import READY, copied, hold, hurry, move_to, open_row, release, rows
from tests.support.dataset import OLD_CC, model, parquet, row
from tests.support.server import until

ONE, AHEAD = r"ui/detail\?", r"ui/details\?"
LATER = datetime(2026, 12, 2, tzinfo=UTC)
# Gives the page's script each reply, and then notes which models it had.
NOTE = """
window.ahead = [];
const read = Response.prototype.json;
Response.prototype.json = async function () {
  const body = await read.call(this);
  const asked = new URL(this.url).searchParams.getAll("model");
  if (body.panels) setTimeout(() => window.ahead.push(...asked.slice(0, body.panels.length)));
  return body;
};
"""


@pytest.fixture
def open_page(visit):
    def start(server, query="", **window):
        page = visit(server, query, prepare=lambda page: page.add_init_script(NOTE), **window)
        page.wait_for_selector(READY)
        hurry(page)  # a busy machine may send only some panels, and the rest follow a look for news
        return page

    return start


@pytest.fixture
def own_site(serve):
    """One whose results and look-ups no other test changes."""
    return serve(refresh=1)


def wait_until_held(page, *names):
    page.wait_for_function("(names) => names.every((name) => window.ahead.includes(name))", arg=list(names))


def press(page, name):
    page.locator(f'tr[data-model="{name}"]').click()


def expect_waiting(page):
    expect(page.locator("#detail progress")).to_be_visible()
    expect(page.locator("#detail h2")).to_have_count(0)


def test_a_click_enter_and_the_arrow_keys_need_no_reply(open_page, sample_server):
    page = open_page(sample_server, "?view=trending")
    names = [each.get_attribute("data-model") for each in rows(page).all()[:6]]
    wait_until_held(page, *names)
    hold(page, ONE)
    entries, title = page.evaluate("history.length"), page.locator("#detail h2")
    open_row(page, names[0])
    expect(rows(page).first.locator("a")).to_be_focused()
    for key, place in [("ArrowDown", 1), ("ArrowDown", 2), ("ArrowDown", 3), ("ArrowUp", 2)]:
        page.keyboard.press(key)
        expect(title).to_have_text(names[place])
        expect(page.locator("tr.current a")).to_have_text(names[place])
        expect(page.locator("tr.current a")).to_be_focused()
    expect(page).to_have_url(re.compile(f"model={names[2]}$"))
    assert page.evaluate("history.length") == entries + 1
    page.keyboard.press("Enter")
    expect(page.locator("#detail")).to_be_focused()

    open_row(page, names[4])
    expect(page).to_have_url(re.compile(f"model={names[4]}$"))
    page.go_back()
    expect(title).to_have_text(names[2])
    page.keyboard.press("Escape")
    expect(page.locator("#detail")).to_be_hidden()
    page.keyboard.press("ArrowDown")
    expect(rows(page).nth(3).locator("a")).to_be_focused()
    expect(page.locator("#detail")).to_be_hidden()
    page.keyboard.press("Enter")
    expect(title).to_have_text(names[3])


def test_only_the_rows_in_view_are_fetched_and_scrolling_brings_more(open_page, site):
    page = open_page(site, "?view=all", height=600)
    top, bottom = (each.get_attribute("data-model") for each in (rows(page).first, rows(page).last))
    wait_until_held(page, top)
    assert bottom not in page.evaluate("window.ahead")
    rows(page).last.scroll_into_view_if_needed()
    wait_until_held(page, bottom)
    hold(page, ONE)
    open_row(page, bottom)


def test_typing_drops_the_request_and_none_starts_until_its_rows_arrive(visit, site):
    page = visit(site)
    ahead = hold(page, AHEAD)
    with page.expect_request(re.compile(AHEAD)):
        move_to(page, "?view=all")
    pages = hold(page, "ui/page")
    with page.expect_event("requestfailed", lambda sent: "ui/details" in sent.url):
        page.get_by_role("searchbox").fill("filler-59")
    asked = len(ahead)
    page.wait_for_timeout(600)
    assert len(ahead) == asked
    expect(page.locator("#offline")).to_be_hidden()
    with page.expect_request(re.compile(AHEAD)) as sent:
        release(page, pages[-1])
    assert "filler/Filler-59" in parse_qs(urlsplit(sent.value.url).query)["model"]


@pytest.mark.parametrize("change", [f"compiler={OLD_CC}", "context=32k", "batch=4", "tab=compare"])
def test_a_panel_is_not_shown_for_other_parameters(open_page, site, change):
    page = open_page(site)
    wait_until_held(page, "acme/Fox-2B")
    hold(page, "ui/detail")
    move_to(page, f"?model=acme/Fox-2B&{change}")
    expect_waiting(page)


def test_an_estimate_that_the_hub_may_refine_is_marked_and_then_asked_about(open_page, own_site, hub):
    hub.models += [model("new/Tuned", base="finetune:new/Base"), model("new/Base", pipeline_tag=None)]
    until(lambda: own_site.http.get("/api/v1/models?view=all&q=new/Tuned").json()["total"] == 1)
    page = open_page(own_site, "?view=all&q=new/Tuned&context=4k")
    wait_until_held(page, "new/Tuned")
    assert hub.count("models/new/Base") == 0
    hold(page, f"{ONE}|ui/plan")
    with page.expect_request(re.compile(ONE)):
        open_row(page, "new/Tuned")
    expect(page.locator("#detail .working").first).to_be_visible()
    page.unroute_all()
    expect(page.locator("#detail .working")).to_have_count(0)
    assert hub.count("models/new/Base") == 1


def test_a_held_panel_has_its_script_and_outlasts_a_look_up(open_page, serve):
    calm_site = serve()  # it does not refresh during the test
    page = open_page(calm_site)
    wait_until_held(page, "acme/Lynx-70B")
    hold(page, "ui/(detail|script)")
    calm_site.http.get("/api/v1/model?model=someone/tune").raise_for_status()
    basis = calm_site.http.get("/ui/page").json()["basis"]
    with page.expect_response(lambda reply: "ui/page" in reply.url and reply.json()["basis"] == basis):
        page.get_by_role("searchbox").fill("lynx 70b")
    expect(rows(page).first).to_have_attribute("data-model", "acme/Lynx-70B")
    open_row(page, "acme/Lynx-70B")
    script = calm_site.http.get(page.locator("#steps a[download]").get_attribute("href")).text
    assert page.locator("#detail .script").text_content() == copied(page, "run.py") == script


def refresh(server, hub):
    """Afterwards acme/Ear, which had passed, has failed."""
    hub.files |= {"data/z.parquet": parquet([row("acme/Ear", "FAIL", error="KeyError: 'x'", tested_at=LATER)])}
    until(lambda: server.http.get("/api/v1/model?model=acme/Ear").json()["result"] == "FAIL")


def test_news_of_a_refresh_drops_the_panels(open_page, own_site, hub):
    page = open_page(own_site)
    wait_until_held(page, "acme/Ear")
    hold(page, "ui/detail")
    refresh(own_site, hub)
    expect(page.locator('tr[data-model="acme/Ear"]')).to_contain_text("Fail")
    press(page, "acme/Ear")
    expect_waiting(page)


def test_a_refresh_that_the_page_has_not_heard_of_is_found_by_the_click(open_page, own_site, hub):
    page = open_page(own_site)
    wait_until_held(page, "acme/Ear", "acme/Fox-2B")
    hold(page, f"{AHEAD}|ui/page")
    refresh(own_site, hub)
    press(page, "acme/Ear")
    expect(page.locator("#detail .verdict.fail")).to_be_visible()
    hold(page, ONE)
    press(page, "acme/Fox-2B")
    expect(page.locator("#detail")).to_have_attribute("aria-busy", "true")


def test_panels_are_not_trusted_after_a_long_silence(open_page, sample_server):
    page = open_page(sample_server)
    wait_until_held(page, "sample/Qwen3-8B")
    hold(page, "ui/")
    page.evaluate("() => { const now = Date.now; let ahead = 0; Date.now = () => now() + (ahead += 30_000); }")
    press(page, "sample/Qwen3-8B")
    expect_waiting(page)
