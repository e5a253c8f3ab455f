"""The starter script's text, and what it does without torch. `make test-real` runs it on real models."""

import ast
import subprocess
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from trainium_support.domain.estimates import hardware
from trainium_support.domain.recipes import starter
from trainium_support.domain.workload import Workload


def constants_of(script):
    assignments = [node for node in ast.parse(script).body if isinstance(node, ast.Assign)]
    return {
        node.targets[0].id: ast.literal_eval(node.value) for node in assignments if isinstance(node.value, ast.Constant)
    }


def test_the_settings_are_filled_in():
    script = starter.script_for("org/model", 8, images=True, sharding="expert")
    wanted = {"MODEL": "org/model", "CORES": 8, "IMAGES": True, "SHARDING": "expert"}
    assert constants_of(script).items() >= wanted.items()
    assert 'MODEL = "org/model"' in script
    assert "NEVER RUN ON TRAINIUM" in script.splitlines()[1]
    assert "mypy" not in script


@given(st.text())
@example('/a "b" \'c\' \\1 \\g<0> """\nCORES = 9\nimport os')
@example("/it's \udcff\t\r")
def test_a_path_stays_text(path):
    script = starter.script_for(path, 2, images=False, sharding="tensor")
    plain = starter.script_for("a/b", 2, images=False, sharding="tensor")
    assert constants_of(script.encode()) == constants_of(plain) | {"MODEL": path}
    assert len(script.splitlines()) == len(plain.splitlines())


@pytest.mark.parametrize(
    ("options", "last_line"),
    [
        ([], "FAILED on 2 Trainium cores: torch-neuronx is not installed. To rehearse without Trainium, add --cpu."),
        (["--cpu"], "FAILED on 2 CPU ranks: There is no folder {}/gone. Say where the model is with --model."),
        (["--dry-run"], "FAILED on 2 ranks of a dry run: There is no folder {}/gone."),
        (["--cpu", "--ranks", "1", "--model", "./moved"], "FAILED on 1 CPU rank: There is no folder {}/moved."),
    ],
)
def test_it_ends_with_the_cause(tmp_path, options, last_line):
    (tmp_path / "run.py").write_text(starter.script_for(f"{tmp_path}/gone", 2, images=False, sharding="tensor"))
    done = subprocess.run([sys.executable, "run.py", *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1].startswith(last_line.format(tmp_path))


def test_the_memory_is_the_targets_and_the_shapes_are_the_workloads():
    script = starter.script_for("a/b", 8, images=False, sharding="tensor", target="trn3", workload=Workload(32768, 8))
    wanted = {"CONTEXT": 32768, "BATCH": 8, "CORE_BYTES": hardware.core_bytes("trn3")}
    assert constants_of(script).items() >= (wanted | {"USABLE_SHARE": hardware.USABLE_SHARE}).items()


@pytest.fixture
def arguments(monkeypatch):
    script = {"__name__": "run"}
    exec(starter.script_for("a/b", 2, images=False, sharding="tensor"), script)
    return lambda *words: monkeypatch.setattr(sys, "argv", ["run.py", *words]) or script["arguments"]()


@pytest.mark.parametrize("text", ["1", "32768", "32k", "32K", "32,768", "1m"])
def test_it_reads_a_context_as_the_command_does(arguments, text):
    given = arguments("--context", text)
    assert (given.context, given.batch) == Workload.parse(text, None)


@pytest.mark.parametrize("option", ["--ranks", "--context", "--batch"])
@pytest.mark.parametrize("text", ["0", "-1", "1.5", "", "many", "9" * 12, pytest.param("9" * 5000, id="endless")])
def test_a_bad_number_is_refused(arguments, capsys, option, text):
    with pytest.raises(SystemExit, match="2"):
        arguments(option, text)
    assert f"{option}: give a whole number from 1 to " in capsys.readouterr().err


@pytest.mark.parametrize("base", [None, "org/base"])
@pytest.mark.parametrize("encoder", [None, "embedding"])
def test_a_script_stands_alone_and_holds_only_its_own_kind(base, encoder):
    script = starter.script_for("a/b", 1, images=False, sharding="none", base=base, encoder=encoder)
    lint = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F", "-"]
    assert subprocess.run(lint, input=script, text=True).returncode == 0
    assert "import trainium" not in script and "from trainium" not in script
    assert ("peft" in script, "StaticCache" in script) == (bool(base), not encoder)
    assert (constants_of(script).get("BASE"), constants_of(script).get("ENCODER")) == (base, encoder)
