"""Nothing is cut or off the screen, the key is in reach, and an empty table leads somewhere."""

import pytest
from playwright.sync_api import expect

from tests.browser.actions import expect_rows, move_to, open_row, rows

pytestmark = pytest.mark.usefixtures("gradio")
CUT = """[...document.querySelectorAll("table.models :is(th, td), table.models tbody :is(span, div):not(.unseen)")]
    .filter((each) => each.checkVisibility() && each.clientWidth && each.scrollWidth > each.clientWidth + 1)
    .map((each) => each.textContent)"""
SIDEWAYS = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
# As a browser does that enlarges only the text.
DOUBLE_THE_TEXT = """() => {
    const all = [...document.querySelectorAll("#app, #app *")];
    for (const each of all) each.style.removeProperty("font-size");
    const sizes = all.map((each) => parseFloat(getComputedStyle(each).fontSize));
    all.forEach((each, at) => each.style.setProperty("font-size", `${2 * sizes[at]}px`));
}"""
SCREENS = {
    "?view=trending&gated=false": ".chips",
    "?q=support-bot": ".empty .button",
    "?tab=compare": "#broken",
    "?tab=overview": ".chart",
    "?tab=check": "#list",
    "?tab=explain": "#error",
    "?model=sample/Kestrel-2-9B": "#detail .verdict",
}


def resize(page, width):
    page.set_viewport_size({"width": width, "height": 800})


def test_no_name_or_reason_is_cut_and_the_key_is_in_reach(visit, sample_server):
    page = visit(sample_server)
    key, ask = page.locator(".key:visible"), page.get_by_role("button", name="Key")
    for view in ("Selected", "Trending", "Downloads"):
        for model in ("", "sample/Qwen3-8B"):
            move_to(page, f"?view={view}&model={model}")
            expect(page.locator(".caption")).to_contain_text(f"{view} lists")
            expect(page.locator("#detail")).to_be_visible(visible=bool(model))
            for width in (1024, 1280, 1366, 1440, 1920):
                resize(page, width)
                assert (page.evaluate(CUT), page.evaluate(SIDEWAYS)) == ([], 0), (view, model, width)
                assert (key.count(), ask.count()) == ((0, 1) if model else (1, 0))
    ask.click()
    expect(key).to_contain_text("It was left out of the tests")


def test_the_column_that_gives_the_order_is_always_shown(visit, sample_server):
    page = visit(sample_server)
    orders = {
        "view=downloads": ["downloads"],
        "view=trending&sort=-downloads": ["rank", "downloads"],
        "view=downloads&sort=parameters": ["downloads", "parameters"],
        "sort=status,wall_s&context=8k": ["wall_s", "instance"],
        "view=all&sort=downloads,instance": ["downloads", "instance"],
    }
    for limit, (query, names) in enumerate(orders.items(), 10):
        move_to(page, f"?{query}&limit={limit}&model=sample/Qwen3-8B")
        expect(rows(page)).to_have_count(limit)
        for width in (1024, 1280, 1366):
            resize(page, width)
            for name in names:
                expect(page.locator(f"#table td.{name}").first).to_be_visible()
            assert (page.evaluate(CUT), page.evaluate(SIDEWAYS)) == ([], 0), (query, width)


def test_on_a_laptop_the_panel_is_wide_and_high_and_opening_it_moves_no_row(visit, sample_server):
    page = visit(sample_server, "?view=downloads", 1280, height=800)
    before = rows(page).last.bounding_box()
    open_row(page, rows(page).first.get_attribute("data-model"))
    assert rows(page).last.bounding_box() == before
    panel, banner = page.locator("#detail").bounding_box(), page.locator("[data-part=banner]").bounding_box()
    assert panel["width"] == 480 and panel["y"] - banner["height"] <= 175  # the sample's banner has a margin of 10


@pytest.mark.parametrize("width", [320, 414])
def test_on_a_phone_a_row_has_its_rank_and_its_figures_stand_apart(visit, sample_server, width):
    page = visit(sample_server, "?view=downloads&status=PASS", width)
    first = rows(page).first
    expect(first.locator(".rank")).to_be_visible()
    expect(first.locator(".cores")).to_have_text("1 core")
    assert first.locator(".wall_s").evaluate("(cell) => getComputedStyle(cell, '::before').content") == '"·"'
    assert page.evaluate(CUT) == []
    for controls in (".tabs a", "#table thead th:visible"):
        assert len({round(each.bounding_box()["y"]) for each in page.locator(controls).all()}) == 1
    page.get_by_role("button", name="Key").click()
    expect(page.locator("#key")).to_contain_text("A Trainium chip has 4 cores")


@pytest.mark.parametrize(
    ("width", "script"), [(160, ""), (207, ""), (320, DOUBLE_THE_TEXT)], ids=["320", "414", "text"]
)
def test_large_text_never_scrolls_sideways(visit, sample_server, width, script):
    """Zooming to 200% halves the width."""
    page, too_wide = visit(sample_server, "", width), {}
    for folded in ("Filters", "Key", "Versions", "Which are mine?"):
        page.get_by_role("button", name=folded).first.click()
    for query, sign in SCREENS.items():
        move_to(page, query)
        page.wait_for_selector(sign)
        page.evaluate(script)
        too_wide[query] = page.evaluate(SIDEWAYS)
    assert too_wide == dict.fromkeys(SCREENS, 0)


def test_an_empty_table_leads_to_its_matches_and_does_not_deny_the_hubs(visit, site):
    page = visit(site, "?q=lynx awq&gated=false")
    page.get_by_role("button", name="Show 1 in All").click()
    expect_rows(page, ["acme/Lynx-8B-AWQ"])
    expect(page.locator(".chips")).to_contain_text("Not gated")
    denial, search = page.get_by_text("That name is not in the test results"), page.get_by_role("searchbox")
    search.fill("someone")
    expect(rows(page, "#hub").first).to_be_visible()
    expect(denial).to_be_hidden()
    expect(page.get_by_text("has matches on the Hub")).to_be_visible()
    search.fill("zzqxzzqx")
    expect(denial).to_be_visible()


def test_the_box_for_an_error_is_where_its_name_leads(visit, sample_server):
    page = visit(sample_server, "?tab=overview", 320, height=568)
    page.locator(".tabs").get_by_role("link", name="Explain an error").click()
    expect(page.get_by_label("Which error did you get?")).to_be_in_viewport()
