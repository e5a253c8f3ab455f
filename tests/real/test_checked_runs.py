"""The starter's comparison with the CPU, and what it measures and records, on the stand-in backend."""

import json
import subprocess
import sys

import pytest

from tests.real.downloads import Downloads
from tests.real.neuron import VERSION, run_on_neuron, script_for_folder
from tests.real.test_starter import CHAT
from tests.support.server import ROOT
from trainium_support.domain.dataset.results import doubt_about
from trainium_support.domain.recipes.scripts.fingerprint import weights_fingerprint
from trainium_support.service.loading.run_files import runs_in

DIFFERS = "FAILED on 2 Trainium cores: The output differs from the CPU"


@pytest.mark.parametrize(
    ("cores", "faults", "result", "match", "said", "doubt"),
    [
        (2, {"wrong_from": 64}, "FAIL", "N token 32 is 'w", DIFFERS, None),  # the last call, after the warm-up's 32
        (1, {"rounding": True}, "PASS", "~ near-tie at token", "The output matches the CPU's but for rounding", None),
        (1, {"host_bytes": 1000}, "PASS", "? the model is too", "The output was not checked", "output not checked"),
    ],
    ids=["wrong", "near-tie", "too large"],
)
def test_the_output_is_checked_and_recorded(tiny, tmp_path, cores, faults, result, match, said, doubt):
    folder, runs = tiny / "llama", tmp_path / "runs.jsonl"
    options = ["--prompt", "w1 w2 w3", "--batch", "2", "--record", runs]
    outcome = run_on_neuron(script_for_folder(folder, cores), *options, warm=True, chip="trn3", **faults)
    row = json.loads(runs.read_text())
    assert (outcome.code, row["result"], row["target"]) == (int(result == "FAIL"), result, "trn3")
    assert row["cpu_match"].startswith(match) and any(line.startswith(said) for line in outcome.lines[-2:])
    assert doubt_about(runs_in(runs.read_bytes())[0]) == doubt
    assert (row["model_id"], row["weights_sha256"]) == (str(folder), weights_fingerprint(folder))
    assert (row["neuronx_cc"], row["library_version"], row["neuron_cores"]) == ("2.29.16866.0", VERSION, cores)
    assert (row["input_tokens"], row["output_tokens"], row["batch"]) == (6, 64, 2)


def test_a_real_chat_model_goes_from_its_script_to_a_run_that_counts(tmp_path):
    folder, runs = Downloads([CHAT], with_weights=True)[CHAT]["folder"], tmp_path / "runs.jsonl"

    def command(name, *options):
        words = [sys.executable, ROOT / "cli.py", name, "--sample", folder, *options]
        return subprocess.run(words, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True).stdout

    command("script")
    outcome = run_on_neuron((tmp_path / "run.py").read_text(), "--record", runs, warm=True)
    assert outcome.lines[-1] == "OK on 1 Trainium core: generated 'The capital of France is Paris.'"
    row = json.loads(runs.read_text())
    wanted = {"cpu_match": "Y", "output_tokens": 8, "graphs": 2, "compile_s": 3.0, "hbm_peak_gb": 2.5}
    assert row.items() >= wanted.items()
    assert 0 < row["first_token_s"] < row["output_tokens"] / row["tokens_per_s"]
    assert len(outcome.seen("synchronize")) >= 3
    assert f'"tokens_per_s": {row["tokens_per_s"]}' in command("check", "--runs", runs, "--json")
