from playwright.sync_api import expect

from tests.browser.actions import copied, expect_rows, hold, hurry, open_row, rows
from tests.support.dataset import OLD_CC, next_sweep
from tests.support.server import Server, environment, until


def test_an_open_tab_lives_through_a_first_load_a_stopped_server_and_a_new_sweep(visit, hub, home):
    hub.fail("stall", "parquet")
    with Server(environment(home, hub)) as first:
        until(first.answers)
        page = visit(first, prepare=lambda page: hold(page, "ui/details"))  # so that no panel is fetched ahead
        expect(page.get_by_role("progressbar")).to_be_visible()
        hub.recover()
        expect(page.locator(".freshness")).to_contain_text("Results of 1 Dec 2026")
        first.settled()
        open_row(page, "acme/Lynx-8B")
        page.wait_for_selector("#detail .script span", state="attached")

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
        expect(rows(page)).to_have_count(10)
        page.get_by_role("button", name="Show the newer results").click()
        expect_rows(page, ["acme/Lynx-8B"])
        hurry(page)
        hub.fail((503, b""))
        expect(page.locator("[data-part=banner]")).to_contain_text("HTTP 503")
        expect_rows(page, ["acme/Lynx-8B"])


def test_a_new_sweep_changes_no_open_page_and_is_offered(visit, hub, serve):
    server = serve(refresh=1)
    model, checked = visit(server, "?model=acme/Lynx-8B"), visit(server, "?tab=check")
    checked.get_by_label("Which of your models").fill("acme/Lynx-8B")
    checked.get_by_role("button", name="Check the list").click()
    expect(checked.locator("#checked .heading h2")).to_contain_text("The model passed")
    hub.files |= next_sweep()
    answers = [
        (model, "#detail .headline", "Ran on 1 core", "Failed"),
        (checked, "#checked .heading h2", "The model passed", "The model failed"),
    ]
    for page, answer, before, after in answers:
        hurry(page)
        expect(page.locator("[data-part=news]")).to_contain_text("Transformers 5.12.0")  # with nothing pressed
        assert "library_version=5.11.0" in copied(page, "link", ".toolbar")
        expect(page.locator("[name=library_version]")).to_have_value("5.11.0")
        expect(page.locator(answer)).to_contain_text(before)
        page.get_by_role("button", name="Show the newer results").click()
        expect(page.locator(answer)).to_contain_text(after)
        expect(page.locator("[data-part=news]")).to_be_empty()


def test_a_link_outlasts_a_start_with_no_cache_and_no_hub(visit, hub, serve):
    hub.fail((500, b""))
    server = serve(refresh=1)
    query = "?model=acme/Fox-2B&compiler=2.28&library_version=5.9.0"
    page = visit(server, query)
    expect(page.locator("[data-part=message]")).to_contain_text("The results are not loaded yet")
    assert "Unknown" not in page.locator("#app").inner_text() and page.url.endswith(query)
    hurry(page)
    hub.recover()
    expect(page.locator("#detail .headline")).to_contain_text("Ran on 1 core")
    expect(page.get_by_label("neuronx-cc")).to_have_value(OLD_CC)
