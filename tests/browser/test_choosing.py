"""Getting to the right model and stack: Enter, filters, links, listings and files."""

import re
from urllib.parse import quote, urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.actions import (
    copied,
    downloaded,
    enter,
    expect_rows,
    hold,
    hurry,
    move_to,
    open_row,
    parameters,
    release,
    rows,
)
from tests.support.dataset import MID, NEW, OLD_CC, SORT_ERROR, parquet, row
from tests.support.server import until


def test_enter_opens_the_named_model_from_any_view_and_it_is_shown_first(visit, site):
    page = visit(site)
    cases = [
        ("?view=selected", "lynx-8b-awq", "acme/Lynx-8B-AWQ"),  # not in this view
        ("?view=trending", "Lynx-8B", "acme/Lynx-8B"),  # its quantized copy trends higher
        ("?view=trending", "filler-1", "filler/Filler-1"),
        ("?view=all&result=FAIL", "acme/lynx-70b", "acme/Lynx-70B"),  # filtered out
        ("?view=selected", "narrow", "someone/narrow"),  # only on the Hub, and acme/Narrow-34B is listed
    ]
    for query, typed, named in cases:
        move_to(page, query)
        expect(page.locator("#detail")).to_be_hidden()
        enter(page, typed)
        expect(page.locator("#detail h2")).to_have_text(named)
        expect(page.locator("tr[data-model]:visible").first).to_have_attribute("data-model", named)


def test_enter_opens_nothing_when_the_words_name_no_model(visit, site):
    page = visit(site)
    with page.expect_response(re.compile("ui/hub")):
        enter(page, "lyn")
    expect(page.locator("tr[data-model]:visible").first).to_contain_text("Lynx")
    page.wait_for_load_state("networkidle")
    assert "model" not in parameters(page.url)
    expect(page.locator("#detail")).to_be_hidden()


def test_filters_take_a_few_clicks_show_as_chips_and_have_a_link(visit, sample_server):
    page = visit(sample_server, "?view=all")
    page.get_by_role("button", name="Filters").click()
    wanted = ("Chat model", "Under 15B", "apache-2.0", "mit", "Not gated", "Pass", "trn2.3xlarge")
    for count, name in enumerate(wanted, 1):
        page.locator("#filters").get_by_role("button", name=name, exact=True).click()
        expect(page.locator(".chips [data-key]")).to_have_count(count)
    link = copied(page, "link", ".toolbar")
    filters = {"chat": "true", "max_parameters": "14.99b", "license": "apache-2.0,mit", "gated": "false"}
    assert (filters | {"status": "PASS", "instance": "trn2.3xlarge"}).items() <= parameters(link).items()
    names = [
        each["model_id"] for each in sample_server.http.get("/api/v1/models", params=parameters(link)).json()["rows"]
    ]
    assert "sample/Qwen3-8B" in names and "sample/Heron-3.1-8B-Instruct" not in names

    other = visit(sample_server, f"?{urlsplit(link).query}")
    expect_rows(other, names)
    other.get_by_role("button", name="Remove Size Under 15B").click()
    expect(other.locator('tr[data-model="sample/Qwen3-32B"]')).to_be_visible()
    other.get_by_role("button", name="Clear all").click()
    expect(other.locator(".chips")).to_have_count(0)
    assert parameters(other.url).keys() == {"view", *NEW._fields}


def test_a_link_to_any_view_pins_the_stack_and_has_only_our_parameters(visit, site):
    page, foreign = visit(site), "__sign=secret&utm_source=mail"
    hurry(page, 1600)  # for which a button says "Copied"
    for tab in ("models", "compare", "overview", "check"):
        move_to(page, f"?tab={tab}&{foreign}")
        expect(page.locator("#app")).to_have_attribute("data-show", tab)
        page.evaluate("navigator.clipboard.writeText('')")
        page.locator(".share").click()
        link = until(lambda: page.evaluate("navigator.clipboard.readText()"))
        assert parameters(link) == {"tab": tab, **NEW._asdict()}
        expect(page.locator(".share")).to_have_text("Copy link")
    page = visit(site, f"?model=acme/Ear&{foreign}")
    assert parameters(copied(page, "link")) == {"model": "acme/Ear", **NEW._asdict()}


def test_a_link_to_older_versions_offers_the_newest_but_choosing_them_does_not(visit, site):
    page = visit(site, f"?stack={quote(MID.id)}")
    news = page.locator("[data-part=news]")
    page.get_by_role("searchbox").fill("fox")
    expect_rows(page, ["acme/Fox-2B"])
    news.get_by_role("button").click()
    expect(page.get_by_label("neuronx-cc")).to_have_value(NEW.compiler)
    page.get_by_label("neuronx-cc").select_option(OLD_CC)
    expect(rows(page)).to_contain_text("Pass")
    expect(news).to_be_empty()


