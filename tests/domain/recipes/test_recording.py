"""The starter's `--record`, with the stand-in's package metadata and no torch: every run fails, on a missing import."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.support.scripts import script_of
from tests.support.server import ROOT
from trainium_support.domain.recipes.scripts.fingerprint import files_fingerprint, weights_fingerprint
from trainium_support.service.folders.folder_runs import runs_of
from trainium_support.service.loading.run_files import runs_in


@pytest.fixture
def start(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "torch.py").write_text("raise ImportError('no torch here')")
    (tmp_path / "run.py").write_text(script_of("./model", target="trn3"))

    def run(file, *options, **variables):
        env = {"PYTHONPATH": str(ROOT / "tests/real/standin"), **variables}
        command = [sys.executable, "run.py", "--record", file, *options]
        return subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)

    return run


def test_runs_at_once_each_add_a_line_after_an_unfinished_one(start, tmp_path):
    (tmp_path / "runs.jsonl").write_text('{"model_id": "typed/by-hand"}')
    for run in [start("runs.jsonl") for _ in range(4)]:
        assert "Recorded in runs.jsonl: FAIL on trn3." in run.communicate()[0] and run.returncode == 1
    first, *rows = map(json.loads, (tmp_path / "runs.jsonl").read_text().splitlines())
    assert first == {"model_id": "typed/by-hand"} and len(rows) == 4
    wanted = {"model_id": str(tmp_path / "model"), "result": "FAIL", "error": "ImportError: no torch here"}
    assert rows[0].items() >= (wanted | {"neuronx_cc": "2.29.16866.0", "target": "trn3"}).items()
    assert datetime.fromisoformat(rows[0]["tested_at"]).tzinfo == UTC
    assert (rows[0]["context"], rows[0]["batch"], rows[0]["base"]) == (1024, 1, None)
    assert rows[0]["files_sha256"] == files_fingerprint(tmp_path / "model", rows[0]["weights_sha256"], None)


@pytest.mark.parametrize(
    ("options", "variables"), [(["--cpu"], {}), (["--dry-run"], {}), ([], {"TORCH_NEURONX_COMPILE_ONLY": "1"})]
)
def test_only_a_run_on_a_chip_is_recorded(start, tmp_path, options, variables):
    assert "Nothing was recorded" in start("runs.jsonl", *options, **variables).communicate()[0]
    assert not (tmp_path / "runs.jsonl").exists()


@pytest.mark.parametrize(
    ("name", "held", "cause"),
    [
        ("runs.CSV", None, "JSON Lines"),
        ("runs.txt", b"model_id,result\n", "JSON Lines"),
        ("runs", b"PAR1\x15\x04", "JSON Lines"),
        ("config.json", b'{\n  "a": 1\n}', "JSON Lines"),
        ("absent/runs.jsonl", None, "No such file"),
        ("", None, "Is a directory"),
    ],
)
def test_a_wrong_file_is_refused_before_the_run_and_left_alone(start, tmp_path, name, held, cause):
    file = tmp_path / name
    if held:
        file.write_bytes(held)
    last = start(name).communicate()[0].splitlines()[-1]
    assert last.startswith("FAILED") and cause in last
    assert (file.read_bytes() if file.is_file() else None) == held


@pytest.mark.parametrize(
    "name", ["model.safetensors", "pytorch_model-1.bin", "adapter_model.bin", "2_Dense/model.safetensors"]
)
def test_a_fingerprint_survives_a_copy_and_changes_with_any_byte(tmp_path, name):
    (tmp_path / "a/2_Dense").mkdir(parents=True)
    (tmp_path / "a" / name).write_bytes(bytes(1000))
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")
    (copy / "training_args.bin").write_text("not weights")
    assert weights_fingerprint(copy) == weights_fingerprint(tmp_path / "a")
    (copy / name).write_bytes(bytes(500) + b"\1" + bytes(499))
    assert weights_fingerprint(copy) != weights_fingerprint(tmp_path / "a")


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json", "preprocessor_config.json"])
@pytest.mark.parametrize("changed", ["adapter", "base"])
def test_a_folders_run_stops_counting_when_anything_that_it_ran_changes(tmp_path, name, changed):
    adapter, base = tmp_path / "adapter", tmp_path / "base"
    for folder in (adapter, base):
        folder.mkdir()
        (folder / name).write_text("one")
    row = {"model_id": "/elsewhere", "result": "PASS", "neuronx_cc": "2.29.1", "library_version": "5.24.0"}
    row["files_sha256"] = files_fingerprint(adapter, weights_fingerprint(adapter), base)
    runs = runs_in(json.dumps(row).encode())
    (adapter / "README.md").write_text("no part of a run")
    assert runs_of(adapter, base, runs)[0] == runs and not runs_of(adapter, "other/base", runs)[0]
    (tmp_path / changed / name).write_text("two")
    assert not runs_of(adapter, base, runs)[0]


def test_a_typed_run_of_a_folder_may_have_any_date(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    row = {"model_id": str(tmp_path), "result": "FAIL", "neuronx_cc": "2.29.1", "library_version": "5.24.0"}
    runs = runs_in(json.dumps([row | {"tested_at": date} for date in ("0001-01-01", "9999-12-31")]).encode())
    assert runs_of(tmp_path, None, runs)[0] == runs[1:]
