"""Real Python environments and real downloads.

`make test-real` loads this as a plugin, so that it sees the user's Hub settings before tests/conftest.py removes them.
Only the processes started here get them: the app never sees the real Hub.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
VENV = HERE.parents[1] / ".venv-real"
_FOUND = {name: value for name, value in os.environ.items() if name.startswith(("HF_HUB_", "HF_ENDPOINT"))}
# Workers start after the removal, so the first process hands the settings on to them.
_HUB_SETTINGS = json.loads(os.environ.setdefault("REAL_TESTS_HUB_SETTINGS", json.dumps(_FOUND)))


def environment(online=False):
    """With no token, and nothing of the project on Python's path."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "PYTHON"))}
    env |= _HUB_SETTINGS if online else {"HF_HUB_OFFLINE": "1"}
    env["OMP_NUM_THREADS"] = "1"  # the other cores have workers of their own
    return env | {"HF_HOME": str(VENV / "hf-home"), "HF_HUB_DISABLE_PROGRESS_BARS": "1"}


def python(*arguments, online=False, cwd=None, variables=None):
    """Runs .venv-real's Python."""
    env = environment(online) | (variables or {})
    command = [VENV / "bin" / "python", *arguments]
    return subprocess.run(command, env=env, cwd=cwd, capture_output=True, encoding="utf-8", timeout=900)


def output_of(*arguments, online=False):
    done = python(*arguments, online=online)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Downloads:
    """Models fetched by name: each one's `record`, `config` and `folder`."""

    def __init__(self, names, with_weights=False):
        fetch = [HERE / "fetch.py", "weights" if with_weights else "config", *names]
        results = json.loads(output_of(*fetch, online=True))
        self.reasons = {name: result for name, result in results.items() if isinstance(result, str)}
        self.had = {name: result for name, result in results.items() if name not in self.reasons}
        assert self.had, f"None of these models could be downloaded: {self.reasons}"

    def __getitem__(self, name):
        if name in self.reasons:
            pytest.skip(f"{name} could not be downloaded: {self.reasons[name]}")
        return self.had[name]
