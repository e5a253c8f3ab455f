"""The one-pass kinds on real models, from the `script` command to a recorded run that `check` counts."""

import json
import os
import random
import re
import shutil
import wave
from functools import cache, partial

import numpy as np
import pytest

from tests.real.downloads import Downloads, output_of
from tests.real.journey import command, write_script
from tests.real.neuron import run_on_neuron

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ANSWERER = "distilbert/distilbert-base-cased-distilled-squad"
MASKED = "distilbert/distilbert-base-uncased"
SPEECH = "facebook/wav2vec2-base-960h"
SHORT = ["--context", "32"]
CASES = {
    EMBEDDER: (SHORT, "-> a vector of 384 numbers, [0.02"),
    RERANKER: (SHORT, "3.7 million people.' -> a raw score of 9."),
    CLASSIFIER: (SHORT, "-> POSITIVE (100.0%)"),
    "dslim/bert-base-NER": (SHORT, "-> Sarah Miller (PER), Siemens (ORG), Berlin (LOC)"),
    ANSWERER: (SHORT, "-> 'Berlin' (9"),
    MASKED: (SHORT, "-> capital (9"),
    "microsoft/resnet-50": ([], "-> traffic light, traffic signal, stoplight ("),
    "facebook/dinov2-small": ([], "-> last_hidden_state of shape [257, 384]"),
    SPEECH: ([], "-> 'HOW ARE YOU'"),
}
run = partial(run_on_neuron, warm=True)


@pytest.fixture(scope="module")
def real():
    return Downloads(list(CASES), with_weights=True)


@pytest.fixture(scope="module")
def script_of(tmp_path_factory):
    return cache(lambda model: write_script(model, tmp_path_factory.mktemp("script")))


def changed_copy(source, folder, files):
    """Links to a model's files, but for these JSON ones."""
    shutil.copytree(source, folder, copy_function=os.symlink)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_text(json.dumps(content), "utf-8")
    return folder


def rehearse_and_record(script, folder, runs, options, expected):
    rehearsal = run(script, "--cpu", *options)
    assert (rehearsal.code, rehearsal.events) == (0, [])
    assert expected in rehearsal.lines[-1]
    on_chip = run(script, "--record", runs, *options)
    assert expected in on_chip.lines[-1]
    row = json.loads(runs.read_text("utf-8"))
    assert (on_chip.code, row["result"], row["cpu_match"], row["graphs"]) == (0, "PASS", "Y", 1)
    assert row["items_per_s"] > 0
    checked = command("check", folder, "--runs", runs)
    assert checked.returncode == 0, checked.stdout + checked.stderr


@pytest.mark.parametrize("name", CASES)
def test_a_kind_is_rehearsed_and_its_run_counts(real, script_of, tmp_path, name):
    folder = real[name]["folder"]
    rehearse_and_record(script_of(folder), folder, tmp_path / "runs.jsonl", *CASES[name])


def test_an_embedder_from_the_hub_gets_its_modules_and_one_copy_of_the_weights(real, script_of, tmp_path):
    script, home = script_of(real[EMBEDDER]["folder"]), {"HF_HOME": str(tmp_path)}
    outcome = run_on_neuron(script, "--cpu", *SHORT, "--model", EMBEDDER, online=True, variables=home)
    large = [file.name for file in tmp_path.glob("hub/*/snapshots/**/*.*") if file.stat().st_size > 10**7]
    shutil.rmtree(tmp_path)  # pytest keeps its old folders, and weights are large
    assert outcome.lines[-1].endswith("by mean pooling, then Normalize (the first of 3 above)")
    assert large == ["model.safetensors"]


def test_audio_features(real, script_of, tmp_path):
    bare = real[SPEECH]["config"] | {"architectures": ["Wav2Vec2Model"]}
    folder = changed_copy(real[SPEECH]["folder"], tmp_path / "bare", {"config.json": bare})
    with wave.open(str(tmp_path / "short.wav"), "wb") as sound:
        sound.setparams((2, 2, 44100, 0, "NONE", ""))
        sound.writeframes(random.Random(0).randbytes(44100))  # a quarter of a second, which makes 12 steps of 20 ms
    options, expected = ["--input", tmp_path / "short.wav"], "short.wav -> last_hidden_state of shape [12, 768]"
    rehearse_and_record(script_of(folder), folder, tmp_path / "runs.jsonl", options, expected)


