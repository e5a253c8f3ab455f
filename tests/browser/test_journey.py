import re
import subprocess
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.browser.actions import copied, downloaded, enter, expect_rows, open_row, rows
from tests.support.dataset import CRLF_SCRIPT, HOSTILE, MID, NEW, OLD_CC, script
from trainium_support.domain.readers.failures import KINDS


def test_search_open_and_copy(visit, gradio, site, tmp_path):
    page = visit(site)
    page.get_by_role("searchbox").press_sequentially("8b lyn")
    expect_rows(page, ["acme/Lynx-8B"])
    expect_rows(page, ["acme/Lynx-8B-AWQ"], "[data-part=outside]")
    open_row(page, "acme/Lynx-8B")
    expect(page.locator("#detail .verdict")).to_contain_text(re.compile(r"Ran on 1 core.*trn2\.3xlarge", re.S))
    recipe = site.http.get("/api/v1/model?model=acme/Lynx-8B").json()["recipe"]
    assert [copied(page, step) for step in ("install", "sync")] == [recipe["install"], recipe["sync"]]
    assert copied(page, "run.py") == script("ACME/lynx-8b")
    assert script("ACME/lynx-8b") in copied(page, "all")
    page.get_by_role("heading", name="Save run.py").click()
    expect(page.locator("#detail .script span").first).to_be_visible()
    expect(page.get_by_role("link", name="Revision")).to_have_attribute("href", re.compile(site.hub.revision))
    subprocess.run(["bash", "-c", copied(page, "curl")], cwd=tmp_path, check=True)
    assert (tmp_path / "run.py").read_text() == script("ACME/lynx-8b")

    page.get_by_role("heading", name="Activate the environment").click()
    page.locator("#steps").get_by_role("link", name="neuronx-cc 2.28").click()
    expect(page.locator("#steps")).to_contain_text("Start the container")
    assert "public.ecr.aws/neuron" in copied(page, "container")


def test_the_journey_on_the_sample(visit, gradio, sample_server):
    page = visit(sample_server)
    expect(page.locator("[data-part=banner]")).to_contain_text("every model and result here is invented")
    enter(page, "qwen3 8b")
    assert 'MODEL_ID = "sample/Qwen3-8B"' in copied(page, "run.py")
    enter(page, "Qwen/Qwen3-8B")
    expect(page.locator("#detail")).to_contain_text("test results are not loaded")


def test_copy_and_download_are_byte_exact(visit, site):
    page = visit(site, "?model=acme/Elk-3B")
    assert copied(page, "run.py") == CRLF_SCRIPT
    assert downloaded(page, page.locator("#detail a[download]")) == ("run.py", CRLF_SCRIPT.encode())


def test_sort_then_open_the_top_row_and_go_back(visit, gradio, site):
    page = visit(site)
    page.get_by_role("button", name="Test time").click()
    expect(rows(page).first).to_have_attribute("data-model", "acme/Elk-3B")
    expect(page.get_by_role("button", name="Test time")).to_be_focused()
    rows(page).first.click()
    expect(page.locator("#detail h2")).to_have_text("acme/Elk-3B")
    page.go_back()
    expect(page.locator("#detail")).to_be_hidden()
    page.go_back()
    expect(rows(page).first).to_have_attribute("data-model", "acme/Lynx-8B")


def test_views_filters_paging_and_csv(visit, site):
    page = visit(site)
    expect(page.locator('tr[data-model="acme/Fox-2B"]')).to_contain_text("Operator not supported")
    page.locator("[data-key=status-FAIL]").click()
    expect(rows(page)).to_have_count(3)
    page.locator("[data-key=status-FAIL]").click()
    page.get_by_role("button", name="Downloads").click()
    bar = ["✓ 4 pass", "✕ 2 fail", "! 1 timeout", "≈ 2 likely", "○ 62 others"]
    expect(page.locator(".summary button")).to_have_text(bar)
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#count")).to_have_text("51–71 of 71 models")
    name, content = downloaded(page, page.get_by_role("link", name="Download CSV"))
    assert name == f"models-trn2-{NEW.compiler}-transformers-5.11.0.csv" and content.count(b"\n") == 72
    page.get_by_role("button", name="Filters").click()
    page.get_by_role("button", name="Excluded", exact=True).click()
    expect_rows(page, ["acme/Lynx-8B-AWQ"])
    expect(rows(page).locator(".rank")).to_have_text("8")
    page.get_by_role("button", name="Selected").click()
    expect(page.locator(".chips")).to_contain_text("Excluded")
    expect(rows(page)).to_have_count(0)


