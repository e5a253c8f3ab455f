"""The real command's tables, in a real terminal."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.service.folders.test_local_model import POINTER, WHOLE, write
from tests.support.server import ROOT, environment
from trainium_support.commands import console

termios = pytest.importorskip("termios")
FOLDER = "./[bold]my :smile: model\x1b[2J"


@pytest.fixture
def run(home, tmp_path):
    """What the command writes to each stream, where one of them may be a terminal."""
    write(tmp_path / FOLDER, WHOLE | {"model.safetensors": POINTER})

    def run(*words, terminal=None, columns=0):
        ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (24, columns))
        streams = {name: theirs if name == terminal else subprocess.PIPE for name in ("stdout", "stderr")}
        command, shown = [sys.executable, ROOT / "cli.py", *words, "--sample"], b""
        with subprocess.Popen(command, env=environment(home), cwd=tmp_path, **streams) as process:
            os.close(theirs)
            with os.fdopen(ours, "rb", buffering=0) as screen, suppress(OSError):  # how Linux ends a terminal's output
                while chunk := screen.read(4096):
                    shown += chunk
            return [(piped or shown).decode().replace("\r\n", "\n") for piped in process.communicate()]

    return run


def test_a_table_fits_the_terminal_with_every_word_whole_and_as_text(run):
    words = "check", "sample/Qwen3-8B", "sample/Kestrel-2-9B", "sample/no-such", FOLDER
    piped = run(*words)[0]
    for columns in (60, 80, 200):
        shown = run(*words, terminal="stdout", columns=columns)[0]
        assert shown.split() == piped.split() and "\x1b" not in shown
        table = shown.split("\n\n")[1]
        assert "./[bold]my :smile: model [2J" in table
        checks = shown.split("\n\n")[2]
        assert "`git lfs pull`" in checks and "  Format " in checks
        assert max(map(len, f"{table}\n{checks}".splitlines())) <= columns < max(map(len, piped.splitlines()))


def test_a_word_that_ends_at_the_edge_is_not_cut(monkeypatch):
    monkeypatch.setattr(console, "_terminal_width", lambda _: 16)
    assert console.table([["漢字漢字 a word next"]], indent=" ") == [" 漢字漢字 a word", " next"]


def test_only_the_stream_that_a_table_goes_to_decides(run):
    piped = run("script", FOLDER)[1]
    assert run("script", FOLDER, terminal="stdout", columns=60)[1] == piped
    assert run("script", FOLDER, terminal="stderr", columns=0)[1].endswith(piped[piped.index("error:") :])
    shown = run("script", FOLDER, terminal="stderr", columns=60)[1]
    lines = shown.partition("\n\n")[2].splitlines()
    assert max(len(line) for line in lines if "https://" not in line) <= 60  # a link stays whole


@pytest.mark.parametrize("options", ["", "--context 32k --batch 8", "--context 1m --batch 1024", "--target trn3"])
def test_a_plan_fits_80_columns(run, options):
    shown = run("plan", "sample/Qwen3-8B", *options.split(), terminal="stdout", columns=80)[0]
    assert max(map(len, shown.splitlines())) <= 80
    assert len({line.index("│") for line in shown.splitlines() if "│" in line and "weights" not in line}) == 1


def test_only_a_terminal_is_shown_progress_and_it_is_wiped(run):
    words = "check", "sample/Qwen3-8B", FOLDER, "./gone"
    shown = run(*words, terminal="stderr", columns=80)[1]
    assert "Folders read: 1 of 2\x1b[K\rerror: There is no folder ./gone.\n" in shown
    assert "Models checked: 2 of 3\x1b[K\r" in shown and shown.endswith("\x1b[K")
    assert "\r" not in run(*words)[1]
