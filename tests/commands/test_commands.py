"""`explain`, `compare`, and choosing a stack for `check`."""

import io
import json
import sys

import pytest
import yaml

from tests.support.dataset import MID, NEW, OLD
from tests.support.server import ROOT
from trainium_support.commands import main as cli
from trainium_support.commands import shared
from trainium_support.domain import limits

MIDDLE, NEWEST = "neuronx-cc 2.28 and Transformers 5.10.0", "neuronx-cc 2.29 and Transformers 5.11.0"


@pytest.fixture
def run(capsys, monkeypatch):
    def command(line, stdin=b""):
        stdin = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return cli.main(line.split()), *capsys.readouterr()

    return command


def test_explain(hub, run):
    code, out, _ = run("explain", "compiling\n\x1b[2J[NCC_EVRF029] no sort\nRuntimeError: neuronx-cc failed with 70")
    assert code == 0 and out.startswith("Operator not supported:\n  [NCC_EVRF029] no sort\n")
    assert "2 tested models failed this way" in out and "acme/Fox-2B" in out
    assert "error-codes/EOOM001.html" in run("explain -", "EOOM001")[1]


def test_explain_names_the_other_stacks_with_the_error(hub, run):
    out = run("explain", "KeyError: 'x'")[1]
    assert out.count("Other error:") == 1
    assert out.endswith(
        f"No tested model failed this way with {NEWEST}.\n1 tested model failed this way with {MIDDLE}: acme/Elk-3B.\n"
    )


def test_explain_prints_the_routes_json(api, run, tmp_path):
    (tmp_path / "log").write_text("KeyError: 'x'", "utf-16")
    found = json.loads(run(f"explain {tmp_path / 'log'} --json --sdk 2.33")[1])
    assert found == api.post("explain?sdk=2.33", content="KeyError: 'x'").json() and found["models"] == ["acme/Elk-3B"]


@pytest.mark.parametrize("options", ["", "--json", "--data ./absent"])
def test_explain_needs_no_results(run, options):
    code, out, err = run(f"explain {options}", "Killed")
    assert code == 0 and "add swap" in out and "cannot be listed" in err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "utf-32"])
def test_explain_reads_the_end_of_a_log_past_the_limit(run, monkeypatch, encoding):
    monkeypatch.setattr(limits, "LOG_BYTES", 1001)
    code, out, err = run("explain --sample", ("EOOM001\n" + "█ step\n" * 300 + "KeyError: 'é'").encode(encoding))
    assert code == 0 and "KeyError: 'é'" in out and "its end was read" in err


@pytest.mark.parametrize(
    ("line", "stdin", "code", "words"),
    [
        ("explain", "", 2, "empty"),
        ("explain absent.log", "", 2, "Cannot read absent.log"),
        ("explain --compiler 9", "Killed", 2, "no results for compiler"),
        ("compare", "", 1, "acme/Fox-2B  broke"),
        (f"compare {OLD.id} {MID.id}", "", 0, "none broke"),
        ("compare --sdk 2.33", "", 0, "From: neuronx-cc 2.28 and Transformers 5.9.0"),
        ("compare 2.28 --refresh 9 2.34", "", 1, f"From: {MIDDLE}\nTo:   {NEWEST}"),
        ("compare 2.29", "", 2, "the same versions"),
        ("compare 9", "", 2, "no results for compiler"),
        ("compare 2.28 2.29 acme/Fox-2B", "", 2, "at most two"),
        ("compare --file -", "acme/Lynx-8B\nacme/Elk-3B", 0, "none broke and 1 was fixed"),
        ("compare --file -", "https://huggingface.co/ACME/fox-2b\nno/such", 1, "Operator not supported"),
        ("compare --file -", "acme/Dropped-1B", 2, f"not tested with {NEWEST}"),
        ("compare --file -", "someone/tune", 2, "not tested with either set"),
        ("compare --file -", "acme/Lynx-8B\nacme/Fxo-2B", 2, "acme/Fxo-2B was not compared"),
        ("compare --file -", "acme/Lynx-8B\nthe other one", 2, "Line 2"),
        ("compare --file -", "", 2, "No model was found"),
        ("check acme/Fox-2B --sdk 2.33", "", 0, f"newer test results. With {NEWEST}, the model failed."),
        ("check acme/Fox-2B --compiler 2.33", "", 2, "--sdk 2.33"),
        ("check acme/Fox-2B --env -", f"neuronx-cc=={MID.compiler}\ntransformers==5.10.1", 0, "5.10.1  5.10.0"),
        ("check --env -", f"neuronx-cc=={MID.compiler}", 2, "nearest tested versions"),
        ("check acme/Fox-2B --env - --sdk 2.33", "", 2, "both choose the versions"),
        ("check --env - --file -", "", 2, "cannot both read"),
        ("check acme/Fox-2B --env -", "requests==2", 2, "no installed version"),
    ],
)
def test_exit_codes_and_messages(hub, run, line, stdin, code, words):
    found, out, err = run(line, stdin)
    assert found == code and words in out + err