def test_a_model_with_no_row_shows_its_latest_result_elsewhere(visit, site):
    expect(rows(visit(site, "?view=all&compiler=2.28&q=owl"))).to_contain_text(
        "did not pass with neuronx-cc 2.29 and Transformers 5.11.0"
    )


def test_a_copied_link_pins_the_stack_and_restores_the_view(visit, site):
    page = visit(site, "?compiler=2.28&view=all")
    page.get_by_role("searchbox").fill("lynx & 8b")
    open_row(page, "acme/Lynx-8B")
    link = copied(page, "link")
    assert f"compiler={quote(OLD_CC)}" in link and "library_version=5.10.0" in link
    for form in (link, link.replace("%2B", "+")):
        other = visit(site, form.removeprefix(f"{site.url}/"))
        expect(other.get_by_role("searchbox")).to_have_value("lynx & 8b")
        expect(other.locator("#detail .record")).to_contain_text(OLD_CC)


def test_a_link_to_a_removed_version_names_it(visit, site):
    page = visit(site, "?compiler=2.1")
    expect(page.locator("[data-part=message]")).to_contain_text("no results for compiler “2.1”")
    page.get_by_role("link", name="Show the newest results").click()
    expect(rows(page)).to_have_count(10)


def answer_in_reverse(page, act):
    """Holds the page's replies while `act` runs, then delivers the last one first."""
    held = []
    page.route("**/ui/page*", lambda route: held.append(route))
    act()
    page.wait_for_timeout(100)
    assert len(held) > 1
    for route in held[::-1]:
        route.fulfill(response=route.fetch())
        page.wait_for_timeout(30)


def test_the_table_matches_the_final_text_with_slow_replies(visit, site):
    page = visit(site)

    def type_fast():
        page.get_by_role("searchbox").press_sequentially("lynx")
        for _ in "lynx":
            page.keyboard.press("Backspace")
        page.keyboard.insert_text("fox")

    answer_in_reverse(page, type_fast)
    expect_rows(page, ["acme/Fox-2B"])


def test_the_table_matches_the_pickers_after_quick_switches(visit, site):
    page = visit(site, "?compiler=2.28")
    compiler, versions = page.get_by_label("neuronx-cc"), page.locator("[name=library_version] option")
    expect(versions).to_have_text(["5.10.0", "5.9.0"])
    answer_in_reverse(page, lambda: [compiler.select_option(value) for value in (NEW.compiler, OLD_CC)])
    expect(compiler).to_have_value(OLD_CC)
    expect(versions).to_have_text(["5.10.0", "5.9.0"])
    expect(rows(page)).to_have_count(5)


@pytest.mark.parametrize("query", ["view=all", "tab=compare", "tab=overview", "compiler={}", "tab={}"])
def test_hostile_text_stays_text(visit, gradio, site, query):
    text = quote(HOSTILE)
    page = visit(site, f"?q={text}&model={text}&{query.format(text)}")
    if query != "tab=overview":
        expect(page.locator("#app")).to_contain_text("onerror=window.hacked=1> ${7*7} {{7*7}}")
    assert page.locator("img[src=x]").count() == 0 and page.evaluate("window.hacked") is None


def test_a_pasted_fine_tune_gets_an_estimate_and_an_adapted_script(visit, site):
    page = visit(site)
    page.get_by_role("searchbox").fill("https://huggingface.co/someone/tune-of-tune")
    expect_rows(page, ["someone/tune-of-tune"], "#exact")
    open_row(page, "someone/tune-of-tune")
    expect(page.locator("#detail .verdict.guess")).to_contain_text("Estimate, not a test result")
    assert "ADAPTED AND UNTESTED" in copied(page, "run.py")
    page.get_by_role("heading", name="Why we think so").click()
    page.locator("#detail").get_by_role("link", name="How estimates work").click()
    expect(page.locator("[data-part=estimates]")).to_contain_text("right for 2 of 2 models")


def test_hub_matches_come_below_and_a_missing_model_is_not_replaced_by_a_look_alike(visit, site):
    page = visit(site, "?q=narro")
    expect_rows(page, ["someone/narrow"], "#hub")
    enter(page, "acme/Lynx-0B")
    expect(page.locator("#detail")).to_contain_text("in a folder, run trainium-support check")


