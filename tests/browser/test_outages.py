from playwright.sync_api import expect

from tests.browser.actions import expect_rows, open_row, rows
from tests.support.dataset import next_sweep
from tests.support.server import Server, environment, until


def test_an_open_tab_lives_through_a_first_load_a_stopped_server_and_a_new_sweep(visit, hub, home):
    hub.fail("stall", "parquet")
    with Server(environment(home, hub)) as first:
        until(first.answers)
        page = visit(first)
        expect(page.get_by_role("progressbar")).to_be_visible()
        hub.recover()
        expect(page.locator(".freshness")).to_contain_text("Results of 1 Dec 2026")
        first.settled()
        open_row(page, "acme/Lynx-8B")
        page.wait_for_selector("#detail .script span")

    page.locator('tr[data-model="acme/Ear"]').click()
    expect(page.get_by_text("The server is not answering")).to_be_in_viewport()
    expect(rows(page)).to_have_count(10)
    page.locator("[data-copy=all]").press("Enter")  # it is still the other model's
    expect(page.locator("[data-copy=all]")).to_have_text("Could not copy")

    hub.files |= next_sweep()
    with Server(environment(home, hub), "--refresh", 1, port=first.port):
        expect(page.locator("[name=library_version] option")).to_have_text(["5.12.0", "5.11.0"])
        expect(page.get_by_text("The server is not answering")).to_be_hidden()
        expect(page.locator("#detail h2")).to_have_text("acme/Ear")
        expect_rows(page, ["acme/Lynx-8B"])
        hub.fail((503, b""))
        expect(page.locator("[data-part=banner]")).to_contain_text("HTTP 503")
        expect_rows(page, ["acme/Lynx-8B"])
