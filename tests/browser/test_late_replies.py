"""However late a reply comes, nothing of one model or stack passes for another's."""

import re

from playwright.sync_api import expect

from tests.browser.actions import copied, expect_rows, open_row
from tests.support.dataset import OLD_CC, next_sweep
from tests.support.server import Server, environment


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


def test_a_late_script_does_not_replace_a_later_copy(visit, site):
    page = visit(site)
    held = hold(page, "ui/script.*Fox-2B")
    with page.expect_request(re.compile("ui/script")):
        open_row(page, "acme/Fox-2B")
    page.locator("[data-copy=all]").click()
    open_row(page, "acme/Lynx-70B")
    block = copied(page, "all")
    release(page, held[0])
    assert "Lynx-70B" in block and page.evaluate("navigator.clipboard.readText()") == block


def test_a_script_that_failed_to_arrive_is_fetched_again(visit, site):
    page = visit(site)
    page.route(re.compile("ui/script"), lambda route: route.abort(), times=1)
    open_row(page, "acme/Fox-2B")
    expect(page.locator("#detail .script")).to_contain_text("acme/Fox-2B")


def test_the_last_models_script_cannot_be_downloaded_from_a_waiting_panel(visit, site):
    page, downloads = visit(site), []
    open_row(page, "acme/Fox-2B")
    page.on("download", lambda download: downloads.append(download.url))
    held = hold(page, "ui/detail.*Lynx-70B")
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
    page.get_by_role("searchbox").fill("fox")
    page.keyboard.press("Enter")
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


def test_a_checked_list_follows_a_new_sweep(visit, hub, home):
    with Server(environment(home, hub), "--refresh", 1) as server:
        page = visit(server.settled(), "?tab=check")
        page.get_by_label("Which of your models").fill("acme/Lynx-8B")
        page.get_by_role("button", name="Check the list").click()
        expect(page.locator("#checked h2")).to_contain_text("1 of 1")
        hub.files |= next_sweep()
        expect(page.locator("#checked h2")).to_contain_text("0 of 1")
