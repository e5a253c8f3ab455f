"""Reading a team's own runs."""

import gc
import json
import weakref
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainium_support import data_loader
from trainium_support.domain import limits
from trainium_support.domain.dataset.normalise import UNREADABLE
from trainium_support.domain.errors import BadInput, NoResults
from trainium_support.service.loading.run_files import read_runs, runs_in

HEADER = "model_id,result,neuronx_cc,transformers,tested_at"
ROW = {"model_id": "team/bot", "result": "PASS", "neuronx_cc": "2.27.1", "transformers": "5.20"}
STACK = ("trn2", "2.27.1", "transformers", "5.20")


@pytest.fixture
def read(tmp_path):
    def read(content, name="runs.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_runs(tmp_path / name)

    return read


def parquet(rows):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue().to_pybytes()


def test_a_recorded_file_loads(read):
    folder = "/cache/models--team--bot/snapshots/1"
    row = ROW | {"model_id": folder, "weights_sha256": "0123", "neuron_cores": 4, "wall_s": 61.7, "error": "a\ud800\nb"}
    line = json.dumps(row).replace('"5.20"', "5.20")
    (run,) = read(f"{line}\n\n", "runs.jsonl")
    assert (run.model_id, run.stack, run.passed, run.cores, run.wall_s) == (folder, STACK, True, 4, 62)
    assert (run.text("weights_sha256"), run.text("error")) == ("0123", "a?\nb")
    for cut in (f"{line}\n\n{line[:40]}", f"[\n{line},\n{line}", f'{line}\n\n{line[:-1]}, "Result": "FAIL"}}'):
        with pytest.raises(BadInput, match="line 3"):
            read(cut)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_loads(read, indent):
    runs = read(json.dumps([ROW, ROW | {"result": "Timeout"}], indent=indent))
    assert [(run.result, run.failed) for run in runs] == [("PASS", False), ("TIMEOUT", True)]


@pytest.mark.parametrize(
    ("target", "chip"), [("trn2.3xlarge", "trn2"), ("ml.trn3en.24xlarge", "trn3"), ("Trainium 2", "trn2")]
)
def test_an_instance_names_its_chip(read, target, chip):
    assert read(json.dumps(ROW | {"target": target}))[0].stack.target == chip


@pytest.mark.parametrize(
    ("cpu_match", "is_clean"),
    [(value, True) for value in (None, "Y", "yes", True, "~ near-tie")]
    + [(value, False) for value in ("no", "No, from token 4", False, "differs", "yes, but not all", "Y/N", "n/a")],
)
def test_only_a_yes_is_a_clean_pass(read, cpu_match, is_clean):
    assert read(json.dumps(ROW | {"cpu_match": cpu_match}))[0].clean_pass == is_clean


def test_the_columns_of_a_workload_outrank_the_notes(read):
    row = ROW | {"notes": "Run with the starter script, base a/b, context 64, batch 2.", "context": "32k"}
    assert read(json.dumps(row))[0].workload == (32768, 2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", "|"])
def test_a_typed_table_loads(read, separator, encoding):
    lines = [
        "Our runs, by hand",
        "",
        "Model ID,RESULT,neuronx-cc,Transformers,HBM peak GB",
        "https://huggingface.co/team/bot/tree/main,passed,2.27.1,5.20,@",
        ",,,,",
        "./my bot,Fail,2.27.1,5.20,",
    ]
    runs = read("\r\n".join(lines).replace(",", separator).replace("@", '"12,5"').encode(encoding))
    assert [(run.model_id, run.result, run.stack, run.hbm_peak_gb) for run in runs] == [
        ("team/bot", "PASS", STACK, 12.5),
        ("./my bot", "FAIL", STACK, None),
    ]


@pytest.mark.parametrize(
    "written",
    [
        "2026-02-01",
        "2026/2/1",
        "20260201",
        "46054",
        "2026-02-01T00:00Z",
        "1 Feb 2026",
        "February 1, 2026",
        "2026-02-01T01:00:00+01:00",
    ],
)
def test_dates(read, written):
    (run,) = read(f'{HEADER}\nteam/bot,PASS,2.27.1,5.20,"{written}"')
    assert run.tested_at == datetime(2026, 2, 1, tzinfo=UTC)


@pytest.mark.parametrize("written", ["01/02/2026", "1.2.26", "Feb 2026", "5", "yesterday", "2026-02-01 9:00 CST"])
def test_an_unclear_date_is_not_guessed(read, written):
    with pytest.raises(BadInput, match=r"line 2 .* not one clear date"):
        read(f"{HEADER}\nteam/bot,PASS,2.27.1,5.20,{written}")


@pytest.mark.parametrize(("clear", "month"), [("11/25/2026", 12), ("25/11/2026 9:30", 3)])
def test_one_clear_date_tells_how_to_read_the_rest(read, clear, month):
    runs = read(f"{HEADER}\na/b,PASS,2.27.1,5.20,12/03/2026\na/b,PASS,2.27.1,5.20,{clear}")
    assert [run.tested_at.month for run in runs] == [month, 11]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",PASS,2.27.1,5.20,", "no model_id"),
        ("my bot,PASS,2.27.1,5.20,", "names no model"),
        ("a/b,PASS,2.27.1,5.2", "cut short"),
        ("a/b,PASS,2.27.1,,", "no library_version"),
        ("a/b,PASS,latest,5.20,", "is not a version"),
        ("a/b,untested,2.27.1,5.20,", "nothing was run"),
        ("a/b,PASS,2.27.1,5,20,2026-02-01", "more cells than the header"),
        ('"a/b,PASS,2.27.1,5.20', "not closed"),
    ],
)
def test_a_bad_row_is_refused_by_its_line(read, row, cause):
    with pytest.raises(BadInput, match=f"runs.csv.*line 4 .*{cause}"):
        read(f'{HEADER}\nx/1,FAIL,2.27.1,5.20,"\n"\n{row}\nx/2,PASS,2.27.1,5.20,\n')


