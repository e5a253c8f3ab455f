"""The starter script's text, and what it does without torch. `make test-real` runs it on real models."""

import ast
import subprocess
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from domain.recipes import starter


def constants_of(script):
    assignments = [node for node in ast.parse(script).body if isinstance(node, ast.Assign)]
    return {node.targets[0].id: ast.literal_eval(node.value) for node in assignments}


def test_the_settings_are_filled_in():
    script = starter.script_for("org/model", 8, images=True, sharding="expert")
    wanted = {"MODEL": "org/model", "CORES": 8, "IMAGES": True, "SHARDING": "expert", "REHEARSAL": starter.REHEARSAL}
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
        (["--cpu", "--ranks", "1", "--model", "./moved"], "FAILED on 1 CPU rank: There is no folder {}/moved."),
    ],
)
def test_it_ends_with_the_cause(tmp_path, options, last_line):
    (tmp_path / "run.py").write_text(starter.script_for(f"{tmp_path}/gone", 2, images=False, sharding="tensor"))
    done = subprocess.run([sys.executable, "run.py", *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1].startswith(last_line.format(tmp_path))
