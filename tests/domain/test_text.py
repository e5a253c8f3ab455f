import pytest

from trainium_support.domain.errors import BadInput
from trainium_support.domain.text import decode, decode_log


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_every_encoding_and_line_end_gives_the_same_text(encoding):
    assert decode("café\r\ntwo\rthree\n\x1a".encode(encoding), "log") == "café\ntwo\nthree\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"%PDF-1.7", "a PDF document, not text. Save the log as"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"a\0 and some more text", "The log holds binary data"),
        ("“a/b”".encode("utf-16-le"), "Save it as plain text"),  # with no mark, the first letter must tell
        ("cut".encode("utf-16")[:-1], "damaged or cut short"),
    ],
)
def test_what_is_not_text_is_named(content, message):
    with pytest.raises(BadInput, match=message):
        decode(content, "log")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
@pytest.mark.parametrize("text", ["", "a", "é", "a/b", "\x1b[1ma/b\x1b[m\n" * 9, "1%\b\b2%\a", "50%|██▌ | 1/2 done"])
def test_short_text_and_terminal_output_are_read(text, encoding):
    assert decode(text.encode(encoding), "list") == decode_log(text.encode(encoding)) == text


def test_a_stray_byte_spoils_nothing_else_in_a_log():
    assert decode_log(b"\x96" + "██ “x” failed".encode()) == "\ufffd██ “x” failed"


@pytest.mark.parametrize("text", ["a/b\xa0\nc/d\n", "“a/b”\n", "a/b # Größe\n", "modèle,coût\na/b,3 €\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_short_list_is_not_taken_for_another_code_page(text, encoding):
    assert decode(text.encode(encoding), "list") == text


def test_utf_8_full_of_symbols_is_still_utf_8():
    text = "→a/b│\néc/d # ✅ü•\n"
    assert decode(text.encode(), "list") == text


def test_an_accent_far_into_a_list_is_read():
    assert decode(("a/b\n" * 100_000 + "café\n").encode("cp1252"), "list").endswith("café\n")


@pytest.mark.parametrize("text", ["acme/Fox-2B,نموذج جيد\n", "a/b,Łódź\n", "model,名前\na/b,モデル\n"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_other_alphabets_are_read_without_a_byte_order_mark(text, encoding):
    assert decode(text.encode(encoding), "list") == text


@pytest.mark.parametrize(("hole", "encoding"), [(1, "utf-8"), (3, "utf-8"), (4_097, "utf-8"), (64, "utf-16-le")])
def test_a_log_that_was_emptied_while_it_was_written_reads_like_a_clean_one(hole, encoding):
    text = "RuntimeError: “x” failed\n"
    assert decode_log(b"\0" * hole + text.encode(encoding)) == text
