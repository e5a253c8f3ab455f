"""The API, the command and the page on real Hub records, served from loopback. The sweep beside them is invented."""

import json
import shlex
import subprocess
import sys
from typing import NamedTuple

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.actions import TAKEN_IN, copied, open_row
from tests.real.downloads import Downloads, python
from tests.real.neuron import run_on_neuron
from tests.support import chromium, dataset
from tests.support.fake_hub import FakeHub
from tests.support.scripts import script_of
from tests.support.server import ROOT, Server, environment, until
from trainium_support.domain.dataset import kinds
from trainium_support.domain.dataset.facts import facts_from_json, kv_heads_from_config
from trainium_support.domain.recipes import starter


class Truth(NamedTuple):
    license: str | None
    heads: int | None
    verdict: str = "out_of_scope"
    chat: bool = False


CHAT, PICTURES = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"
GPT2, BERT, ONNX_ONLY = "openai-community/gpt2", "google-bert/bert-base-uncased", "Xenova/all-MiniLM-L6-v2"
PLAIN, TIMM = "distilbert/distilgpt2", "timm/resnet18.a1_in1k"
MODELS = {
    CHAT: Truth("apache-2.0", 3, "likely", chat=True),  # the Hub tags it quantized, for its ONNX copy
    PICTURES: Truth("apache-2.0", 3, "unknown", chat=True),
    GPT2: Truth("mit", 12, "unknown"),
    PLAIN: Truth("apache-2.0", 12, "unknown"),
    "google/flan-t5-small": Truth("apache-2.0", 6),  # it has no task on the Hub
    "google-t5/t5-small": Truth("apache-2.0", 8),
    "facebook/bart-large-cnn": Truth("mit", 16),
    BERT: Truth("apache-2.0", 12),
    "distilbert/distilbert-base-uncased": Truth("apache-2.0", 12),
    "FacebookAI/roberta-base": Truth("mit", 12),
    "dslim/bert-base-NER": Truth("mit", 12),
    "sentence-transformers/all-MiniLM-L6-v2": Truth("apache-2.0", 12),
    "sentence-transformers/all-MiniLM-L12-v2": Truth("apache-2.0", 12),
    "intfloat/e5-small-v2": Truth("mit", 12),
    "cross-encoder/ms-marco-MiniLM-L6-v2": Truth("apache-2.0", 12),
    "openai/whisper-tiny": Truth("apache-2.0", 6),
    "facebook/wav2vec2-base-960h": Truth("apache-2.0", 12),
    "google/vit-base-patch16-224": Truth("apache-2.0", 12),
    TIMM: Truth("apache-2.0", None),
    ONNX_ONLY: Truth("apache-2.0", 12),
}
STACK = dataset.NEW._replace(library_version="5.24.0")
SWEPT = "acme/Lynx-1B"  # a llama


class RealRecordsHub(FakeHub):
    def __init__(self, downloaded):
        # FakeHub's listing reads both of these, and a real record can lack them.
        records = [{"pipeline_tag": None, "downloads": 0} | model["record"] for model in downloaded.values()]
        sweep = {"data/sweep.parquet": dataset.parquet([dataset.row(SWEPT, stack=STACK)])}
        self.configs = {name: model["config"] for name, model in downloaded.items()}
        super().__init__(sweep, [dataset.model(SWEPT, billions=1), *records])
        self.renamed = {"gpt2": GPT2}

    def _route(self, path, pairs):
        name = path[1:].partition("/resolve/")[0]
        if path.endswith("/config.json") and name in self.configs:
            return 200, self.configs[name]
        return super()._route(path, pairs)


@pytest.fixture(scope="module")
def real():
    return Downloads(MODELS)


@pytest.fixture(scope="module")
def real_hub(real):
    hub = RealRecordsHub(real.had)
    yield hub
    hub.close()


@pytest.fixture(scope="module")
def site(real_hub, tmp_path_factory):
    with Server(environment(tmp_path_factory.mktemp("site"), real_hub)) as server:
        yield server.settled()


@pytest.fixture(scope="module")
def checked(real, real_hub, tmp_path_factory):
    """What the command says of them all."""
    env = environment(tmp_path_factory.mktemp("command"), real_hub)
    command = [sys.executable, "-m", "cli", "check", "--json", *real.had]
    done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr  # an estimate is never a pass
    return {model["model_id"]: model for model in json.loads(done.stdout)["models"]}


@pytest.fixture(scope="module")
def page(site):
    with sync_playwright() as playwright:
        browser = chromium.launch(playwright)
        page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(site.url)
        page.wait_for_selector("tr[data-model]")
        yield page
        browser.close()
        assert faults == []


def answer_for(site, name):
    def settled():
        answer = site.http.get("/api/v1/model", params={"model": name}).raise_for_status().json()
        return None if answer["estimate"]["pending"] else answer

    return until(settled)


def checks_in(answer):
    return {check["name"]: check for check in answer["estimate"]["checks"]}