def test_history_leads_to_a_run_and_to_the_script_diff(visit, site):
    page = visit(site, "?model=acme/Fox-2B")
    detail = page.locator("#detail")
    page.get_by_role("heading", name="Other versions").click()
    expect(detail).to_contain_text("It passes with neuronx-cc 2.28. It fails with neuronx-cc 2.29.")
    expect(detail).to_contain_text("failed the same way with these versions: acme/Owl-MoE")
    assert "\x1b" not in detail.text_content()
    detail.locator(f'[data-key="run-{MID.id}"]').click()
    expect(detail).to_contain_text("Ran on 1 core")
    page.go_back()
    detail.get_by_role("link", name="what changed in its script").click()
    expect(detail.locator(".diff .plus")).to_contain_text("transformers==5.11.0")
    expect_rows(page, ["acme/Fox-2B"], "#broken")
    page.get_by_role("button", name="Swap").click()
    expect_rows(page, ["acme/Elk-3B"], "#broken")


def test_an_error_is_explained_and_the_overview_leads_to_rows(visit, site):
    page = visit(site)
    page.get_by_role("link", name="Explain an error").click()
    page.get_by_label("Which error did you get?").fill("\x1b[1mblah\n[NCC_EVRF029] sort")
    page.get_by_role("button", name="Explain it").click()
    expect(page.locator("#explained")).to_contain_text("acme/Owl-MoE, acme/Fox-2B")
    page.get_by_label("neuronx-cc").select_option(OLD_CC)
    expect(page.locator("#explained")).to_contain_text("No tested model had this")
    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name=KINDS["model_loading"].label).click()
    expect_rows(page, ["acme/Elk-3B"])
    page.go_back()
    page.get_by_role("link", name="llama", exact=True).click()
    expect_rows(page, ["acme/Lynx-8B", "acme/Lynx-70B"])


def test_check_a_list(visit, gradio, site):
    page = visit(site, "?tab=check")
    report = page.locator("#checked")
    page.get_by_label("Which of your models").fill("- acme/Fox-2B\n- acme/Lynx-70B\nnot a model\nsomeone/tune, no/such")
    page.get_by_role("button", name="Check the list").click()
    expect_rows(page, ["acme/Fox-2B", "acme/Lynx-70B", "someone/tune", "no/such"], "#checked")
    for words in ("1 of 4 models", "trn2.48xlarge", "Line 3", "no public model no/such"):
        expect(report).to_contain_text(words)
    assert downloaded(page, report.get_by_role("button", name="Download CSV"))[1].count(b"\n") == 6
    report.get_by_role("button", name="Use those versions").click()
    expect(report).to_contain_text("2 of 4 models")

    for content, words in [
        ("x;Model\n1;acme/Lynx-8B".encode("utf-16"), "The model passed"),
        (b" " * 1_000_001, "1 MB"),
    ]:
        page.locator("#file").set_input_files({"name": "list.csv", "mimeType": "text/csv", "buffer": content})
        expect(report).to_contain_text(words)


def test_a_list_shows_the_workload_of_each_row(visit, site):
    page = visit(site, "?tab=check")
    page.get_by_label("Which of your models").fill("model,context,replicas\nacme/Lynx-8B,32k,2\nacme/Lynx-8B,512,")
    page.get_by_role("button", name="Check the list").click()
    expect(page.locator("#checked tr.asked")).to_contain_text(["32,768 tokens", "512 tokens"])
    expect(page.locator("#checked")).to_contain_text("The model passed")
    assert b",32768,1,2" in downloaded(page, page.get_by_role("button", name="Download CSV"))[1]


def test_a_checked_list_follows_the_workload(visit, sample_server):
    page = visit(sample_server, "?tab=check")
    page.get_by_label("Which of your models").fill("sample/Qwen3-32B")
    page.get_by_role("button", name="Check the list").click()
    expect(page.locator("#checked")).to_contain_text("trn2.3xlarge")
    page.get_by_label("Context").fill("32k")
    page.get_by_label("Batch").fill("8")
    expect(page.locator("#fleet")).to_contain_text("trn2.48xlarge")


def test_a_long_check_shows_progress(visit, site):
    page = visit(site, "?tab=check")
    site.hub.fail("stall", "no/slow")
    page.get_by_label("Which of your models").fill("acme/Fox-2B\nno/slow")
    page.get_by_role("button", name="Check the list").click()
    expect(page.locator("#checked")).to_contain_text("Checked 1 of 2")
    site.hub.recover()
    expect(page.locator("#checked")).to_contain_text("0 of 2 models")


def test_the_badges_markdown_points_at_a_badge(visit, site):
    page = visit(site, "?model=acme/Lynx-8B")
    page.get_by_text("Model card badge").click()
    image = re.match(r"\[!\[Trainium\]\((.+?)\)\]", copied(page, "badge"))[1]
    assert "pass · neuronx-cc 2.29" in site.http.get(image).text
