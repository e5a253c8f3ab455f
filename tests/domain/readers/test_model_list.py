from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainium_support.domain import ids
from trainium_support.domain.errors import BadInput, TooLarge
from trainium_support.domain.readers.model_list import read_list

CLEAN = ["acme/One-8B", "acme/two", "solo"]
FORMS = {
    "lines": "acme/One-8B\nacme/two\nsolo\n",
    "commas": "acme/One-8B, acme/two,solo,",
    "semicolons": "acme/One-8B;acme/two;solo",
    "spaces": "acme/One-8B acme/two\nsolo",
    "two a line": "acme/One-8B,acme/two\nacme/two,solo",
    "urls": "https://huggingface.co/acme/One-8B/tree/main\nhf.co/acme/two?x=1#y\nhttps://huggingface.co/solo",
    "bullets": "# Ours\n\n- `acme/One-8B`\n* [x] **acme/two**\n3. [it](https://huggingface.co/solo)\n",
    "comments": "# prod, mostly\nacme/One-8B  # big, slow\n// acme/no\nacme/two\n\n\nsolo",
    "duplicates": "acme/One-8B\nACME/one-8b\nacme/two\nsolo\nsolo",
    "typography": " “acme/One–8B”\n\u00a0acme/two\u200b\nsolo",
    "json": '[\n  "acme/One-8B",\n  "acme/two",\n  "solo"\n]',
    "header": "Model\nacme/One-8B\nacme/two\nsolo",
    "csv": 'team,model_id,note\nml/core,acme/One-8B,"big,\nslow"\nweb,acme/two,\nweb,solo,n/a',
    "tsv": "id\tModel\tbase_model\n1\tacme/One-8B\tx/y\n2\tacme/two\t\n3\tsolo\t",
    "numbered": "#,Model\n1,acme/One-8B\n2,acme/two\n3,solo",
    "excel": "sep=;\r\nOur models, Q4;;\r\n;;\r\nOwner;Model ID;Cost\r\n"
    "ä;acme/One-8B;1,5\r\n;;\r\nb;acme/two;2\r\nc;solo;3\r\n",
    "title": "Models\n\nmodel,team\nacme/One-8B,a\nacme/two,b\nsolo,c",
    "markdown table": "| Model | Team |\n|---|:-:|\n| acme/One-8B | a |\n| `acme/two` | b |\n| solo | c |",
    "name beside url": "Name,Link\nOne,hf.co/acme/One-8B\nTwo,hf.co/acme/two\nSolo,hf.co/solo",
    "unknown header": "LLM,Owner\nacme/One-8B,ann\nacme/two,bo\nsolo,cy",
    "no header": "acme/One-8B,8\nacme/two,16\nsolo,1",
    "tickets": "ticket,model_id\n#12,acme/One-8B\n# acme/no\n# 14,acme/two\n15,solo",
    "trailing commas": "Models,\nacme/One-8B,acme/two,\nsolo,",
    "labels beside ids": "model,hf_path\nOne,acme/One-8B\nTwo,acme/two\nSolo,solo",
    "title with commas": "Models, Q4, draft\nmodel;size\nacme/One-8B;8\nacme/two;1\nsolo;2",
    "long cells": 'model,note\nacme/One-8B,"one\n"\nacme/two,"one\n# two"\nsolo,',
    "remarks": "- [One](https://hf.co/acme/One-8B) - big, slow\n- acme/two (prod)\n- solo",
    "old mac": "acme/One-8B\racme/two\rsolo",
}


def read(text):
    return read_list(text if isinstance(text, bytes) else text.encode(), lambda word: word == "solo")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_list(form):
    found = read(FORMS[form])
    assert (found.ids, found.unread) == (CLEAN, [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_every_encoding_reads_alike(encoding):
    found = read(FORMS["excel"].encode(encoding))
    assert (found.ids, found.unread) == (CLEAN, [])


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a/b\n\nthe big one\nc/d/e\n", [3, 4]),
        ("a/b\nhttps://huggingface.co/datasets/x/y", [2]),
        ("model,team\na/b,x\n,orphan\n=1+1,y", [3, 4]),
    ],
)
def test_a_line_that_cannot_be_read_is_reported_by_number(text, lines):
    found = read(text)
    assert (found.ids, [line.line for line in found.unread]) == (["a/b"], lines)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('model,note\na/b,"open\nc/d,x', "Line 2 opens a quote"),
        (b"PK\x03\x04rest", "workbook"),
        (b"a/b\0\1\2 and more text", "binary"),
        ("a/b".encode("utf-16")[:-1], "cut short"),
    ],
)
def test_an_ambiguous_file_names_the_cause(content, cause):
    with pytest.raises(BadInput, match=cause):
        read(content)


def test_limits():
    assert len(read("\n".join(f"a/m{n % 1000}" for n in range(2000))).ids) == 1000
    with pytest.raises(TooLarge, match="limit is 1,000"):
        read("\n".join(f"a/m{n}" for n in range(1001)))
    with pytest.raises(TooLarge, match="1 MB"):
        read(b" " * 1_000_001)


@given(st.binary(max_size=200) | st.text('ab/,;\t|"\n #-[]()model', max_size=60).map(str.encode))
def test_any_bytes_are_read_or_refused(content):
    with suppress(BadInput):
        assert all(map(ids.is_valid, read(content).ids))


@given(
    st.lists(st.from_regex(r"[a-z]{2,5}/[0-9a-c][a-z0-9]{0,4}", fullmatch=True), min_size=1, unique=True),
    st.lists(st.sampled_from(["\n", "\r\n", ",", "; ", "\t", "\n\n- ", " # note\n"]), min_size=1),
)
def test_no_id_is_lost_whatever_separates_them(names, separators):
    found = read("".join(name + separators[n % len(separators)] for n, name in enumerate(names)))
    assert (found.ids, found.unread) == (names, [])


@pytest.mark.parametrize("text", ["Org/Model,Team\na/b,x", "chat,a/b\nreview,a/b", "a/b\nModel\nTotal: 1"])
def test_headers_labels_and_totals_are_not_models(text):
    found = read(text)
    assert (found.ids, found.unread) == (["a/b"], [])


@pytest.mark.parametrize(
    ("text", "model_id"),
    [
        ("model/unheard-of", "unheard-of"),
        ("https://huggingface.co/a/b/blob/main/chat-7b.gguf?from=x/y", "a/b"),
        ("hf://a/chat-7b", "a/chat-7b"),
        ("https://huggingface.co/a/chat-7b.git", "a/chat-7b"),
        ("~/.cache/huggingface/hub/models--a--chat-7b/snapshots/abc", "a/chat-7b"),
        ("C:\\hub\\models--a--chat-7b", "a/chat-7b"),
        ("a/chat-7b_", "a/chat-7b_"),
    ],
)
def test_the_rest_of_an_address_is_no_second_model(text, model_id):
    found = read(text)
    assert (found.ids, found.unread) == ([model_id], [])


def test_one_line_of_too_many_cells_is_refused_as_too_large():
    with pytest.raises(TooLarge):
        read_list(b"a,b;" * 200_000, lambda name: False)
