"""The starter script, run as a user would run it, and the folder reader, on real Transformers and real weights."""

import ast
import hashlib
import json
import shutil
from pathlib import Path

import pytest

from tests.real.downloads import Downloads
from tests.real.neuron import run_on_neuron, script_for_folder
from tests.support.scripts import script_of
from trainium_support.domain.dataset.config import heads_in
from trainium_support.domain.errors import BadInput
from trainium_support.domain.recipes.scripts.frame import REHEARSAL
from trainium_support.service.folders.local_model import read_folder

PLAIN, CHAT = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def real():
    return Downloads([PLAIN, CHAT], with_weights=True)


@pytest.fixture
def own_copy(tmp_path):
    folder = tmp_path / 'Ann\'s "best" model'
    yield lambda source: shutil.copytree(source, folder)
    shutil.rmtree(folder, ignore_errors=True)  # pytest keeps its old folders, and weights are large


def contents(folder):
    return {file: file.is_file() and hashlib.sha1(file.read_bytes()).digest() for file in folder.rglob("*")}


def rehearse(folder, cores, *options):
    """The folder must be the same afterwards."""
    before = contents(folder)
    outcome = run_on_neuron(script_for_folder(folder, cores), "--cpu", "--new-tokens", "8", *options, warm=True)
    assert contents(folder) == before and not outcome.events
    assert "NEVER RUN ON TRAINIUM" in outcome.lines[0]
    assert (REHEARSAL in outcome.lines) == (outcome.code == 0)
    return outcome


def generated(outcome, where):
    start, _, text = outcome.lines[-1].partition(": generated ")
    assert (outcome.code, start) == (0, f"OK on {where}")
    return ast.literal_eval(text)


def test_a_model_with_no_chat_template_from_its_id(real):
    assert real[PLAIN]
    options = ["--cpu", "--prompt", "One, two, three, four,", "--new-tokens", "3"]
    outcome = run_on_neuron(script_of(PLAIN), *options, online=True)
    assert generated(outcome, "1 CPU core") == " five, six"
    assert "Graphs compiled: 2" in outcome.lines
    assert all("this CPU" in line for line in outcome.lines if "a second" in line)


def test_a_picture_on_two_cores_and_with_no_chat_template(tiny):
    one, two = rehearse(tiny / "pictures-no-chat", 1), rehearse(tiny / "pictures", 2)
    # Only the start: with random weights, rounding soon tips a close choice.
    assert generated(two, "2 CPU cores").split()[:3] == generated(one, "1 CPU core").split()[:3]


def test_a_picture_of_ones_own(tiny, tmp_path):
    (tmp_path / "blue.ppm").write_bytes(b"P6 1 1 255\n\0\0\xff")
    red, blue = (
        rehearse(tiny / "pictures", 1, "--prompt", "w1", *more) for more in ([], ["--input", tmp_path / "blue.ppm"])
    )
    assert generated(red, "1 CPU core") != generated(blue, "1 CPU core")


def test_gemma_gets_its_first_token_once(tiny):
    without, given = (rehearse(tiny / "gemma", 1, "--prompt", prompt) for prompt in ("w5 w6", "w0 w5 w6"))
    assert generated(without, "1 CPU core") == generated(given, "1 CPU core")
    assert all(" 3 tokens in" in "".join(outcome.lines) for outcome in (without, given))


def test_a_tokenizers_class_is_corrected_by_the_hub_id(tiny, own_copy):
    folder = own_copy(tiny / "llama")
    settings = folder / "tokenizer_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"tokenizer_class": "LlamaTokenizer"}))
    options = ["--cpu", "--prompt", "w1 w2 w3", "--new-tokens", "8"]
    known = run_on_neuron(script_of(str(folder), hub_id="deepseek-ai/deepseek-coder-tiny"), *options, warm=True)
    right = rehearse(tiny / "llama", 1, *options).lines[-1]
    assert known.lines[-1] == right != rehearse(folder, 1, *options).lines[-1]


@pytest.mark.parametrize(
    ("name", "cores", "options", "cause"),
    [
        ("incomplete", 1, [], "1 missing, such as model.layers.1.mlp.up_proj.weight"),
        ("nan", 1, [], "not a number"),
        ("gpt2", 2, [], "no plan to split"),
        ("llama", 3, [], "3 cores cannot share 2 key-value heads"),
        ("llama", 1, ["--prompt", "w1 " * 57, "--context", "64"], "has 57 tokens"),
        ("gpt2", 1, ["--prompt", "w1 " * 1020, "--context", "2k"], "at most 1,024"),
    ],
)
def test_a_failure_ends_with_its_cause(tiny, name, cores, options, cause):
    outcome = rehearse(tiny / name, cores, *options)
    assert outcome.code == 1
    assert outcome.lines[-1].startswith("FAILED") and cause in outcome.lines[-1]


def test_a_model_that_is_compiled_for_every_token_fails(tiny):
    script = script_for_folder(tiny / "gemma", 1).replace("        use_full_length_cache()\n", "")
    outcome = run_on_neuron(script, "--cpu", warm=True)
    assert outcome.code == 1 and "recompile limit" in outcome.lines[-1]


def test_real_weights_that_are_cut_short(real, own_copy):
    folder = own_copy(real[PLAIN]["folder"])
    with (folder / "model.safetensors").open("r+b") as weights:
        weights.truncate(1_000_000)
    assert "cut short" in read_folder(str(folder)).notes[0]
    assert rehearse(folder, 1).lines[-1].startswith("FAILED on 1 CPU core: SafetensorError")


@pytest.mark.parametrize(("name", "heads", "chat"), [(PLAIN, 12, False), (CHAT, 3, True)])
def test_a_downloaded_folder_reads_as_its_hub_record(real, name, heads, chat):
    record, folder = real[name]["record"], Path(real[name]["folder"])
    model = read_folder(str(folder))
    assert model.facts.parameters == sum(record["safetensors"]["parameters"].values())
    assert (model.facts.task, model.facts.license) == (record["pipeline_tag"], "apache-2.0")
    assert (heads_in(model.config), model.facts.chat, model.facts.quantization, model.notes) == (heads, chat, None, ())
    with pytest.raises(BadInput, match=folder.name):
        read_folder(str(folder.parents[1]))  # the cache's folder, above its snapshots


def test_shards_that_transformers_wrote(tiny):
    model = read_folder(str(tiny / "experts"))
    shards = [*(tiny / "experts").glob("*.safetensors")]
    assert len(shards) > 1 and model.notes == ()
    assert 0.98 < 4 * model.facts.parameters / sum(file.stat().st_size for file in shards) < 1
