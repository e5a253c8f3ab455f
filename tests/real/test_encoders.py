"""The encoders' starter on real models, from the `script` command to its last line."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.real.downloads import HERE, Downloads, output_of, python
from tests.real.neuron import run_on_neuron

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@pytest.fixture(scope="module")
def real():
    return Downloads([EMBEDDER, RERANKER, CLASSIFIER], with_weights=True)


@pytest.fixture
def script_of(real, tmp_path):
    """Writes run.py for a downloaded model, and gives its text."""

    def write(name):
        command = [sys.executable, "-m", "cli", "script", real[name]["folder"], "--sample", "-o", tmp_path / "run.py"]
        done = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return (tmp_path / "run.py").read_text("utf-8")

    return write


def rehearse(folder, *options):
    done = python("run.py", "--cpu", *options, cwd=folder)
    print(done.stdout, done.stderr)  # shown if the test fails
    return done.returncode, done.stdout.splitlines()[-1]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        (EMBEDDER, [], "gave 384 numbers for each token, at batch 1 and 512 tokens"),
        (RERANKER, ["--context", "64", "--batch", "4"], "for 'How many people live in Berlin?', at batch 4 and 64 "),
        (CLASSIFIER, ["--context", "32"], "'POSITIVE', at batch 1 and 32 tokens"),
    ],
    ids=["embedder", "reranker", "classifier"],
)
def test_a_rehearsal(script_of, tmp_path, name, options, expected):
    script_of(name)
    code, line = rehearse(tmp_path, *options)
    assert (code, line.partition(":")[0]) == (0, "OK on 1 CPU rank")
    assert expected in line


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (
            "[weights.pop(key) for key in list(weights) if 'pooler' in key or 'layer.5.output.dense.bias' in key]",
            "1 missing",
        ),
        ("weights['embeddings.LayerNorm.bias'].fill_(float('nan'))", "not a number"),
    ],
    ids=["missing", "nan"],
)
def test_damaged_weights_fail_though_the_pooler_is_not_needed(real, script_of, tmp_path, damage, expected):
    script_of(EMBEDDER)
    folder = shutil.copytree(real[EMBEDDER]["folder"], tmp_path / "copy")
    steps = [
        "import sys",
        "from safetensors.torch import load, save_file",
        "weights = load(open(sys.argv[1], 'rb').read())",
    ]
    output_of("-c", "\n".join([*steps, damage, "save_file(weights, sys.argv[1])"]), folder / "model.safetensors")
    code, line = rehearse(tmp_path, "--model", folder, "--context", "16")
    shutil.rmtree(folder)  # pytest keeps its old folders, and weights are large
    assert code == 1
    assert expected in line


def test_on_the_stand_in_backend_wrong_output_fails_and_both_runs_are_recorded(script_of, tmp_path):
    # The stand-in reports the shape of a key-value cache, and an encoder has none.
    no_cache = "import torch_neuronx; torch_neuronx.compiler._cache_shape = lambda _: None"
    script = script_of(CLASSIFIER).replace("import torch_neuronx", no_cache)
    options = ["--context", "32", "--batch", "2", "--record", tmp_path / "runs.jsonl"]
    honest, corrupted = run_on_neuron(script, *options), run_on_neuron(script, *options, wrong_from=1)
    assert (honest.code, corrupted.code) == (0, 1)
    assert [graph["shapes"]["input_ids"] for graph in honest.seen("graph")] == [[2, 32]]
    assert "The output differs from the CPU's" in corrupted.lines[-1]
    rows = map(json.loads, (tmp_path / "runs.jsonl").read_text("utf-8").splitlines())
    assert [(row["result"], row["cpu_match"][0]) for row in rows] == [("PASS", "Y"), ("FAIL", "N")]
