import pytest

from domain.errors import BadInput
from domain.text import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_every_encoding_and_line_end_gives_the_same_text(encoding):
    assert decode("café\r\ntwo\rthree\n\x1a".encode(encoding), "log") == "café\ntwo\nthree\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"%PDF-1.7", "a PDF document, not text. Save the log as"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"a\0 and some more text", "The log holds binary data"),
        ("cut".encode("utf-16")[:-1], "UTF-16 text, but is damaged or cut short"),
    ],
)
def test_what_is_not_text_is_named(content, message):
    with pytest.raises(BadInput, match=message):
        decode(content, "log")
