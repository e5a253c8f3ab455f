"""The starter script, run as a user would run it, and the folder reader, on real Transformers and real weights."""

import ast
import hashlib
import shutil
from pathlib import Path

import pytest

from tests.real.downloads import Downloads, python
from tests.real.neuron import script_for_folder
from trainium_support.domain.errors import BadInput
from trainium_support.domain.recipes import starter
from trainium_support.domain.recipes.scripts.text import REHEARSAL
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


@pytest.fixture
def rehearse(tmp_path):
    """Gives the exit code and the last line. A folder must be the same afterwards."""

    def run(model, cores, *options, sharding=None):
        is_id = isinstance(model, str)
        before = None if is_id else contents(model)
        if is_id:
            script = starter.script_for(model, cores, images=False, sharding=sharding)
        else:
            script = script_for_folder(model, cores)
        (tmp_path / "run.py").write_text(script, "utf-8")
        done = python("run.py", "--cpu", *options, cwd=tmp_path, online=is_id)
        print(done.stdout, done.stderr)  # shown if the test fails
        assert is_id or contents(model) == before
        assert "NEVER RUN ON TRAINIUM" in done.stdout.splitlines()[0]
        assert (REHEARSAL in done.stdout) == (done.returncode == 0)
        return done.returncode, done.stdout.splitlines()[-1]

    return run


def generated(outcome, where):
    code, line = outcome
    start, _, text = line.partition(": generated ")
    assert (code, start) == (0, f"OK on {where}")
    return ast.literal_eval(text)


def test_a_model_with_no_chat_template_from_its_id_and_from_a_folder(real, rehearse, own_copy):
    folder = own_copy(real[PLAIN]["folder"])
    text = generated(rehearse(PLAIN, 1, sharding="none"), "1 CPU rank")
    assert len(text.split()) > 5
    assert generated(rehearse(folder, 1), "1 CPU rank") == text


def test_a_chat_model_says_the_same_on_three_ranks_as_on_one(real, rehearse, own_copy):
    folder = own_copy(real[CHAT]["folder"])
    text = generated(rehearse(CHAT, 3, sharding="tensor"), "3 CPU ranks")
    assert text == "The capital of France is Paris."  # a whole answer, so the template was used
    assert generated(rehearse(folder, 3, "--ranks", "1"), "1 CPU rank") == text


def test_experts_on_two_ranks(tiny, rehearse):
    assert 'SHARDING = "expert"' in script_for_folder(tiny / "experts", 2)
    one, two = (rehearse(tiny / "experts", cores) for cores in (1, 2))
    # Only the start: with random weights, rounding soon tips a close choice.
    assert generated(two, "2 CPU ranks").split()[:3] == generated(one, "1 CPU rank").split()[:3]


def test_a_picture_on_two_ranks_and_with_no_chat_template(tiny, rehearse):
    assert "IMAGES = True" in script_for_folder(tiny / "pictures", 2)
    one, two = rehearse(tiny / "pictures-no-chat", 1), rehearse(tiny / "pictures", 2)
    assert generated(two, "2 CPU ranks").split()[:3] == generated(one, "1 CPU rank").split()[:3]


@pytest.mark.parametrize(
    ("name", "cores", "cause"),
    [
        ("incomplete", 1, "1 missing, such as model.layers.1.mlp.up_proj.weight"),
        ("nan", 1, "not a number"),
        ("gpt2", 2, "no plan to split"),
        ("llama", 3, "3 ranks cannot share 2 key-value heads"),
    ],
)
def test_a_failure_ends_with_its_cause(tiny, rehearse, name, cores, cause):
    code, line = rehearse(tiny / name, cores)
    assert code == 1
    assert line.startswith("FAILED") and cause in line


def test_real_weights_that_are_cut_short(real, rehearse, own_copy):
    folder = own_copy(real[PLAIN]["folder"])
    with (folder / "model.safetensors").open("r+b") as weights:
        weights.truncate(1_000_000)
    assert "cut short" in read_folder(str(folder)).notes[0]
    code, line = rehearse(folder, 1)
    assert code == 1
    assert line.startswith("FAILED on 1 CPU rank: SafetensorError")


@pytest.mark.parametrize(("name", "heads", "chat"), [(PLAIN, 12, False), (CHAT, 3, True)])
def test_a_downloaded_folder_reads_as_its_hub_record(real, name, heads, chat):
    record, folder = real[name]["record"], Path(real[name]["folder"])
    model = read_folder(str(folder))
    assert model.facts.parameters == sum(record["safetensors"]["parameters"].values())
    assert (model.facts.task, model.facts.license) == (record["pipeline_tag"], "apache-2.0")
    assert (model.kv_heads, model.facts.chat, model.facts.quantization, model.notes) == (heads, chat, None, ())
    with pytest.raises(BadInput, match=folder.name):
        read_folder(str(folder.parents[1]))  # the cache's folder, above its snapshots


def test_shards_that_transformers_wrote(tiny):
    model = read_folder(str(tiny / "experts"))
    shards = [*(tiny / "experts").glob("*.safetensors")]
    assert len(shards) > 1 and model.notes == ()
    assert 0.98 < 4 * model.facts.parameters / sum(file.stat().st_size for file in shards) < 1