@pytest.mark.parametrize("name", MODELS)
def test_the_facts(real, name):
    assert kv_heads_from_config(real[name]["config"]) == MODELS[name].heads
    assert name == ONNX_ONLY or facts_from_json(real[name]["record"], 0).quantization is None


@pytest.mark.parametrize("name", MODELS)
def test_the_api_and_the_command(real, site, checked, name):
    record, truth = real[name]["record"], MODELS[name]
    answer = answer_for(site, name)
    for row in (answer, checked[name]):
        assert (row["result"], row["estimate_verdict"]) == ("UNTESTED", truth.verdict)
        assert (row["license"], row["chat"]) == (truth.license, truth.chat)
        assert row["parameters"] == (sum(record["safetensors"]["parameters"].values()) if name != ONNX_ONLY else None)
    checks = checks_in(answer)
    assert list(checks) == ["format", "library", "size", "sharding", "relatives"]
    assert checks["format"]["state"] == ("no" if name == ONNX_ONLY else "yes")
    if truth.verdict == "out_of_scope":
        assert checks["library"]["state"] == "no"
        assert ("timm" if name == TIMM else "do not cover its task") in checks["library"]["text"].lower()
        has_script = name not in (ONNX_ONLY, TIMM)
        assert (answer["estimate"]["adapted_recipe"] or {}).get("script") == ("starter" if has_script else None)
        assert not has_script or answer["instance"] == checked[name]["instance"] == "trn2.3xlarge"
    else:
        assert [checks[check]["state"] for check in ("library", "size", "sharding")] == ["yes"] * 3
        assert (answer["estimate"]["cores"], answer["estimate"]["instance"]) == (1, "trn2.3xlarge")


@pytest.mark.parametrize(
    ("name", "kind", "sharding"),
    [
        (GPT2, kinds.TEXT, "none"),
        (BERT, kinds.FILL_MASK, "unknown"),
        (CHAT, kinds.TEXT, "tensor"),
        (PICTURES, kinds.IMAGE_AND_TEXT, "unknown"),
    ],
)
def test_the_starter_suits_the_model(real, site, name, kind, sharding):
    reply = site.http.get("/api/v1/run.py", params={"model": real[name]["record"]["id"], "starter": "true"})
    assert reply.text == script_of(name, kind, sharding=sharding)


def test_there_is_no_starter_for_another_library(real, site):
    reply = site.http.get("/api/v1/run.py", params={"model": real[TIMM]["record"]["id"], "starter": "true"})
    assert reply.status_code == 404
    assert "timm" in reply.text


def open_panel(page, typed, name):
    page.locator("input[type=search]").fill(typed)
    page.keyboard.press("Enter")
    expect(page.locator("#detail h2")).to_have_text(name, timeout=30_000)
    return page.locator("#detail")


@pytest.mark.parametrize("name", MODELS)
def test_the_panel_shows_the_checks(real, site, page, name):
    panel = open_panel(page, f"https://huggingface.co/{real[name]['record']['id']}", name)
    for check in checks_in(answer_for(site, name)).values():
        expect(panel).to_contain_text(check["text"], timeout=30_000)


def test_a_renamed_model_opens_by_its_old_name(real, page):
    expect(open_panel(page, "gpt2", real[GPT2]["record"]["id"])).to_contain_text(starter.LABEL)
    assert copied(page, "run.py") == script_of(GPT2)


def test_find_a_model_by_part_of_its_name_copy_its_steps_and_run_it(real, real_hub, site, page, tmp_path):
    name = real[PLAIN]["record"]["id"]
    page.goto(site.url)
    page.wait_for_selector(TAKEN_IN)
    page.get_by_role("searchbox").press_sequentially("distilgp")
    open_row(page, name)
    expect(page.locator("#detail")).to_contain_text(starter.LABEL, timeout=30_000)
    page.get_by_text("Sync the cache").click()
    script, sync = copied(page, "run.py"), copied(page, "sync")

    # The real bucket is out of a test's reach, so the command must name the folder that this Hub lists.
    bucket = "hf://buckets/aws-neuron/torch-neuronx-neff-cache"
    assert shlex.split(sync) == ["hf", "buckets", "sync", f"{bucket}/{real_hub.folders[-1]}", "/tmp/neff_cache"]

    _install, download, (_python, *arguments) = map(shlex.split, copied(page, "rehearse").splitlines())
    subprocess.run(download, cwd=tmp_path, check=True)
    assert (tmp_path / "run.py").read_text("utf-8") == script
    rehearsal = python(*arguments, "--new-tokens", "8", cwd=tmp_path, online=True)
    assert rehearsal.returncode == 0, rehearsal.stdout + rehearsal.stderr
    start, _, text = rehearsal.stdout.splitlines()[-1].partition(": generated ")
    assert start == "OK on 1 CPU core" and len(text.split()) > 5
    outcome = run_on_neuron(script, "--new-tokens", "8", warm=True)
    assert (outcome.code, outcome.lines[-1]) == (0, f"OK on 1 Trainium core: generated {text}")
