"""The starter's comparison with the CPU, and what it records, on the stand-in backend."""

import json

import pytest

from tests.real.neuron import VERSION, run_on_neuron, script_for_folder
from trainium_support.domain.recipes.scripts.fingerprint import weights_fingerprint


@pytest.mark.parametrize(
    ("faults", "result", "match", "said"),
    [
        ({"wrong_from": 32}, "FAIL", "N token 32 is 'w", "FAILED on 1 Trainium core: The output differs from the CPU"),
        ({"rounding": True}, "PASS", "~ near-tie at token", "The output matches the CPU's but for rounding"),
        ({"host_bytes": 1000}, "PASS", "? the model is too large", "The output was not checked"),
    ],
    ids=["wrong", "near-tie", "too large"],
)
def test_the_output_is_checked_and_recorded(tiny, tmp_path, faults, result, match, said):
    folder, runs = tiny / "llama", tmp_path / "runs.jsonl"
    outcome = run_on_neuron(script_for_folder(folder, 1), "--batch", "2", "--record", runs, **faults)
    row = json.loads(runs.read_text())
    assert (outcome.code, row["result"]) == (int(result == "FAIL"), result)
    assert row["cpu_match"].startswith(match) and any(line.startswith(said) for line in outcome.lines[-2:])
    assert (row["model_id"], row["weights_sha256"]) == (str(folder), weights_fingerprint(folder))
    assert (row["neuronx_cc"], row["library_version"], row["neuron_cores"]) == ("2.29.16866.0", VERSION, 1)