def test_show_all_starts_at_the_top_without_a_sort_that_has_no_column(visit, gradio, site):
    page = visit(site, "?view=downloads&q=acme&sort=rank&limit=5&offset=5", height=500)
    page.get_by_role("button", name="Show all").click()
    expect(page.locator("#count")).to_contain_text("1–5 of")
    expect(rows(page).first).to_be_in_viewport()
    assert parameters(page.url) == {"view": "all", "q": "acme", "limit": "5"}


def test_another_library_brings_a_task_that_it_has_and_its_own_date(visit, sample_server):
    page = visit(sample_server, "?view=trending&task=text-generation")
    expect(page.locator(".freshness")).to_contain_text("15 Dec 2026")
    page.get_by_label("Chip").select_option("trn3")
    expect(page.get_by_label("Library")).to_have_value("diffusers")
    expect(page.get_by_label("Task")).to_have_value("text-to-image")
    expect(page.locator('tr[data-model="sample/Paint-XL"]')).to_contain_text("Pass")
    expect(page.locator(".freshness")).to_contain_text("9 Dec 2026")


def test_the_estimates_link_opens_that_part_of_the_overview(visit, gradio, site):
    page = visit(site, "?tab=estimates", height=600)
    expect(page.get_by_role("heading", name="How estimates work")).to_be_in_viewport()
    expect(page.locator(".tabs [aria-current=page]")).to_have_text("Overview")


def test_and_n_more_opens_exactly_the_models_that_fail_alike(visit, serve, tmp_path):
    alike = [f"a/sorts-{n}" for n in range(9)]
    other = row("a/same-kind", "FAIL", error="[NCC_EVRF001] Operator topk is not supported")
    (tmp_path / "x.parquet").write_bytes(parquet([other, *(row(name, "FAIL", error=SORT_ERROR) for name in alike)]))
    page = visit(serve(data=str(tmp_path / "x.parquet")), "?model=a/sorts-0&q=same")
    page.locator("#detail details", has_text="2 more").locator("summary").first.click()
    page.get_by_role("link", name="2 more").click()
    expect_rows(page, alike)


def test_which_is_mine_finds_the_nearest_stack_and_shows_what_differs(visit, site):
    page = visit(site)
    page.get_by_role("button", name="Which are mine?").click()
    page.get_by_label("Which versions are mine?").fill(f"neuronx-cc=={OLD_CC}\ntransformers==5.10.1")
    page.get_by_role("button", name="Find the nearest tested versions").click()
    expect(page.locator("#matched tbody tr")).to_have_text(["transformers5.10.15.10.0"])
    page.locator("#matched").get_by_role("button", name="Use").click()
    expect(rows(page)).to_have_count(5)
    assert parameters(page.url) == MID._asdict()
    open_row(page, "acme/Fox-2B")
    expect(page.locator("#detail .headline")).to_contain_text("Ran on 1 core")


def test_the_list_form_checks_the_chosen_file_and_again_once_it_is_edited(visit, site, tmp_path):
    page, file = visit(site, "?tab=check"), tmp_path / "list.txt"
    button = page.get_by_role("button", name="Check the list")
    page.get_by_label("Which of your models").fill("acme/Ear")
    file.write_text("acme/Fox-2B\nno/such\n")
    page.locator("#file").set_input_files(file)
    expect_rows(page, ["acme/Fox-2B", "no/such"], "#checked")
    expect(rows(page, "#checked").last).to_contain_text("Not found")
    with page.expect_response("**/ui/check*"):
        button.click()
    expect_rows(page, ["acme/Fox-2B", "no/such"], "#checked")
    name, _ = downloaded(page, page.locator("#checked").get_by_role("button", name="Download CSV"))
    assert name == f"checked-models-trn2-{NEW.compiler}-transformers-5.11.0.csv"

    file.write_text("acme/Elk-3B\n")
    with page.expect_file_chooser() as chooser:  # a browser reads a changed file only once it is chosen again
        button.click()
    chooser.value.set_files(file)
    expect_rows(page, ["acme/Elk-3B"], "#checked")

    page.get_by_label("Which of your models").fill("acme/Lynx-8B")
    button.click()
    expect_rows(page, ["acme/Lynx-8B"], "#checked")


def key(name):
    return f'[data-key="{name}"]'


