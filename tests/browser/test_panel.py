"""The panel is short, and its commands are the ones that a visitor should run first."""

import shlex

import pytest
from playwright.sync_api import expect

from tests.browser.actions import copied, move_to
from tests.browser.test_access import TOO_WIDE
from tests.domain.recipes.test_starter import constants_of
from tests.support.dataset import NEW, parquet, row

MEASURE = """(panel) => {
    const command = [...panel.querySelectorAll("pre[data-command]")].find((each) => each.checkVisibility());
    return [panel.innerText.trim().split(/\\s+/).length, command?.getBoundingClientRect().bottom ?? null];
}"""


@pytest.mark.parametrize("workload", ["", "&context=32k&batch=8"])
def test_every_panel_is_short_and_its_first_command_is_in_view(visit, gradio, sample_server, workload):
    page = visit(sample_server, width=1280, height=800)
    models = [each["model_id"] for each in sample_server.http.get("/api/v1/models?view=all&limit=100").json()["rows"]]
    assert len(models) > 30
    for model in models:
        move_to(page, f"?model={model}{workload}")
        expect(page.locator("#detail h2")).to_have_text(model)
        if workload:  # which opens the plan, below the steps
            page.locator("#plan details").evaluate("fold => fold.removeAttribute('open')")
        count, bottom = page.locator("#detail").evaluate(MEASURE)
        assert count <= 250, model
        assert bottom <= 800 if page.locator("#steps").count() else bottom is None, model


def test_a_fit_that_is_not_known_starts_with_a_dry_run_whose_script_can_be_fetched(visit, site):
    page = visit(site, "?model=acme/Lynx-70B&context=32k&batch=8")
    *_, download, run = copied(page, "rehearse").splitlines()
    script = site.http.get(shlex.split(download)[-1])
    assert run == "python3 run.py --dry-run" and constants_of(script.text)["CONTEXT"] == 32768
    assert site.http.get(shlex.split(download)[-1].replace("measure=", "starter=")).status_code == 404


@pytest.mark.parametrize(("model", "file"), [("acme/Eye-VL", "run.py"), ("someone/tune", "starter.py")])
def test_with_no_pass_step_one_is_a_rehearsal(visit, site, model, file):
    page = visit(site, f"?model={model}")
    expect(page.locator(".steps > li h4").first).to_have_text("Try it on your own machine first")
    install, curl, run = map(shlex.split, copied(page, "rehearse").splitlines())
    assert install[:4] == ["pip", "install", "torch", "transformers==5.11.0"] and run == ["python3", file, "--cpu"]
    assert curl[-2] == file and f'MODEL = "{model}"' in site.http.get(curl[-1]).text
    is_starter = file == "run.py"
    assert page.locator('[data-command="sync"]').is_visible() != is_starter
    assert ("hf buckets sync" in copied(page, "all")) != is_starter
    assert page.locator("#detail").inner_text().count("never been run on Trainium") == is_starter


def test_a_pass_needs_no_rehearsal(visit, site):
    page = visit(site, "?model=acme/Lynx-8B")
    expect(page.locator('[data-command="sync"]')).to_be_visible()
    expect(page.locator('[data-copy="rehearse"]')).to_have_count(0)


def test_a_failed_model_offers_the_versions_that_work(visit, site):
    page = visit(site, "?model=acme/Fox-2B")
    working, failing = (site.http.get(f"/api/v1/run.py?model=acme/Fox-2B&sdk={sdk}").text for sdk in ("2.33", "2.34"))
    assert working != failing and copied(page, "run.py") == working and working in copied(page, "all")
    assert site.http.get(page.locator("a.download").get_attribute("href")).text == working
    page.get_by_text("What went wrong").click()
    expect(page.locator('[data-copy="failure"]')).to_contain_text("reproduce the failure")
    assert failing in copied(page, "failure")


def test_where_nothing_works_the_buttons_say_that_they_fail(visit, site):
    page = visit(site, "?model=acme/Slow-1B")
    for kind in ("run.py", "all"):
        expect(page.locator(f'[data-copy="{kind}"]')).to_contain_text("fail")


def test_an_estimate_that_points_to_other_versions_has_their_steps(visit, sample_server):
    page, model = visit(sample_server, "?model=sample/Kestrel-2-12B"), "sample/Kestrel-2-12B"
    (lead,) = sample_server.http.get(f"/api/v1/model?model={model}").json()["leads"]
    _, compiler, _, version = lead["stack"].split("/")
    expect(page.locator("#steps h3")).to_contain_text(f"Transformers {version}")
    assert f"transformers=={version}" in copied(page, "rehearse") and compiler in copied(page, "all")


def test_forty_stacks_fit_on_a_phone(visit, serve, tmp_path):
    stacks = [NEW._replace(compiler=f"2.{20 + n // 5}.0", library_version=f"5.{n}.0") for n in range(40)]
    (tmp_path / "many.parquet").write_bytes(parquet([row("a/b", stack=stack) for stack in stacks]))
    page = visit(serve(data=str(tmp_path / "many.parquet")), "?model=a/b", 390)
    expect(page.locator(".history .cell:visible")).to_have_count(0)
    page.get_by_text("Other versions", exact=True).click()
    expect(page.locator(".history .cell:visible")).to_have_count(40)
    expect(page.locator("#detail")).to_contain_text("8 versions of neuronx-cc (the newest is 2.27)")
    assert not page.evaluate(TOO_WIDE)
