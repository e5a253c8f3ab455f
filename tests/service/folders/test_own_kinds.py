"""Adapters and encoders, from the command's answer to its script, and a folder's own runs."""

import json
import os
import runpy
import shutil

import pytest

from tests.service.folders.test_local_model import POINTER, WHOLE, tensors, write
from tests.service.folders.test_own_models import sized
from tests.support.dataset import MID, NEW, model, parquet, row
from trainium_support.commands import main as cli
from trainium_support.domain.recipes.scripts.fingerprint import weights_fingerprint

BERT = {"model_type": "bert", "architectures": ["BertModel"]}


@pytest.fixture
def run(hub, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda *words: (cli.main(list(words)), "".join(capsys.readouterr()))


def adapter(folder, base, files=(), **config):
    settings = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "base_model_name_or_path": str(base)} | config
    return write(folder, {"adapter_config.json": settings, "adapter_model.safetensors": tensors(2)} | dict(files))


def checked(run, *words):
    text = run("check", "--json", *words)[1]
    return json.JSONDecoder().raw_decode(text)[0]["models"][0]


def written():
    return runpy.run_path("run.py", run_name="not_main")


@pytest.mark.parametrize(
    ("base", "whole", "cores"),
    [
        ("acme/Lynx-8B", "acme/Lynx-8B", 1),
        ("acme/Lynx-8B-AWQ", "acme/Lynx-8B", 1),
        ("acme/Lynx-70B", "acme/Lynx-70B", 8),
    ],
)
def test_an_adapter_is_answered_for_the_merged_model_and_keeps_its_verdict(run, tmp_path, base, whole, cores):
    adapter(tmp_path / "lora", base)
    found = checked(run, "./lora")
    assert (found["estimate_verdict"], found["estimate_cores"]) == ("out_of_scope", cores) and found["instance"]
    code, text = run("script", "./lora")
    assert code == 0 and "Once merged: likely to run, on" in text and " peft " in text
    assert [written()[name] for name in ("MODEL", "BASE", "CORES")] == [str(tmp_path / "lora"), whole, cores]


def test_an_adapter_on_the_hub_gets_a_starter_too(hub, run):
    hub.models.append(model("x/lora", None, None, base="adapter:someone/tune", library_name="peft"))
    assert run("script", "x/lora")[0] == 0 and (written()["MODEL"], written()["BASE"]) == ("x/lora", "someone/tune")


@pytest.mark.parametrize("spelled", ["base", "./base", "../base", "{}/base"])
def test_an_adapter_follows_its_base_into_a_folder(run, tmp_path, spelled):
    sized(tmp_path / "base", 8)
    adapter(tmp_path / "lora", spelled.format(tmp_path))
    code, text = run("script", "./lora")
    assert (code, written()["BASE"]) == (0, str(tmp_path / "base")) and f"its base to {tmp_path / 'base'}" in text


@pytest.mark.parametrize(
    ("base", "files", "config", "words"),
    [
        ("acme/Fox-2B", {}, {}, "did not pass"),
        ("/no/such/base", {}, {}, "Set base_model_name_or_path"),
        ("./broken", {}, {}, "Git LFS pointer"),
        ("acme/Lynx-8B", {"adapter_model.safetensors": None}, {}, "adapter_model.safetensors is missing"),
        ("acme/Lynx-8B", {"adapter_model.safetensors": tensors(9)[:-1]}, {}, "cut short"),
        ("acme/Lynx-8B", {}, {"num_virtual_tokens": 8}, "cannot be merged"),
        ("acme/Lynx-8B", {}, {"task_type": "SEQ_CLS"}, "text-classification"),
    ],
)
def test_an_adapter_that_would_not_run_gets_no_script_and_is_not_accepted(run, tmp_path, base, files, config, words):
    write(tmp_path / "broken", WHOLE | {"model.safetensors": POINTER})
    adapter(tmp_path / "lora", base, files, **config)
    code, text = run("script", "./lora")
    assert code == 1 and words in text and not (tmp_path / "run.py").exists()
    assert run("check", "./lora", "--accept", "likely")[0] != 0


@pytest.mark.parametrize(
    ("name", "task", "kind", "noun"),
    [
        ("BertModel", None, "AutoModel", "embedding models"),
        ("BertForSequenceClassification", "text-ranking", "AutoModelForSequenceClassification", "rerankers"),
        ("BertForSequenceClassification", None, "AutoModelForSequenceClassification", "text classifiers"),
    ],
)
def test_an_encoder_gets_its_own_starter_and_no_estimate(run, tmp_path, name, task, kind, noun):
    card = {"README.md": task and f"---\npipeline_tag: {task}\n---\n"}
    write(tmp_path / "m", WHOLE | {"config.json": BERT | {"architectures": [name]}} | card)
    code, text = run("script", "./m")
    assert (code, written()["LOADER"]) == (0, kind) and f"no results for {noun} yet." in text
    assert checked(run, "./m")["estimate_verdict"] == "out_of_scope"


