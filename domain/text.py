"""Bytes to text, however Windows, a shell or a spreadsheet saved them."""

import codecs

from domain.errors import BadInput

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
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def decode(content: bytes, what: str) -> str:
    """The text, with plain line ends and no byte order marks. `what` names it in a refusal: list, log or listing."""
    for start, kind in _NOT_TEXT.items():
        if content.startswith(start):
            raise BadInput(f"This is {kind}, not text. Save the {what} as plain text.")
    encoding = next((name for bom, name in _BOMS.items() if content.startswith(bom)), None)
    if encoding is None and content.count(0) > len(content) // 4:
        encoding = "utf-16-le" if content[1::2].count(0) > content[::2].count(0) else "utf-16-be"
    try:
        text = content.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        if encoding:
            raise BadInput(f"The {what} looks like {encoding.upper()} text, but is damaged or cut short.") from None
        text = content.decode("cp1252", "replace")  # what we look for is ASCII, which a wrong code page does not harm
    if "\0" in text:
        raise BadInput(f"The {what} holds binary data. Save it as plain text.")
    return text.replace("\ufeff", "").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