def test_every_line_runs_in_one_graph_and_a_wrong_row_fails(real, script_of, tmp_path):
    (tmp_path / "texts").write_text("Superb.\nA dull, dreadful waste of time.\n\nI loved it.\tIt was great.\n", "utf-8")
    options = [*SHORT, "--batch", "2", "--input", tmp_path / "texts", "--record", tmp_path / "runs.jsonl"]
    outcome = run(script_of(real[CLASSIFIER]["folder"]), *options, wrong_from=3)
    assert re.findall(r"(?m)^\d: .* -> (\w+)", "\n".join(outcome.lines)) == ["POSITIVE", "NEGATIVE", "POSITIVE"]
    assert [graph["shapes"]["input_ids"] for graph in outcome.seen("graph")] == [[2, 32]]
    row = json.loads((tmp_path / "runs.jsonl").read_text("utf-8"))
    assert (outcome.code, row["result"], row["context"], row["batch"]) == (1, "FAIL", 32, 2)
    assert "differs from the CPU's: in batch 2" in outcome.lines[-1]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        (CLASSIFIER, [*SHORT, "--prompt", "word " * 31], "33 tokens, which does not fit the context of 32"),
        (EMBEDDER, ["--prompt", "word " * 255], "257 tokens, and this model's context is at most 256"),
        (EMBEDDER, ["--prompt-name", "query"], "no prompt named 'query'"),
        (ANSWERER, ["--prompt", "Where?"], "not a pair"),
        (MASKED, ["--prompt", "Nothing is hidden."], "has no mask"),
    ],
    ids=["context", "model's limit", "prompt", "pair", "mask"],
)
def test_an_input_that_cannot_run_whole_is_refused(real, script_of, name, options, cause):
    outcome = run(script_of(real[name]["folder"]), "--cpu", *options)
    assert outcome.code == 1
    assert cause in outcome.lines[-1]


def modules(*names):
    paths = ["", *(f"{number}_{name}" for number, name in enumerate(names, 1))]
    return [
        {"idx": number, "name": str(number), "path": path, "type": f"sentence_transformers.models.{name}"}
        for number, (name, path) in enumerate(zip(["Transformer", *names], paths, strict=True))
    ]


def test_an_embedder_keeps_its_pooling_dense_layer_and_prompt(real, script_of, tmp_path):
    modes = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
    files = {
        "modules.json": modules("Pooling", "Dense", "Normalize"),
        "1_Pooling/config.json": {"embedding_dimension": 384, "pooling_mode": modes, "include_prompt": False},
        "2_Dense/config.json": {"in_features": 2304, "out_features": 4, "bias": True},
        "config_sentence_transformers.json": {"prompts": {"query": "Find this: "}, "default_prompt_name": "query"},
    }
    folder = changed_copy(real[EMBEDDER]["folder"], tmp_path / "dense", files)
    random_numbers = np.random.RandomState(0)
    weights = {"linear.weight": random_numbers.randn(4, 2304) / 50, "linear.bias": random_numbers.randn(4) / 5}
    save_tensors(weights, folder / "2_Dense/model.safetensors")
    options = ["--cpu", *SHORT, "--model", folder, "--prompt", "Where is the station?"]
    line = run(script_of(real[EMBEDDER]["folder"]), *options).lines[-1]
    vector = json.loads(re.search(r"4 numbers, (\[.*), \.\.\.", line)[1] + "]")
    assert vector == pytest.approx([-0.6332, -0.7653, 0.1011, 0.0558], abs=0.02)  # from sentence-transformers 6.3.0


def save_tensors(arrays, file):
    """The format of safetensors, which only .venv-real has."""
    header, data = {}, b""
    for name, array in arrays.items():
        header[name] = {"dtype": "F64", "shape": array.shape, "data_offsets": [len(data), len(data) + array.nbytes]}
        data += array.tobytes()
    text = json.dumps(header).encode()
    file.write_bytes(len(text).to_bytes(8, "little") + text + data)


@pytest.mark.parametrize(("name", "module"), [(EMBEDDER, "LSTM"), (RERANKER, "Pooling")])
def test_a_module_that_cannot_run_is_named(real, script_of, tmp_path, name, module):
    folder = changed_copy(real[name]["folder"], tmp_path / "copy", {"modules.json": modules("Pooling", "LSTM")})
    outcome = run(script_of(real[name]["folder"]), "--cpu", "--model", folder)
    assert outcome.code == 1
    assert f"cannot run the module {module}" in outcome.lines[-1]


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        ("[weights.pop(key) for key in list(weights) if 'pooler' in key or '5.output.dense.bias' in key]", "1 missing"),
        ("weights['embeddings.LayerNorm.bias'].fill(float('nan'))", "not a number"),
    ],
    ids=["missing", "nan"],
)
def test_damaged_weights_fail_though_the_pooler_is_not_needed(real, script_of, tmp_path, damage, expected):
    folder = shutil.copytree(real[EMBEDDER]["folder"], tmp_path / "copy")
    start = "import sys; from safetensors.numpy import load, save_file; weights = load(open(sys.argv[1], 'rb').read())"
    output_of("-c", f"{start}; {damage}; save_file(weights, sys.argv[1])", folder / "model.safetensors")
    outcome = run(script_of(real[EMBEDDER]["folder"]), "--cpu", *SHORT, "--model", folder)
    shutil.rmtree(folder)  # pytest keeps its old folders, and weights are large
    assert outcome.code == 1
    assert expected in outcome.lines[-1]