@pytest.mark.parametrize("config", [{"architectures": ["BertForMultipleChoice"]}, {"quantization_config": {"bits": 4}}])
def test_other_tasks_and_quantized_encoders_get_none(run, tmp_path, config):
    write(tmp_path / "m", WHOLE | {"config.json": BERT | config})
    assert run("script", "./m")[0] == 1


@pytest.mark.parametrize(("result", "code"), [("PASS", 0), ("FAIL", 1)])
def test_a_sentence_transformers_row_outranks_the_starter(hub, run, tmp_path, result, code):
    stack = NEW._replace(library="sentence-transformers", library_version="6.0.0")
    recorded = row("x/embed", result, stack)
    hub.files["data/embed.parquet"] = parquet([recorded])
    hub.models.append(model("x/embed", "bert", 0.1, pipeline_tag="sentence-similarity"))
    assert run("script", "x/embed")[0] == code
    assert [file.read_text() for file in tmp_path.glob("run.py")] == ([] if code else [recorded["run_py"]])


def own_run(tmp_path, model_id, result="PASS", **columns):
    versions = {"neuronx_cc": NEW.compiler, "library": "transformers", "library_version": NEW.library_version}
    line = {"model_id": model_id, "result": result, "neuron_cores": 1, "tested_at": "2026-12-01"} | versions | columns
    (tmp_path / "runs.jsonl").write_text(json.dumps(line) + "\n")
    return "--runs", "runs.jsonl"


def test_a_folders_run_counts_wherever_it_ran_but_only_while_its_weights_are_unchanged(run, tmp_path):
    write(tmp_path / "m", WHOLE)
    runs = own_run(tmp_path, str(tmp_path / "m"), weights_sha256=weights_fingerprint(tmp_path / "m"))
    shutil.copytree(tmp_path / "m", tmp_path / "copy")
    assert [run("check", name, *runs)[0] for name in ("./m", "./copy")] == [0, 0]
    assert checked(run, "./m", *runs)["own_run"] is True
    weights = tmp_path / "m/model.safetensors"
    before = weights.stat()
    weights.write_bytes(weights.read_bytes()[:-1] + b"\1")
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    code, text = run("check", "./m", *runs)
    assert code == 1 and "does not count, because its weights have changed since" in text


@pytest.mark.parametrize(("saved", "code"), [(1_700_000_000, 0), (1_900_000_000, 1)])
def test_a_typed_run_of_a_folder_goes_by_its_date(run, tmp_path, saved, code):
    write(tmp_path / "m", WHOLE)
    for file in (tmp_path / "m").iterdir():
        os.utime(file, (saved, saved))
    assert run("check", "./m", *own_run(tmp_path, "./m"))[0] == code


def test_a_failed_run_of_ones_own_is_never_accepted_and_can_be_tried_again(run, tmp_path):
    write(tmp_path / "m", WHOLE)
    runs = own_run(tmp_path, "/elsewhere", "FAIL", weights_sha256=weights_fingerprint(tmp_path / "m"))
    assert run("check", "./m", "--accept", "likely", *runs)[0] == 1
    code, text = run("script", "./m", *runs)
    assert (code, written()["MODEL"]) == (1, str(tmp_path / "m")) and "Your own run: failed" in text


def test_a_typed_run_may_call_its_cores_cores(run, tmp_path):
    runs = own_run(tmp_path, "acme/Lynx-13B", neuron_cores=None, cores=2)
    assert checked(run, "acme/Lynx-13B", *runs)["cores"] == 2


def test_a_listed_path_from_another_machine_still_stands_for_the_id_that_it_ends_in(run, tmp_path):
    (tmp_path / "list.csv").write_text("model\n/no/such/models/acme/Lynx-8B\n")
    assert run("check", "--file", "list.csv")[0] == 0


def test_compare_takes_a_listed_folder_with_its_own_runs(run, tmp_path):
    write(tmp_path / "m", WHOLE)
    (tmp_path / "list").write_text("./m\nacme/Lynx-8B\n")
    hashed = {"weights_sha256": weights_fingerprint(tmp_path / "m")}
    own_run(tmp_path, "/m", neuronx_cc=MID.compiler, library_version=MID.library_version, **hashed)
    (tmp_path / "runs.jsonl").rename(tmp_path / "before.jsonl")
    runs = own_run(tmp_path, "/m", "FAIL", **hashed)
    code, text = run("compare", MID.id, NEW.id, "--file", "list", "--runs", "before.jsonl", *runs)
    assert code == 1 and "Of 2 models tested with both sets of versions, 1 broke" in text