def test_compare_follows_a_renamed_model_and_cannot_tell_while_the_hub_is_away(hub, run):
    hub.renamed["acme/old-fox"] = "acme/Fox-2B"
    assert run("compare --file -", "acme/old-fox")[0] == 1
    hub.fail("drop")
    assert run("compare --file -", "acme/old-fox")[0] == 2


def test_compare_prints_the_routes_json(api, run):
    assert json.loads(run("compare --json")[1]) == api.get("compare").json()
    found = json.loads(run("compare --json --file -", "acme/Elk-3B\nacme/Dropped-1B\nno/such")[1])
    assert (found["broken"], found["unknown"], found["not_compared"]) == ([], ["no/such"], ["acme/Dropped-1B"])
    assert [change["model_id"] for change in found["fixed"]] == ["acme/Elk-3B"]


def test_check_gives_the_match_as_json_and_names_no_newer_sweep_on_the_newest(hub, run):
    listing = f"neuronx-cc=={NEW.compiler}\ntransformers=={NEW.library_version}"
    _, out, err = run("check acme/Lynx-8B --json --env -", listing)
    found = json.loads(out)
    assert (found["environment"]["exact"], found["newer_stack"]) == (True, None) and "newer" not in err


def test_check_stops_waiting_for_a_hub_that_never_finishes(hub, store, run, monkeypatch):
    for name, seconds in {"REFRESH_SECONDS": 0.2, "LOOKUP_SECONDS": 0.5, "_QUIET_SECONDS": 0}.items():
        monkeypatch.setattr(shared, name, seconds)
    hub.fail("drip headers")
    code, out, err = run("check acme/Lynx-8B someone/tune")
    assert code == 1 and "PASS" in out and "did not answer in time" in out
    assert "last good copy" in err and "Waiting for the Hub" in err


def test_an_export_of_the_sample_is_still_called_invented(run, tmp_path):
    run(f"export --sample {tmp_path / 'x.parquet'}")
    assert "invented" in run(f"check --data {tmp_path / 'x.parquet'} sample/Qwen3-8B")[2]


def test_the_documented_ci_job_passes_on_its_pin_and_sees_the_upgrade_break(run, tmp_path, monkeypatch):
    job = yaml.safe_load((ROOT / "docs/command.md").read_text("utf-8").split("```yaml")[1].split("```")[0])
    steps = [step.get("run", "").partition("trainium-support ")[2] for step in job["jobs"]["models"]["steps"]]
    (tmp_path / "models.csv").write_text("model\nsample/Qwen3-8B\nsample/Kestrel-2-9B\n")
    monkeypatch.chdir(tmp_path)
    assert [run(f"{step} --sample")[0] for step in steps if step] == [0, 1]
