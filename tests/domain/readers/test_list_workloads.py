"""A row's context, batch and replicas are read, or refused with their line and text."""

import io
import json

import openpyxl
import pytest

from tests.domain.readers.test_list_accounting import BAD, GOOD, is_known, read
from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.model_list import Asked, read_list

FLEET = [Asked(GOOD, 32768, 8, 2), Asked(BAD), Asked(GOOD, 4096)]
RECORDS = [{"model": row.model, "context": row.context, "batch": row.batch, "replicas": row.replicas} for row in FLEET]
FORMS = {
    "csv": 'model,context,batch,replicas\nGOOD,"32,768",8,2\nBAD,,,\nGOOD,4k\nTotal,,,4',
    "counts first": "Replicas,Batch size,Context (tokens),Model\n2x,x8,32k tokens,GOOD\n-,-,-,BAD\n,,4 K,GOOD",
    "semicolons": "Fleet;;\nLLM;Context length;BatchSize;# of replicas\nGOOD;32,768;8,0;2\nBAD\nGOOD;4\u202f096;n/a",
    "tsv": "repo\tmax_model_len\tmax_num_seqs\treplicaCount\nGOOD\t32768.0\t8.0\t2.0\nBAD\t\t\t\nGOOD\t4096\t\t",
    "markdown": "| Model | **Context** | Batch | Copies |\n|-|-|-|-|\n| GOOD | `32k` | 8 | 2 |\n| BAD | — | | |\n"
    "| GOOD | 4k | | |\n\nWe like BAD best of all.",
    "aligned": "model  ctx  batch  replicas\nGOOD  32k  8  2\nBAD\nGOOD  4k  -  -",
    "agreeing columns": "model,context,max_model_len,batch,replicas\nGOOD,32k,32768,8,2\nBAD\nGOOD,,4k",
    "json": json.dumps(RECORDS),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "yaml": "models:\n- name: GOOD\n  context: 32k\n  batch: 8\n  replicas: 2\n- BAD\n- {name: GOOD, context: 4k}",
    "labels": "models:\n  a: {model: GOOD, context: 32k, batch: 8, replicas: 2}\n  b: {model: BAD, batch: ~}\n"
    "  c: {model: GOOD, context: 4k}",
    "keys": "GOOD:\n  context: 32k\n  batch: 8\n  replicas: 2\nBAD: {}\nGOOD:\n  context: 4k",
    "flags": "- args: --model GOOD --max-model-len 32k --max-num-seqs=8 --replicas 2\n- args: --model BAD\n"
    "- args: [--model, GOOD, --max-model-len, 4096]",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_rows(form):
    found = read(FORMS[form])
    assert (found.rows, found.unread, found.maybe) == (FLEET, [], [])


def test_a_workbook_and_a_chosen_column_give_them_too():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for cells in [list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]:
        book.active.append(cells)
    book.save(file)
    assert read_list(file.getvalue(), is_known).rows == FLEET
    assert read(FORMS["csv"], "model").rows == read(FORMS["json"], "model").rows == FLEET


@pytest.mark.parametrize("column", ["context", "batch", "replicas"])
@pytest.mark.parametrize("cell", ["32.768", "1.000", "1.5", "1,5", "8-16", "0", "-8", "TBD", "4k/8k", "99m", BAD])
def test_an_ambiguous_cell_is_refused_with_its_line_and_text(column, cell):
    with pytest.raises(BadInput, match=f"Line 3: The {column} .*“{cell}”"):
        read(f"model;{column}\nGOOD;1\nGOOD;{cell}")


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        ("model,context,max_model_len\nGOOD,32k,8k", "“32k”.*“8k”"),
        ("model,context,batch\nGOOD,32,768,8", "“32,768”"),
        ("model  context  batch\nGOOD            8", f"“{GOOD}, 8”"),
        ("models:\n- {model: GOOD, context: [4k, 8k]}", "“4k or 8k”"),
        ("model,replicas\nGOOD,10001", "10,000.*“10001”"),
    ],
)
def test_a_row_that_could_be_misread_is_refused(text, quoted):
    with pytest.raises(BadInput, match=f"Line 2.*{quoted}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        ("model,Context (k)\nGOOD,32", "Context (k)"),
        ("replicas: 3\nspec:\n  model: GOOD", "replicas: 3"),
        ("chat: GOOD\ncontext: 32k", "context: 32k"),
    ],
)
def test_a_number_that_is_not_used_is_named(text, skipped):
    found = read(text)
    assert (found.rows, found.unread, [entry.text for entry in found.skipped]) == ([Asked(GOOD)], [], [skipped])


def test_a_row_that_leaves_out_a_listed_models_owner_keeps_its_workload():
    assert read("model,context\nGOOD,4k\nLynx-8B,32k").rows == [Asked(GOOD, 4096), Asked(GOOD, 32768)]
    assert read("- Lynx-8B\n  - https://hf.co/GOOD").rows == [Asked(GOOD)]
    assert read("model,context\nGOOD,\ncorp/Lynx-8B,\nLynx-8B,32k").rows[2] == Asked("Lynx-8B", 32768)
    assert read("model,replicas,note\nGOOD (Lynx-8B),2,\nBAD,,was Lynx-8B").rows == [
        Asked(GOOD, replicas=2),
        Asked(BAD),
    ]


def test_a_label_that_is_named_batch_still_has_a_model():
    assert read("chat: GOOD\nbatch: BAD").ids == [GOOD, BAD]
