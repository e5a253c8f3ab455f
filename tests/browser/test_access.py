"""Keyboards, phones, dark mode and axe-core."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.actions import open_row, rows
from tests.support.dataset import NEW, parquet, row
from tests.support.server import Server, environment

STATES = {
    "?view=trending": "#table tr[data-model]",
    "?model=sample/Heron-3.1-8B-Instruct&compiler=2.28": "#detail .script span",
    "?model=sample/Kestrel-2-9B&q=kestrl": "#detail .script span",
    "?model=sample/Heron-Legal-70B": "#detail .script span",
    "?tab=compare&model=sample/Wren-4-mini": "#detail .diff",
    "?tab=overview": ".chart",
    "?tab=check": "#list",
    "?tab=estimates": ".data",
}
TOO_WIDE = "[document.documentElement, document.getElementById('detail')].some(e => e.scrollWidth > e.clientWidth)"


@pytest.mark.parametrize(("width", "scheme"), [(1440, "light"), (390, "dark")])
@pytest.mark.parametrize("query", STATES)
def test_no_serious_findings_and_nothing_too_wide(visit, sample_server, query, width, scheme):
    page = visit(sample_server, query, width, scheme)
    page.wait_for_selector(STATES[query])
    assert page.evaluate("document.body.classList.contains('dark')") == (scheme == "dark")
    violations = Axe().run(page).response["violations"]
    serious = [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")]
    assert serious == [] and not page.evaluate(TOO_WIDE)


def test_by_keyboard_alone(visit, site):
    page = visit(site)
    page.keyboard.press("/")
    page.keyboard.type("lynx")
    expect(page.get_by_role("searchbox")).to_have_value("lynx")
    expect(rows(page)).to_have_count(2)
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#detail")).to_be_focused()
    expect(page.get_by_role("link", name="Accept its licence")).to_have_attribute(
        "href", "https://huggingface.co/acme/Lynx-70B"
    )
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("[data-copy=link]")).to_have_text("✓ Copied")
    page.keyboard.press("Escape")
    expect(rows(page).nth(1).locator("a")).to_be_focused()


def test_on_a_phone_the_panel_takes_the_screen(visit, site):
    page = visit(site, width=390)
    open_row(page, "acme/Ear")
    expect(page.locator("#table")).to_be_hidden()
    expect(page.locator("#detail h2")).to_be_in_viewport()
    page.get_by_role("button", name="Close the details").click()
    expect(page.locator('tr[data-model="acme/Ear"]')).to_be_in_viewport()


def test_forty_stacks_fit_on_a_phone(visit, home, tmp_path):
    stacks = [NEW._replace(compiler=f"2.{20 + n // 5}.0", library_version=f"5.{n}.0") for n in range(40)]
    (tmp_path / "many.parquet").write_bytes(parquet([row("a/b", stack=stack) for stack in stacks]))
    with Server(environment(home), "--data", tmp_path / "many.parquet") as server:
        page = visit(server.settled(), "?model=a/b", 390)
        expect(page.locator(".history .cell")).to_have_count(40)
        expect(page.locator("#detail")).to_contain_text("Passes on 8 tested compilers, the newest 2.27.")
        assert not page.evaluate(TOO_WIDE)
