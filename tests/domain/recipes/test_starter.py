"""The starter script's text, and what it does without torch. `make test-real` runs it on real models."""

import ast
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.scripts import script_of
from trainium_support.domain.dataset import kinds
from trainium_support.domain.estimates import hardware
from trainium_support.domain.recipes import scripts
from trainium_support.domain.recipes.scripts.inputs import check_lengths, given_texts, in_batches
from trainium_support.domain.recipes.scripts.interface import Job
from trainium_support.domain.workload import Workload


def constants_of(script):
    assignments = [node for node in ast.parse(script).body if isinstance(node, ast.Assign)]
    return {
        node.targets[0].id: ast.literal_eval(node.value) for node in assignments if isinstance(node.value, ast.Constant)
    }


def test_the_settings_are_filled_in():
    script = script_of("org/model", kinds.IMAGE_AND_TEXT, cores=8, sharding="expert", hub_id="org/first")
    wanted = {
        "MODEL": "org/model",
        "CORES": 8,
        "LOADER": "AutoModelForImageTextToText",
        "HUB_ID": "org/first",
        "SHARDING": "expert",
    }
    assert constants_of(script).items() >= wanted.items()
    assert 'MODEL = "org/model"' in script
    assert "NEVER RUN ON TRAINIUM" in script.splitlines()[1]


@settings(max_examples=20)
@given(st.text())
@example('/a "b" \'c\' \\1 \\g<0> """\nCORES = 9\nimport os')
@example("/it's \udcff\t\r")
def test_a_path_stays_text(path):
    script = script_of(path)
    plain = script_of("a/b")
    assert constants_of(script.encode()) == constants_of(plain) | {"MODEL": path}
    assert len(script.splitlines()) == len(plain.splitlines())


@pytest.mark.parametrize(
    ("options", "last_line"),
    [
        ([], "FAILED on 2 Trainium cores: torch-neuronx is not installed. To rehearse without Trainium, add --cpu."),
        (["--cpu"], "FAILED on 2 CPU cores: There is no folder {}/gone. Say where the model is with --model."),
        (["--dry-run"], "FAILED on 2 cores of a dry run: There is no folder {}/gone."),
        (["--cpu", "--ranks", "1", "--model", "./moved"], "FAILED on 1 CPU core: There is no folder {}/moved."),
        (["--cpu", "--input", "absent.txt"], "FAILED on 2 CPU cores: There is no file absent.txt."),
    ],
)
def test_it_ends_with_the_cause(tmp_path, options, last_line):
    (tmp_path / "run.py").write_text(script_of(f"{tmp_path}/gone", cores=2))
    done = subprocess.run([sys.executable, "run.py", *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1].startswith(last_line.format(tmp_path))


def test_the_memory_is_the_targets_and_the_shapes_are_the_workloads():
    script = script_of("a/b", target="trn3", workload=Workload(32768, 8))
    wanted = {"CONTEXT": 32768, "BATCH": 8, "CORE_BYTES": hardware.core_bytes("trn3")}
    assert constants_of(script).items() >= (wanted | {"USABLE_SHARE": hardware.USABLE_SHARE}).items()


@pytest.fixture
def arguments(monkeypatch):
    script = {"__name__": "run"}
    exec(script_of("a/b"), script)
    return lambda *words: monkeypatch.setattr(sys, "argv", ["run.py", *words]) or script["arguments"]()


@pytest.mark.parametrize("text", ["1", "32768", "32k", "32K", "32,768", "1m"])
def test_it_reads_a_context_as_the_command_does(arguments, text):
    given = arguments("--context", text)
    assert (given.context, given.batch) == Workload.parse(text, None)


@pytest.mark.parametrize("option", ["--ranks", "--context", "--batch", "--new-tokens"])
@pytest.mark.parametrize("text", ["0", "-1", "1.5", "", "many", "9" * 12, pytest.param("9" * 5000, id="endless")])
def test_a_bad_number_is_refused(arguments, capsys, option, text):
    with pytest.raises(SystemExit, match="2"):
        arguments(option, text)
    assert f"{option}: give a whole number from 1 to " in capsys.readouterr().err


@pytest.mark.parametrize("words", [["--output", "a.png"], ["--prompt", " "], ["--new-tokens", "3", "--dry-run"]])
def test_a_flag_that_would_do_nothing_is_refused(arguments, capsys, words):
    with pytest.raises(SystemExit, match="2"):
        arguments(*words)
    assert words[0] in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize(("kind", "base"), [*((kind, None) for kind in kinds.KINDS), (kinds.TEXT, "org/base")])
def test_a_script_stands_alone_and_starts_with_its_own_kind(kind, base):
    script = script_of("a/b", kind, base=base)
    lint = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F", "-"]
    assert subprocess.run(lint, input=script, text=True).returncode == 0
    assert "trainium_support" not in script
    defined = {"__name__": "run"}
    exec(script, defined)
    ours = {name for other in kinds.KINDS for name in other.script} & defined.keys()
    assert ours >= set(kind.script) and ("Generator" in ours) == ("dry_run" in defined) == (kind.runs == "generates")
    assert ("merge_adapter" in defined) == bool(base)
    assert script.index("\nMODEL = ") < script.index(f"\nclass {kind.script[0]}") < script.index("\nclass Job")


def test_every_part_is_joined_and_no_two_define_one_name():
    files = [file for file in Path(scripts.__file__).parent.glob("*.py") if file.stem != "__init__"]
    assert sorted(file.stem for file in files) == sorted(scripts.ORDER)
    defined = r"(?m)^(?:def |class )?([A-Za-z]\w*)(?=[(:]| =)"
    names = Counter(name for file in files for name in re.findall(defined, file.read_text("utf-8")))
    assert names["main"] == 1 and [name for name in names if names[name] > 1] == []


def texts_in(file, prompt=None):
    return given_texts(Job(None, "", "cpu", 1, 1024, 1, 32, prompt, file, None))


def test_each_line_of_a_file_is_one_input(tmp_path):
    (tmp_path / "in").write_bytes("\ufeffone\r\n\n two\u2028halves \nthree".encode())
    assert texts_in(tmp_path / "in") == ["one", " two\u2028halves ", "three"]


@pytest.mark.parametrize(
    ("held", "prompt", "cause"), [(b" \n", None, "empty"), (b"\xff", None, "UTF"), (b"a", "b", "Both")]
)
def test_a_file_that_cannot_be_used_is_refused(tmp_path, held, prompt, cause):
    (tmp_path / "in").write_bytes(held)
    with pytest.raises(ValueError, match=cause):
        texts_in(tmp_path / "in", prompt)


@pytest.mark.parametrize(("context", "limit", "cause"), [(64, None, "--context"), (99, 64, "at most 64")])
def test_an_input_must_fit_with_its_answer(context, limit, cause):
    check_lengths([1, 60], context, limit, new_tokens=4)
    with pytest.raises(ValueError, match=f"Input 2 has 61 tokens.*{cause}"):
        check_lengths([1, 61], context, limit, new_tokens=4)


def test_the_last_batch_is_filled_with_repeats():
    assert in_batches([*"abcde"], 3, "".join) == [([*"abc"], "abc"), ([*"de"], "ded")]
