"""However late a reply comes, nothing of one model or stack passes for another's."""

import re

from playwright.sync_api import expect

from tests.browser.actions import READY, copied, enter, expect_rows, hold, open_row, release
from tests.support.dataset import OLD_CC, model


def test_late_colours_do_not_replace_a_later_script(visit, site):
    page = visit(site)
    held = hold(page, "ui/script.*Fox-2B")
    with page.expect_request(re.compile("ui/script")):
        open_row(page, "acme/Fox-2B")
    open_row(page, "acme/Lynx-70B")
    release(page, held[0])
    expect(page.locator("#detail .script")).to_contain_text("acme/Lynx-70B")
    assert "Lynx-70B" in copied(page, "all")


def test_a_links_script_needs_no_further_reply(visit, site):
    page = visit(site, "?model=acme/Fox-2B", prepare=lambda page: hold(page, "ui/(script|detail)"))
    expect(page.locator("#detail .script")).to_contain_text("acme/Fox-2B")
    assert copied(page, "run.py") == site.http.get(page.locator("#steps a[download]").get_attribute("href")).text


def test_the_last_models_script_cannot_be_downloaded_from_a_waiting_panel(visit, site):
    page, downloads = visit(site, prepare=lambda page: hold(page, "ui/details")), []
    page.wait_for_selector(READY)
    open_row(page, "acme/Fox-2B")
    page.on("download", lambda download: downloads.append(download.url))
    held = hold(page, r"ui/detail\?.*Lynx-70B")
    page.locator('tr[data-model="acme/Lynx-70B"]').click()
    expect(page.locator("#steps")).to_have_css("opacity", "0.45")
    link = page.locator("#steps a[download]")
    link.press("Enter")
    release(page, held[-1])
    expect(page.locator("#detail h2")).to_have_text("acme/Lynx-70B")
    with page.expect_download():
        link.press("Enter")
    assert len(downloads) == 1 and "Lynx-70B" in downloads[0]


def test_enter_opens_nothing_from_the_rows_of_an_earlier_search(visit, site):
    page = visit(site)
    page.route(re.compile("ui/page"), lambda route: route.abort())
    enter(page, "fox")
    expect(page.locator("#offline")).to_be_visible()
    page.unroute_all()
    expect_rows(page, ["acme/Fox-2B"])
    assert "model=" not in page.url


def test_rows_are_dimmed_while_another_stack_is_slow_to_arrive(visit, site):
    page = visit(site)
    held = hold(page, "ui/page.*compiler")
    page.get_by_label("neuronx-cc").select_option(OLD_CC)
    expect(page.locator(".list")).to_have_css("opacity", "0.45")
    release(page, held[-1])
    expect(page.locator(".list")).to_have_css("opacity", "1")


def test_a_slow_hub_is_shown_as_such_and_its_answer_fills_in(visit, site):
    # The server is shared, and remembers the models that any other test's search has found.
    site.hub.models.append(model("tardy/upload", base="finetune:acme/Lynx-8B", pipeline_tag=None))
    page = visit(site)
    site.hub.fail("stall", "tardy/upload")
    try:
        enter(page, "tardy/upload")
        expect(page.locator("#detail .working")).to_contain_text("Fetching")
        expect(page.locator("#detail")).not_to_contain_text("Not known")
    finally:
        site.hub.recover()
    expect(page.locator("#detail .headline")).to_contain_text("Likely to run", timeout=10_000)  # before the idle poll
    expect(page.locator("#detail .working")).to_have_count(0)


def test_enter_asks_again_about_the_model_that_is_open(visit, site):
    page = visit(site)
    enter(page, "acme/Fox-2B")
    expect(page.locator("#detail h2")).to_have_text("acme/Fox-2B")
    with page.expect_request(re.compile(r"ui/detail\?.*Fox-2B"), timeout=8_000):  # before the idle poll
        page.get_by_role("searchbox").press("Enter")


def test_a_look_up_that_failed_can_be_tried_again(visit, site):
    site.hub.models.append(model("someone/late", pipeline_tag=None))
    site.hub.fail((403, b""), "someone/late")
    try:
        page = visit(site, "?model=someone/late")
        expect(page.locator("#detail")).to_contain_text("could not be looked up")
    finally:
        site.hub.recover()
    page.wait_for_timeout(1_000)  # the server remembers a failure for this long
    page.get_by_role("button", name="Ask the Hub again").click()
    expect(page.locator("#detail .headline")).to_contain_text("Likely to run")
