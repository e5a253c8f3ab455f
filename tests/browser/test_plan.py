"""Will it fit? The workload's control, and the table and the panel that follow it."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.actions import axe_findings, copied, downloaded, hold, move_to, open_row, release
from tests.browser.test_access import TOO_WIDE
from tests.support.dataset import HOSTILE, model

BIG, SMALL = "sample/Qwen3-32B", "sample/Qwen3-8B"
LONG = f"?model={BIG}&context=32k&batch=8"


def count(page, cores):
    return page.locator(f'#plan [data-cores="{cores}"]')


def control(page, name):
    return page.locator("#workload").get_by_label(name)


def ask(page, name, text):
    control(page, name).fill(text)
    control(page, name).press("Enter")


def expect_plan_for(page, words):
    expect(page.locator('#planned[aria-busy="false"]')).to_contain_text(words)


def test_the_plan_arrives_folded_and_after_the_panel(visit, sample_server):
    page = visit(sample_server)
    held = hold(page, "ui/plan")
    with page.expect_request(re.compile("ui/plan")):
        open_row(page, SMALL)
    expect(page.locator("#detail .verdict.pass")).to_contain_text("one short prompt")
    assert SMALL in copied(page, "run.py")
    release(page, held[0])
    expect(page.locator("#plan [data-cores]")).to_have_count(7)
    expect(count(page, 1)).to_be_hidden()
    page.get_by_text("Will it fit?").click()
    expect(count(page, 1)).to_be_visible()
    expect(count(page, 1)).to_contain_text("✓ Fits")


def test_a_long_context_changes_the_answer_the_commands_and_the_link(visit, sample_server):
    page = visit(sample_server, f"?model={BIG}")
    ask(page, "Context", "32k")
    control(page, "Batch").fill("8")  # a pause is enough
    expect_plan_for(page, "32,768 tokens and a batch of 8")
    expect(control(page, "Batch")).to_be_focused()
    expect(count(page, 4)).to_contain_text(re.compile("✕ Too big.*16.4 GB of weights and 17.2 GB of cache", re.DOTALL))
    expect(page.locator("#plan [aria-current]")).to_contain_text("A trn2.48xlarge holds 8 copies")
    expect(count(page, 16)).to_contain_text("✕ Cannot split")
    expect(page.locator("#detail .answer")).to_contain_text("should fit on 8 of a trn2.48xlarge's 64 cores")
    expect(page.locator("#steps")).to_contain_text("trn2.48xlarge")
    expect(page.locator("#steps")).not_to_contain_text("trn2.3xlarge")
    script = copied(page, "run.py")
    assert "32768" in script + page.locator("#steps").inner_text() and script in copied(page, "all")
    assert downloaded(page, page.locator("#steps a[download]"))[1].decode() == script
    assert "context=32k&batch=8" in copied(page, "link")


def test_what_one_copy_cannot_hold_has_no_steps_but_a_way_back_to_them(visit, sample_server):
    page = visit(sample_server, f"?model={BIG}&context=32k&batch=512")
    expect(page.locator("#detail .headline").first).to_contain_text("47 replicas of 8 cores")
    expect(page.locator('#steps, [data-copy="run.py"]')).to_have_count(0)
    page.get_by_role("link", name="for one short prompt").click()
    expect(page.locator("#steps")).to_contain_text("trn2.3xlarge")
    expect(control(page, "Batch")).to_have_value("")


def test_the_values_outlast_another_model_back_and_a_reload(visit, sample_server):
    page = visit(sample_server, LONG)
    expect(count(page, 8)).to_be_visible()
    open_row(page, SMALL)
    expect(count(page, 1)).to_contain_text("16.4 GB of weights and 38.7 GB of cache")
    ask(page, "Context", "4k")
    expect_plan_for(page, "4,096 tokens")
    page.go_back()
    expect_plan_for(page, "32,768 tokens")
    expect(control(page, "Context")).to_have_value("32k")
    page.reload()
    expect(control(page, "Batch")).to_have_value("8")
    expect(count(page, 1)).to_be_visible()


def test_the_table_follows_the_workload_until_one_click_clears_it(visit, sample_server):
    page = visit(sample_server, "?instance=trn2.3xlarge&status=PASS")
    big, small = (page.locator(f'#table [data-model="{name}"]') for name in (BIG, SMALL))
    expect(big).to_be_visible()
    ask(page, "Context", "32k")
    ask(page, "Batch", "8")
    expect(big).to_have_count(0)
    expect(small.locator(".need.estimated")).to_have_text("4 cores, trn2.3xlarge")
    expect(page.locator("#table .wall_s")).to_have_count(0)
    assert "context=32k&batch=8" in page.get_by_role("link", name="Download CSV").get_attribute("href")
    page.get_by_role("button", name="Clear the workload").click()
    expect(big.locator(".wall_s")).to_be_visible()
    expect(control(page, "Context")).to_have_value("")
    assert page.url.endswith("?instance=trn2.3xlarge&status=PASS")


def test_a_pass_still_leads_to_its_tested_script(visit, gradio, sample_server):
    page = visit(sample_server, "", 390)
    page.get_by_role("button", name="Filters").click()
    ask(page, "Context", "32k")
    ask(page, "Batch", "8")
    page.get_by_role("button", name="Filters").click()
    control(page, "Batch").blur()
    expect(control(page, "Context")).to_be_in_viewport()
    open_row(page, BIG)
    page.get_by_role("link", name="Get the tested script").click()
    expect(page.locator("#steps")).to_contain_text("trn2.3xlarge")
    assert copied(page, "run.py") == sample_server.http.get("/api/v1/run.py", params={"model": BIG}).text


@pytest.mark.parametrize(("name", "text"), [("Context", HOSTILE), ("Batch", "0")])
def test_a_bad_value_keeps_the_panel_and_the_focus(visit, sample_server, name, text):
    page = visit(sample_server, LONG)
    ask(page, name, text)
    error = page.locator("#workload-faults")
    expect(error).to_contain_text(f"The {name.lower()} must be a whole number")
    expect(page.locator("#workload [aria-invalid=true]")).to_be_focused()
    expect_plan_for(page, "1,024 tokens and a batch of 1")
    expect(page.locator("#table td.wall_s").first).to_be_visible()
    page.reload()
    expect(error).to_be_visible()
    expect(control(page, name)).to_have_value(text)
    ask(page, name, "2")
    expect(count(page, 4)).to_be_visible()
    expect(error).to_be_hidden()
    assert page.evaluate("window.hacked") is None


def test_a_late_plan_is_never_shown_and_typing_is_not_disturbed(visit, sample_server):
    page = visit(sample_server, LONG)
    expect_plan_for(page, "32,768 tokens")
    held = hold(page, "ui/plan.*context=2k")
    with page.expect_request(re.compile("ui/plan")):
        ask(page, "Context", "2k")
    expect(page.locator("#planned")).to_have_attribute("aria-busy", "true")
    page.keyboard.press("Home")
    page.keyboard.type("1")
    expect_plan_for(page, "12,288 tokens")
    release(page, held[0])
    page.keyboard.type("0")
    assert "12,288 tokens" in page.locator("#planned").inner_text()
    expect(control(page, "Context")).to_have_value("102k")


def test_another_models_plan_is_not_shown_while_this_ones_is_late_or_lost(visit, sample_server):
    page = visit(sample_server, LONG)
    expect(count(page, 8)).to_be_visible()
    held = hold(page, "ui/plan")
    with page.expect_request(re.compile("ui/plan")):
        open_row(page, SMALL)
    assert page.locator("#plan [data-cores]").count() == 0
    held[0].abort()
    expect(page.locator("#plan")).to_contain_text("could not be fetched")
    page.unroute_all()
    expect(count(page, 1)).to_contain_text("16.4 GB of weights")


def test_a_slow_configuration_holds_up_only_the_plan(visit, site):
    site.hub.models.append(model("someone/slow-config", pipeline_tag=None, kv_heads=8))
    site.hub.fail("stall", "slow-config/resolve")
    try:
        page = visit(site, "?model=someone/slow-config")
        expect(page.locator("#detail .headline")).to_contain_text("Likely to run")
        expect(page.locator("#plan")).to_contain_text("Fetching its config.json")
    finally:
        site.hub.recover()
    expect(count(page, 1)).to_contain_text(re.compile("Not known.*at least 16.0 GB", re.DOTALL), timeout=10_000)
    expect(count(page, 1).locator(".bound")).to_have_count(1)


@pytest.mark.parametrize(("width", "scheme"), [(1440, "dark"), (390, "light")])
def test_no_findings_and_nothing_too_wide(visit, gradio, sample_server, width, scheme):
    page = visit(sample_server, "", width, scheme)
    states = {LONG: "[aria-current]", "?model=sample/Heron-Legal-70B&batch=2": ".bound"}
    for query, sign in states.items():
        move_to(page, f"{query}&limit=3")
        page.wait_for_selector(f"#plan {sign}")
        expect(page.locator('#detail.dimmed, #planned[aria-busy="true"]')).to_have_count(0)
        assert axe_findings(page, "#app") == [], query
        assert not page.evaluate(TOO_WIDE), query