def stop_timer(page):
    """Puts off the look for news, and the limit on how long a press holds up drawing. Both take a second."""
    page.evaluate("() => { const real = setTimeout; setTimeout = (then, ms) => real(then, ms === 1000 ? 1e6 : ms) }")


QUICK_PRESSES = [
    (
        "",
        ["license=mit", "license=apache-2.0", "status=PASS", "status=FAIL"],
        "license=mit,apache-2.0&status=PASS,FAIL",
    ),
    ("license=MIT,apache-2.0&status=pass", ["chip-license-mit", "chip-license-apache-2.0"], "status=pass"),
    ("license=mit", ["license=apache-2.0", "chip-license-mit"], "license=apache-2.0"),
    ("max_parameters=14B", ["max_parameters=35.99b", "chip-max_parameters-14b"], "max_parameters=35.99b"),
    ("status=PASS", ["status=FAIL", "status-PASS"], "status=FAIL"),
    ("", ["license=mit", "license=mit"], "license=mit"),  # it still looked off
    ("", ["status-FAIL", "sort-parameters", "view-trending"], "status=FAIL&sort=parameters&view=trending"),
    ("result=PASS&estimate=likely&gated=false", ["view-all"], "result=PASS&estimate=likely&gated=false&view=all"),
    ("view=trending", ["sort-rank", "status=likely", "view-selected"], "status=likely"),
]


def test_no_filter_is_lost_to_quick_presses_or_a_change_of_view(visit, sample_server):
    page = visit(sample_server)
    stop_timer(page)
    page.get_by_role("button", name="Filters").click()
    held = hold(page, "ui/page")
    for limit, (start, presses, end) in enumerate(QUICK_PRESSES, 20):
        with page.expect_request(f"**/ui/page*limit={limit}*"):
            move_to(page, f"?{start}&limit={limit}")
        page.wait_for_timeout(100)
        release(page, held[-1])
        for name in presses:
            page.locator(key(name)).click()
        assert parameters(page.url) == parameters(f"?{end}&limit={limit}"), presses


def test_a_task_and_typed_text_outlast_presses_that_are_on_their_way(visit, sample_server):
    page = visit(sample_server)
    held = hold(page, "ui/page")
    page.get_by_label("Task").select_option("image-text-to-text")
    page.get_by_role("searchbox").press_sequentially("sam")
    page.locator(key("view-trending")).click()
    page.get_by_role("searchbox").press("End")
    page.keyboard.type("ple")
    page.locator(key("status-PASS")).click()
    for route in held[::-1]:
        release(page, route)
    assert parameters(page.url) == {"task": "image-text-to-text", "q": "sample", "view": "trending", "status": "PASS"}
    expect(page.get_by_label("Task")).to_have_value("image-text-to-text")
    expect(page.get_by_role("searchbox")).to_have_value("sample")


def test_a_ranking_gives_up_only_a_task_that_it_cannot_show(visit, sample_server):
    page = visit(sample_server, "?task=all&gated=false")
    page.locator(key("view-trending")).click()
    expect(page.get_by_label("Task")).to_have_value("text-generation")
    expect(page.locator("[data-part=about] strong")).to_have_text("text-generation")
    assert parameters(page.url) == {"view": "trending", "gated": "false"}


@pytest.mark.parametrize("by", ["mouse", "keyboard"])
def test_a_reply_in_the_middle_of_a_press_does_not_swallow_it(visit, sample_server, by):
    page = visit(sample_server, "?view=all")
    page.get_by_role("button", name="Filters").click()
    held, second = hold(page, "ui/page"), page.locator(key("license=apache-2.0"))
    with page.expect_request("**/ui/page*"):
        page.locator(key("license=mit")).click()
    stop_timer(page)
    second.hover()
    second.focus()
    page.mouse.down() if by == "mouse" else page.keyboard.down("Space")
    release(page, held[-1])
    page.mouse.up() if by == "mouse" else page.keyboard.up("Space")
    expect(page).to_have_url(re.compile("license=mit%2Capache-2.0"))


def test_a_second_picker_keeps_the_first_ones_choice(visit, sample_server):
    page = visit(sample_server)
    held = hold(page, "ui/page")
    with page.expect_request("**/ui/page*"):
        page.locator("[name=compiler]").select_option(label="2.28 · SDK 2.33")
    page.locator("[name=library_version]").select_option("5.22.2")
    release(page, held[0])
    page.wait_for_function("new URLSearchParams(location.search).get('compiler').startsWith('2.28')")
    assert len(held) == 1  # both choices together are the versions that the first one brought
