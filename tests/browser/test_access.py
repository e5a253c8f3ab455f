"""Keyboards, phones, dark mode and axe-core."""

import pytest
from playwright.sync_api import expect

from tests.browser.actions import axe_findings, copied, move_to, open_row, rows

pytestmark = pytest.mark.usefixtures("gradio")
STATES = {
    "?view=trending&gated=false": ".chips",
    "?model=sample/Heron-3.1-8B-Instruct&compiler=2.28": "#detail:has(.verdict.pass) .callout",
    "?model=sample/Kestrel-2-9B&q=kestrl": "#detail .verdict.fail",
    "?model=sample/finch-medium": "#detail .verdict.odd",
    "?model=sample/Heron-Legal-70B": "#detail .verdict.likely",
    "?model=sample/absent": "#detail [role=alert]",
    "?tab=compare&model=sample/Wren-4-mini": "#detail .diff",
    "?tab=overview": ".chart",
    "?tab=check": "#list",
    "?tab=explain": "#error",
    "?q=gguf&gated=false": ".empty .button",
    "?compiler=1": "[data-part=message] .card",
}
TOO_WIDE = "[document.documentElement, document.getElementById('detail')].some(e => e.scrollWidth > e.clientWidth)"
UNFOLD = "for (const each of document.querySelectorAll('#app details')) each.open = true"


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (390, "dark")])
def test_no_findings_and_nothing_too_wide(visit, sample_server, width, scheme):
    page, found = visit(sample_server, "", width, scheme), []
    assert page.evaluate("document.body.classList.contains('dark')") == (scheme == "dark")
    for folded in ("Filters", "Key", "Versions", "Which are mine?"):
        for button in page.get_by_role("button", name=folded).all():
            button.click()
    for query, sign in STATES.items():
        move_to(page, query if "view" in query else f"{query}&limit=3")  # axe-core is slow over many rows
        page.wait_for_selector(sign)
        expect(page.locator("#app.behind, #detail.dimmed, .script:not(:has(span))")).to_have_count(0)
        page.evaluate(UNFOLD)
        found += [(query, *each) for each in axe_findings(page)]
        assert not page.evaluate(TOO_WIDE), query
    assert found == []


def test_on_a_laptop_the_commands_need_no_scrolling_and_a_row_is_at_most_three_lines(visit, sample_server):
    page = visit(sample_server, "?view=trending", 1366, height=768)
    assert max(each.bounding_box()["height"] for each in rows(page).all()[:20]) < 60
    assert rows(page).locator(".chip").count() == rows(page).count()
    # A pass, a gated failure, a gated estimate and a starter.
    for name in ("Qwen3-8B", "Kestrel-2-9B", "Heron-Legal-70B", "Kestrel-2-12B"):
        move_to(page, f"?model=sample/{name}")
        expect(page.locator("#detail h2")).to_have_text(f"sample/{name}")
        is_starter = page.locator("#steps.starter").count()  # whose cache sync is an option, in a fold
        expect(page.locator('#detail [data-copy="sync"]')).to_have_count(1)
        for kind in ("container", "install", "run.py", "all", "link"):
            expect(page.locator(f'#detail [data-copy="{kind}"]:visible')).to_have_count(1)
        for kind in ("run.py", "all") if is_starter else ("run.py", "sync", "all"):
            expect(page.locator(f'#detail [data-copy="{kind}"]')).to_be_in_viewport(ratio=1)


def test_on_a_phone_the_rows_start_early_and_the_controls_are_easy_to_press(visit, sample_server):
    page = visit(sample_server, "?view=trending", 390)
    assert rows(page).first.bounding_box()["y"] <= 355  # below the line that names the task
    assert len({tab.bounding_box()["y"] for tab in page.locator(".tabs a").all()}) == 1
    page.get_by_role("button", name="Versions").click()
    controls = page.locator("#app :is(button, select, input, .tabs a):visible").all()
    assert min(control.bounding_box()["height"] for control in controls) >= 40
    page.get_by_label("neuronx-cc").select_option(label="2.28 · SDK 2.33")
    expect(page.get_by_role("button", name="Versions")).to_contain_text("2.28 · 5.22.2")
    assert "compiler=2.28" in copied(page, "link", ".toolbar")


def test_by_keyboard_alone(visit, site):
    page = visit(site)
    page.keyboard.press("/")
    page.keyboard.type("lynx")
    expect(page.get_by_role("searchbox")).to_have_value("lynx")
    expect(rows(page)).to_have_count(2)
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#detail")).to_be_focused()
    expect(page.get_by_role("link", name="Its licence")).to_have_attribute(
        "href", "https://huggingface.co/acme/Lynx-70B"
    )
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#detail [data-copy=link]")).to_have_text("✓ Copied")
    page.keyboard.press("Escape")
    expect(rows(page).nth(1).locator("a")).to_be_focused()


def test_on_a_phone_the_panel_takes_the_screen(visit, site):
    page = visit(site, width=390)
    open_row(page, "acme/Ear")
    expect(page.locator("#table")).to_be_hidden()
    expect(page.locator("#detail h2")).to_be_in_viewport()
    page.get_by_role("button", name="Close the details").click()
    expect(page.locator('tr[data-model="acme/Ear"]')).to_be_in_viewport()
