"""Translators and Whisper, from the `script` command to a recorded run."""

import wave

import pytest

from tests.real.downloads import HERE, Downloads, output_of
from tests.real.journey import counted_run, rehearse, write_script
from tests.real.neuron import run_on_neuron

T5, WHISPER = "google-t5/t5-small", "openai/whisper-tiny"


@pytest.fixture(scope="module")
def real():
    return Downloads([T5, WHISPER], with_weights=True)


@pytest.fixture(scope="module")
def bart(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bart")
    output_of(HERE / "tiny_sequences.py", folder, "bart")
    return folder / "bart"


@pytest.mark.parametrize(
    ("name", "result", "graphs"),
    [(T5, "generated 'Das Haus ist wunderbar.'", 3), (WHISPER, "heard 'How are you?'", 4)],
    ids=["t5", "whisper"],
)
def test_a_rehearsal_with_no_flags(real, tmp_path, name, result, graphs):
    code, lines = rehearse(write_script(real[name]["folder"], tmp_path))
    assert (code, lines[-1]) == (0, f"OK on 1 CPU core: {result}")
    assert f"Graphs compiled: {graphs}" in lines


def test_texts_of_any_length_share_their_graphs_on_the_chip(bart, tmp_path):
    (tmp_path / "texts").write_text(f"abc\n{'d' * 40}\nef\n")
    options = ["--input", tmp_path / "texts", "--batch", "2", "--new-tokens", "6"]
    lines, row = counted_run(bart, write_script(bart, tmp_path), tmp_path, *options)
    assert (row["graphs"], row["input_tokens"], row["output_tokens"]) == (3, 5 + 42 + 4 + 4, 4 * 6)
    assert row["context"] == 200 and row["tokens_per_s"] > 0 and row["first_token_s"] > 0
    assert sum("unfinished after 6 tokens" in line for line in lines[:-1]) == 3


def test_other_text_than_the_cpus_fails(bart, tmp_path):
    outcome = run_on_neuron(write_script(bart, tmp_path), "--new-tokens", "6", warm=True, wrong_from=2)
    assert outcome.code == 1 and "differs from the CPU's: token 2" in outcome.lines[-1]


def test_a_text_is_never_cut(bart, tmp_path):
    code, lines = rehearse(write_script(bart, tmp_path), "--prompt", "a" * 199)
    assert code == 1 and "201 tokens" in lines[-1] and "200" in lines[-1]


def test_a_long_sound_is_run_in_parts_on_the_chip(real, tmp_path):
    with wave.open(str(tmp_path / "long.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(2 * 8000 * 31))
    folder = real[WHISPER]["folder"]
    options = ["--input", tmp_path / "long.wav", "--new-tokens", "2"]
    lines, row = counted_run(folder, write_script(folder, tmp_path), tmp_path, *options)
    assert [line[:8] for line in lines if line[0].isdigit()] == ["1: heard", "2: heard"]
    assert (row["graphs"], row["output_tokens"]) == (4, 4)
