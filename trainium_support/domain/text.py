"""Bytes to text, however Windows, a shell or a spreadsheet saved them."""

import json
import logging
import re

from trainium_support.domain.errors import BadInput

_NOT_TEXT = {
    b"PK\x03\x04": "a workbook, document or zip archive",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook or Word document",
    b"PAR1": "a Parquet file",
    b"%PDF": "a PDF document",
    b"\x1f\x8b": "a gzip archive",
    b"{\\rtf": "a rich text (RTF) document",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
}
_HOLE = re.compile(rb"\A(?:\0{4,}|\0+(?=[^\0]{8}))")
"""Emptying a log that is still being written leaves NULs at its start, more than UTF-16 or UTF-32 has there."""
TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~]|)")

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it takes an empty file for a damaged one


def decode(content: bytes, what: str) -> str:
    """The text, with plain line ends and no byte order marks. `what` names it in a refusal."""
    from bs4 import UnicodeDammit

    _refuse_other_formats(content, what)
    # The first that fits. Libraries that guess take some short lists for Chinese, or UTF-8 for a code page.
    encodings = [json.detect_encoding(content), "windows-1252", "latin-1"]
    text = UnicodeDammit(content, user_encodings=encodings).unicode_markup or ""
    if "\0" in text:
        raise BadInput(f"The {what} holds binary data, or is damaged or cut short. Save it as plain text.")
    return _tidy(text)


def decode_log(content: bytes) -> str:
    """A log is Unicode, but often cut inside a character, or with a few stray bytes from a crash."""
    content = _HOLE.sub(b"", content, count=1)
    _refuse_other_formats(content, "log")
    text = content.decode(json.detect_encoding(content), "replace")
    if b"\0" in content and text.count("\ufffd") > 1 + len(text) // 100:
        raise BadInput("The log holds binary data. Save it as plain text.")
    return _tidy(text.replace("\0", ""))


def _refuse_other_formats(content: bytes, what: str) -> None:
    for start, kind in _NOT_TEXT.items():
        if content.startswith(start):
            raise BadInput(f"This is {kind}, not text. Save the {what} as plain text.")


def _tidy(text: str) -> str:
    return text.replace("\ufeff", "").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def plain(text: str) -> str:
    """Without terminal colour codes."""
    return TERMINAL_CODES.sub("", text)
