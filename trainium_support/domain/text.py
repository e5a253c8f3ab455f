"""Bytes to text, however Windows, a shell or a spreadsheet saved them."""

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
_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# For chardet only, which takes the codes of terminals and DOS for binary data, and the lowest bytes for UTF-16.
_CONTROLS = bytes.maketrans(b"\1\2\3\a\b\x1a\x1b", b"\0\0\0    ")
_FEWEST_BYTES = 16  # chardet cannot judge only a few, so a shorter text is repeated
TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~]|)")


def decode(content: bytes, what: str, *, may_be_damaged: bool = False) -> str:
    """The text, with plain line ends and no byte order marks. `what` names it in a refusal: list, log or listing.

    A log `may_be_damaged`: it is often cut inside a character, or holds a few stray bytes from a crash.
    """
    import chardet

    for start, kind in _NOT_TEXT.items():
        if content.startswith(start):
            raise BadInput(f"This is {kind}, not text. Save the {what} as plain text.")
    narrow = "utf-8" if may_be_damaged else "cp1252"
    sample = content.translate(_CONTROLS) * (_FEWEST_BYTES if len(content) < _FEWEST_BYTES else 1)
    end = len(sample) - 3 if may_be_damaged else len(sample)  # what is left of a cut character misleads it
    allowed = ("utf-8", narrow, *_WIDE)
    found = chardet.detect(sample, max_bytes=max(end, 1), include_encodings=allowed, no_match_encoding=narrow)
    encoding = (found["encoding"] or narrow).lower()
    try:
        text = content.decode(encoding, "strict" if encoding in _WIDE and not may_be_damaged else "replace")
    except UnicodeDecodeError:
        raise BadInput(f"The {what} looks like {encoding.upper()} text, but is damaged or cut short.") from None
    if "\0" in text and (not may_be_damaged or text.count("\ufffd") > 1 + len(text) // 100):
        raise BadInput(f"The {what} holds binary data. Save it as plain text.")
    return text.replace("\0", "").replace("\ufeff", "").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def plain(text: str) -> str:
    """Without terminal colour codes."""
    return TERMINAL_CODES.sub("", text)
