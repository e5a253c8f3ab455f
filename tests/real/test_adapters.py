"""LoRA adapters made with peft, from the `script` command to a run."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.real.downloads import HERE, Downloads, output_of, python
from tests.real.neuron import run_on_neuron
from tests.real.test_starter import PLAIN, contents
from tests.support.scripts import script_of
from tests.support.server import ROOT
from trainium_support.domain.recipes.scripts.fingerprint import weights_fingerprint


def train(base, adapter, *new_word):
    said = json.loads(output_of(HERE / "make_adapters.py", base, adapter, *new_word).splitlines()[-1])
    assert said["adapted"] != said["base"]
    return said["adapted"]


def test_a_real_model_says_what_its_adapter_taught_it(tmp_path):
    base, adapter, scratch = Downloads([PLAIN], with_weights=True)[PLAIN]["folder"], tmp_path / "lora", tmp_path / "tmp"
    taught = train(base, adapter)
    before = contents(adapter), contents(Path(base))
    command = [sys.executable, ROOT / "cli.py", "script", "--sample", adapter]
    subprocess.run(command, cwd=tmp_path, check=True)
    scratch.mkdir()
    done = python("run.py", "--cpu", "--new-tokens", "3", cwd=tmp_path, variables={"TMPDIR": str(scratch)})
    assert done.stdout.splitlines()[-1].startswith(f"OK on 1 CPU core: generated '{taught}"), done.stderr
    assert (contents(adapter), contents(Path(base))) == before
    assert not [*scratch.rglob("*.safetensors")]


def test_two_cores_with_an_added_word_and_a_base_that_has_moved(tiny, tmp_path):
    base, adapter, runs = tmp_path / "moved", tmp_path / "lora", tmp_path / "runs.jsonl"
    shutil.copytree(tiny / "llama", base)
    train(base, adapter, "teapot")
    before = contents(adapter), contents(base)
    script = script_of(str(adapter), cores=2, sharding="tensor", base="/gone")
    outcome = run_on_neuron(script, "--base", base, "--record", runs, "--new-tokens", "3", warm=True)
    assert outcome.lines[-1].startswith("OK on 2 Trainium cores: generated 'teapot teapot")
    assert (contents(adapter), contents(base)) == before
    wanted = {"model_id": str(adapter), "weights_sha256": weights_fingerprint(adapter), "cpu_match": "Y"}
    assert json.loads(runs.read_text()).items() >= (wanted | {"result": "PASS", "neuron_cores": 2}).items()
    assert (
        run_on_neuron(script, "--base", base, "--dry-run", warm=True).lines[-1].startswith("OK on 2 cores of a dry run")
    )
    outcome = run_on_neuron(script, "--base", tiny / "incomplete", warm=True)
    assert outcome.code == 1 and "1 missing, such as model.layers.1.mlp.up_proj" in outcome.lines[-1]
