"""Standard streams, files and Ctrl-C. Whatever goes wrong with them ends in a message, not a traceback."""

import json
import os
import re
import signal
import stat
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import BinaryIO, TextIO

from trainium_support.domain.errors import BadInput, over_limit

INTERRUPTED, PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE
_NARROWEST_COLUMN = 30
_GLUE = "\ue000"  # a space that rich does not break at; `printable` lets none through


class _Paragraph(str):
    """Prose, as against a command or a row, which must stay on one line."""


@contextmanager
def guarded() -> Iterator[None]:
    """Handles Ctrl-C, and ends only once all output is written."""
    is_ours = threading.current_thread() is threading.main_thread()
    is_ours = is_ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_ours:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        _to_stderr("")
        if sys.stdout:
            _to_stdout("")


def _interrupt(_: int, frame: FrameType | None) -> None:
    # A library that is being imported may swallow a KeyboardInterrupt, print it, or turn it into an ImportError.
    if any("importlib._bootstrap" in outer.f_code.co_filename for outer, _ in traceback.walk_stack(frame)):
        os._exit(INTERRUPTED)
    raise KeyboardInterrupt


def show(*lines: str) -> None:
    """The answer, on standard output."""
    _to_stdout(_laid_out(lines, on_stderr=False))


def show_json(answer: object) -> None:
    _to_stdout(f"{json.dumps(answer, indent=2)}\n")


def show_bytes(content: bytes) -> None:
    """With no change of encoding or line endings."""
    _to_stdout(content)


def say(message: str, *more: str) -> None:
    """A note, warning or error, on standard error."""
    _to_stderr(_laid_out((message, *more), on_stderr=True))


def show_progress(done: int, total: int, what: str = "Models checked") -> None:
    """On a terminal, until all are done. The cursor stays before it, so that a message takes its place."""
    if total > 1 and sys.stderr and sys.stderr.isatty():
        _to_stderr(f"{what}: {done} of {total}\x1b[K\r" if done < total else "\x1b[K")


def report_bug() -> None:
    _to_stderr(traceback.format_exc())


def table(rows: Sequence[Sequence[str]], *, indent: str = "", on_stderr: bool = False) -> list[str]:
    """A line for each row, wrapped if the stream that they are for is a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    width, lines = _terminal_width(sys.stderr if on_stderr else sys.stdout), []
    for row in rows:
        *first, last = (f"{printable(cell):{room}}  " for cell, room in zip(row, widths, strict=True))
        start = indent + "".join(first)
        lines += _wrapped(start, last.rstrip(), width) if width else [(start + last).rstrip()]
    return lines


def _terminal_width(stream: TextIO | None) -> int:
    with suppress(OSError):  # some consoles only pose as terminals
        if stream and stream.isatty():
            return os.get_terminal_size(stream.fileno()).columns
    return 0


def paragraphs(*texts: str) -> list[str]:
    """Lines that `show` and `say` wrap at their spaces, if their own stream is a terminal."""
    return list(map(_Paragraph, texts))


def _laid_out(lines: Sequence[str], *, on_stderr: bool) -> str:
    groups = (
        table([[line]], on_stderr=on_stderr) if line and isinstance(line, _Paragraph) else [line] for line in lines
    )
    return "".join(f"{printable(line)}\n" for group in groups for line in group)


def blocks(*groups: Sequence[str]) -> list[str]:
    """Their lines, with a blank one between those that have any."""
    return [line for group in groups if group for line in ("", *group)][1:]


def _wrapped(start: str, last: str, width: int) -> list[str]:
    """The last cell wraps beside the others, or else below them. A word and a “quoted command” stay whole."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.text import Text

    last = re.sub("“[^”]{,40}”|`[^`]{,40}`", lambda quoted: quoted[0].replace(" ", _GLUE), last)
    longest, above = max(map(cell_len, last.split()), default=0), []
    if start.strip() and cell_len(start) + max(longest, min(cell_len(last), _NARROWEST_COLUMN)) > width:
        above, start = _wrapped("", start.rstrip(), width), "    "
    # rich would cut a word that is wider than its column.
    lines = Text(last).wrap(Console(), max(width - cell_len(start), longest, 1))
    text = start + f"\n{' ' * cell_len(start)}".join(map(str, lines))
    return above + [line.replace(_GLUE, " ").rstrip() for line in text.split("\n") if line.strip()]


def printable(text: str) -> str:
    """Text from the dataset, a list or a log must not move the terminal's cursor."""
    return "".join(character if character.isprintable() else " " for character in text)


@contextmanager
def _or_refuse(action: str) -> Iterator[None]:
    """A closed pipe is no error: its reader has had enough."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BadInput(f"Cannot {action}: {error.strerror}.") from None


def _to_stdout(text: str | bytes) -> None:
    if sys.stdout is None:
        raise BadInput("Cannot write the answer: standard output is closed.")
    with _or_refuse("write the answer"):
        _write(sys.stdout, text)


def _to_stderr(text: str) -> None:
    if sys.stderr:
        with suppress(OSError):  # there is nowhere left to report it, and the exit code still tells
            _write(sys.stderr, text)


def _write(stream: TextIO, text: str | bytes) -> None:
    encoding = stream.encoding or "utf-8"
    try:
        if isinstance(text, bytes):
            stream.buffer.write(text)
        else:
            stream.write(text.encode(encoding, "replace").decode(encoding))
        stream.flush()
    except OSError:
        # Python would try again as it exits, then print the error and change the exit code.
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        raise


@contextmanager
def opened(name: str) -> Iterator[BinaryIO]:
    """A file to read, or standard input for `-`."""
    if name != "-":
        with _or_refuse(f"read {name}"), Path(name).open("rb") as file:
            yield file
    elif sys.stdin is None:
        raise BadInput("Cannot read standard input: it is closed.")
    else:
        with _or_refuse("read standard input"):
            yield sys.stdin.buffer


def read_file(name: str, most: int, what: str) -> bytes:
    with opened(name) as file:
        content = file.read(most + 1)
    if len(content) > most:
        raise over_limit(what, most)
    return content


def replace_own(path: Path, content: bytes, is_own: Callable[[Path], bool], what: str, *, force: bool) -> None:
    """Writes over nothing but a file that the same command wrote, unless `force` is given."""
    with _or_refuse(f"write {path}"):
        if not force and path.is_file() and path.stat().st_size > 0 and not is_own(path):
            raise BadInput(
                f"{path} already exists, and is not {what}. Give another name, or add --force to replace it."
            )
    write_file(path, content)


def write_file(path: Path, content: bytes) -> None:
    """Writes through a symbolic link. An earlier file keeps its permissions, and stays whole if writing fails."""
    with _or_refuse(f"write {path}"):
        mode = None
        with suppress(FileNotFoundError):
            mode = path.stat().st_mode
        if mode and not stat.S_ISREG(mode):
            path.write_bytes(content)  # a device or a pipe must not be replaced
            return
        target = path.resolve()
        partial = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            partial.write_bytes(content)
            if mode:
                partial.chmod(stat.S_IMODE(mode))
            partial.replace(target)
        finally:
            with suppress(OSError):
                partial.unlink()
