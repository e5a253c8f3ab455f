"""Bytes to text, however Windows, a shell or a spreadsheet saved them."""

import json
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
TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~]|)")


def decode(content: bytes, what: str) -> str:
    """The text, with plain line ends and no byte order marks. `what` names it in a refusal."""
    from charset_normalizer import from_bytes

    _refuse_other_formats(content, what)
    # Given more to choose from, it takes some short lists for Chinese.
    encodings = [json.detect_encoding(content).removesuffix("-sig"), "cp1252"]
    found = from_bytes(content, cp_isolation=encodings, threshold=1.0, preemptive_behaviour=False).best()
    if found is None or "\0" in str(found):
        raise BadInput(f"The {what} holds binary data, or is damaged or cut short. Save it as plain text.")
    return _tidy(str(found))


def decode_log(content: bytes) -> str:
    """A log is Unicode, but often cut inside a character, or with a few stray bytes from a crash."""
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