@pytest.mark.parametrize("cell", [{"wall_s": "1.234"}, {"target": "gpu"}, {"context": "long"}, {"cores": "2.5"}])
def test_an_unclear_cell_is_not_guessed(read, cell):
    with pytest.raises(BadInput, match="line 1"):
        read(json.dumps(ROW | cell))


def test_parquet(read):
    moment = datetime(2026, 2, 1, tzinfo=UTC)
    (run,) = read(parquet([ROW | {"tested_at": moment, "tp": 2.0, "batch": 8.0}]), "r.parquet")
    assert (run.stack, run.tested_at, run.cores, run.workload.batch) == (STACK, moment, 2, 8)


SHARED = pa.array(["x" * 100_000] * 50)


@pytest.mark.parametrize(
    ("column", "options"),
    [
        (SHARED, {}),
        (SHARED.dictionary_encode(), {}),
        (SHARED.cast(pa.string_view()), {}),
        (pa.ListArray.from_arrays([0, 50], SHARED), {}),
        (pa.StructArray.from_arrays([SHARED], ["a"]), {}),
        (SHARED.cast(pa.binary()).cast(pa.binary(100_000)), {}),
        (SHARED, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
    ],
)
def test_parquet_is_bounded_by_what_it_expands_to(monkeypatch, column, options):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"error": column}), sink, compression="zstd", data_page_size=10**8, **options)
    content = sink.getvalue().to_pybytes()
    assert len(data_loader.read_parquet(content)) == len(column)
    monkeypatch.setattr(limits, "ANY_EXPANSION_BYTES", 1_000_000)
    with pytest.raises(data_loader.BadFile, match="expands"):
        data_loader.read_parquet(content)


def test_no_damage_to_a_parquet_files_footer_ends_the_process():
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"model_id": ["a/b", "c/d"], "n": [1, 2]}), sink, store_schema=False, row_group_size=1)
    good, refused = sink.getvalue().to_pybytes(), 0
    for place in range(len(good) - 8 - int.from_bytes(good[-8:-4], "little"), len(good)):
        for byte in (b"\0", b"\4"):
            try:
                data_loader.read_parquet(good[:place] + byte + good[place + 1 :])
            except (data_loader.BadFile, *UNREADABLE):
                refused += 1
    assert refused > 100


def test_reading_a_parquet_file_keeps_nothing_of_its_caller_alive():
    def read():
        table, sink = pa.table({"model_id": ["a/b"]}), pa.BufferOutputStream()
        pq.write_table(table, sink)
        data_loader.read_parquet(sink.getvalue().to_pybytes())
        return weakref.ref(table)

    held = read()
    gc.collect()
    assert held() is None


COLUMNS = [*ROW, "tested_at", "target", "context", "notes", "cores", "wall_s", "library", "weights_sha256"]
VALUES = st.text(max_size=4) | st.sampled_from(
    [
        "9999-12-31T23:59-09:00",
        "0001-01-01T00:00+09:00",
        "1/2/3",
        "1:99999999999",
        "9" * 5_000,
        "1e999",
        "\ud800",
        "2.29",
    ]
)
SAVED = [json.dumps([ROW]).encode(), f"{HEADER}\na/b,PASS,2.27.1,5.20,1 Feb 2026\n".encode(), parquet([ROW, ROW])]


@st.composite
def damaged(draw, contents):
    content = bytearray(draw(st.sampled_from(contents)))
    for place, byte in draw(st.lists(st.tuples(st.integers(0, len(content) - 1), st.integers(0, 255)), max_size=4)):
        content[place] = byte
    return bytes(content)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(damaged(SAVED) | st.dictionaries(st.sampled_from(COLUMNS), VALUES).map(lambda c: json.dumps(ROW | c).encode()))
def test_any_file_gives_runs_or_a_refusal(content):
    with suppress(BadInput, data_loader.BadFile):
        assert all(run.own and all(run.stack) and run.place for run in runs_in(content))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(damaged(SAVED[-1:]))
def test_any_parquet_file_gives_results_or_a_refusal(content):
    with suppress(NoResults):
        assert data_loader.load([("file", lambda: data_loader.read_parquet(content))]).runs


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,size\nbot,3\n", "no header with the columns"),
        ('{"model_type": "llama"}', "line 1 has no model_id"),
        (parquet([ROW, ROW | {"neuronx_cc": None}]), "row 2 has no neuronx_cc"),
        ("model_id,result,Result\na/b,PASS,FAIL", "line 2 gives result twice"),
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
    assert read("") == read(HEADER) == []
    with pytest.raises(BadInput, match="No such file"):
        read_runs(tmp_path / "missing.jsonl")
