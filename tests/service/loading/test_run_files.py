"""Reading a team's own runs."""

import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from trainium_support.domain.errors import BadInput
from trainium_support.service.loading.run_files import read_runs

HEADER = "model_id,result,neuronx_cc,transformers,tested_at"
ROW = {"model_id": "team/bot", "result": "PASS", "neuronx_cc": "2.27.1", "transformers": "5.20"}
STACK = ("trn2", "2.27.1", "transformers", "5.20")


@pytest.fixture
def read(tmp_path):
    def read(content, name="runs.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_runs([tmp_path / name])

    return read


def parquet(rows):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue().to_pybytes()


def test_a_recorded_file_loads_though_its_last_line_is_half_written(read):
    folder = "/cache/models--team--bot/snapshots/1"
    row = ROW | {"model_id": folder, "weights_sha256": "0123", "neuron_cores": 4, "wall_s": 61.7, "error": "a\ud800\nb"}
    line = json.dumps(row).replace('"5.20"', "5.20")
    (run,), problems = read(f"{line}\n\n{line[:40]}", "runs.jsonl")
    assert (run.model_id, run.stack, run.passed, run.cores, run.wall_s) == (folder, STACK, True, 4, 62)
    assert (run.text("weights_sha256"), run.text("error")) == ("0123", "a?\nb")
    assert problems == ["runs.jsonl, line 3 was skipped: it is cut short, or is not a JSON object."]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", "|"])
def test_a_typed_table_loads(read, separator, encoding):
    lines = [
        "Our runs, by hand",
        "",
        "Model ID,RESULT,neuronx-cc,Transformers,HBM peak GB",
        "https://huggingface.co/team/bot/tree/main,passed,2.27.1,5.20,@",
        ",,,,",
        "./my bot,Fail,2.27.1,5.20",
    ]
    runs, problems = read("\r\n".join(lines).replace(",", separator).replace("@", '"12,5"').encode(encoding))
    assert [(run.model_id, run.result, run.stack, run.hbm_peak_gb) for run in runs] == [
        ("team/bot", "PASS", STACK, 12.5),
        ("./my bot", "FAIL", STACK, None),
    ]
    assert problems == []


@pytest.mark.parametrize(
    "written",
    [
        "2026-02-01",
        "2026/2/1",
        "20260201",
        "2026-02-01T00:00Z",
        "1 Feb 2026",
        "February 1, 2026",
        "2026-02-01T01:00:00+01:00",
    ],
)
def test_dates(read, written):
    (run,), problems = read(f'{HEADER}\nteam/bot,PASS,2.27.1,5.20,"{written}"')
    assert (run.tested_at, problems) == (datetime(2026, 2, 1, tzinfo=UTC), [])


@pytest.mark.parametrize("written", ["01/02/2026", "1.2.26", "Feb 2026", "5", "yesterday", "2026-02-01 9:00 CST"])
def test_an_unclear_date_is_not_guessed(read, written):
    (run,), (problem,) = read(f"{HEADER}\nteam/bot,PASS,2.27.1,5.20,{written}")
    assert run.tested_at is None
    assert problem.startswith(f"runs.csv, line 2: “{written}” is not one clear date")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",PASS,2.27.1,5.20", "no model_id"),
        ("a/b,PASS", "no neuronx_cc"),
        ("a/b,PASS,2.27.1,", "no library_version"),
        ("a/b,PASS,latest,5.20", "“latest”, is not a version"),
        ("a/b,ok,2.27.1,5.20", "“ok”, is neither PASS nor FAIL"),
        ("a/b,PASS,2.27.1,5,20,2026-02-01", "more cells than the header"),
        ('"a/b,PASS,2.27.1,5.20', "not closed"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_load(read, row, cause):
    runs, (problem,) = read(f'{HEADER}\nx/1,FAIL,2.27.1,5.20,"\n"\n{row}\nx/2,PASS,2.27.1,5.20\n')
    assert [run.model_id for run in runs] == ["x/1", "x/2"]
    assert problem.startswith("runs.csv, line 4 was skipped: ")
    assert cause in problem


def test_a_point_that_may_mark_thousands_is_not_guessed(read):
    (run,), (problem,) = read("model_id;result;neuronx_cc;transformers;wall_s\nteam/bot;PASS;2.27.1;5.20;1.234")
    assert run.wall_s is None
    assert "line 2: wall_s “1.234” can be read two ways" in problem


def test_parquet(read):
    moment = datetime(2026, 2, 1, tzinfo=UTC)
    (run,), problems = read(parquet([ROW | {"tested_at": moment, "tp": 2.0}, ROW | {"neuronx_cc": None}]), "r.parquet")
    assert (run.stack, run.tested_at, run.cores) == (STACK, moment, 2)
    assert problems == ["r.parquet, row 2 was skipped: it has no neuronx_cc."]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,size\nbot,3\n", "no header with the columns"),
        ('{"model_type": "llama"}', "no row with model_id and result"),
        ('{\n"model_type": "llama"\n}', "no row with model_id and result"),
        ("model_id,result,Result\n", "two columns named result"),
        (b"PK\x03\x04", "workbook"),
        (parquet([ROW])[:-9], "cut short"),
        (parquet([ROW | {"transformers": 5.2}]), "stores transformers as a number"),
    ],
    ids=range(7),
)
def test_what_is_no_table_of_runs_is_refused(read, content, cause):
    with pytest.raises(BadInput, match=f"runs.csv.*{cause}"):
        read(content)


def test_a_missing_file_is_refused_but_one_without_runs_yet_is_not(read, tmp_path):
    assert read("") == read(HEADER) == ([], [])
    with pytest.raises(BadInput, match="No such file"):
        read_runs([tmp_path / "missing.jsonl"])
