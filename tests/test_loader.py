import io
import subprocess
import sys
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.dataset import NEW, OLD, files, load, parquet, row, table
from tests.support.server import ROOT
from trainium_support.data_loader import NoResults, read_frame
from trainium_support.domain import limits
from trainium_support.domain.dataset.catalog import Catalog
from trainium_support.domain.dataset.facts import HubData
from trainium_support.domain.dataset.results import KNOWN_COLUMNS
from trainium_support.service.answers import export
from trainium_support.service.loading.store import Store
from trainium_support.settings import Settings

GOOD = parquet([row("acme/good")])


def test_every_layout_loads_and_no_column_is_lost():
    results = load(
        parquet([row("a/tp", tp=4)], without=("neuron_cores", "target")),
        parquet([row("a/new", cores=2, diffusers="0.41.0", exclusion=None, sizes=[1, 2], score=1)]),
        parquet([row("a/text", cores="8", wall_s="59", hbm_peak_gb="0.9", tested_at="2026-01-02", score="high")]),
    )
    assert results.problems == []
    assert [(run.cores, run.stack) for run in results.runs] == [(4, NEW), (2, NEW), (8, NEW)]
    assert results.runs[1].extras == {"diffusers": "0.41.0", "sizes": "[1, 2]", "score": "1"}
    text = results.runs[2]
    assert (text.wall_s, text.hbm_peak_gb, text.tested_at) == (59, 0.9, datetime(2026, 1, 2, tzinfo=UTC))
    assert text.extras == {"score": "high"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GOOD[:-40], "cut short"),
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (parquet([row("a/b")], without=["model_id"]), "no model_id column"),
        (b"<html>", "not Parquet"),
    ],
    ids=["truncated", "empty", "lfs", "no model_id", "html"],
)
def test_a_bad_file_is_named_and_the_others_load(content, cause):
    results = load(content, GOOD)
    assert [run.model_id for run in results.runs] == ["acme/good"]
    assert len(results.problems) == 1 and "f0.parquet" in results.problems[0] and cause in results.problems[0]
    with pytest.raises(NoResults, match=cause):
        load(content)


def test_bad_rows_and_values_are_named():
    rows = [row("a/ok", wall_s="1"), row(" ", wall_s=None), row("a/x", None, wall_s=None), row("a/y", wall_s="soon")]
    results = load(parquet(rows))
    assert [(run.model_id, run.wall_s) for run in results.runs] == [("a/ok", 1), ("a/y", None)]
    assert results.problems == [
        "f0.parquet: wall_s cannot be read (“soon”) and was left empty in row 4.",
        "f0.parquet: 1 row was rejected for having no model_id (row 2).",
        "f0.parquet: 1 row was rejected for having no result (row 3).",
    ]


def test_a_row_without_versions_joins_its_files_stack_only_if_there_is_one():
    bare = {"model_id": "a/left-out", "result": "excluded"}
    trn3 = NEW._replace(target="trn3")
    run = load(parquet([row("a/b", stack=trn3), bare])).runs[1]
    assert (run.stack, run.result) == (trn3, "EXCLUDED")
    assert (
        "no compiler and library version (row 3)"
        in load(parquet([row("a/b"), row("a/b", stack=OLD), bare])).problems[0]
    )


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(("failed_on", "kept"), [(2, "FAIL"), (1, "FAIL"), (None, "PASS")])
def test_one_row_for_a_model_on_a_stack(step, failed_on, kept):
    when = failed_on and datetime(2026, 12, failed_on, tzinfo=UTC)
    runs = load(*[parquet([row("a/b")]), parquet([row("A/B", "FAIL", tested_at=when)])][::step]).runs
    catalog = Catalog(runs, HubData())
    assert (catalog.row_count, catalog.find("a/b").rows[NEW].result) == (1, kept)


@pytest.mark.parametrize("limit", ["FILE_BYTES", "FILE_ROWS", "UNCOMPRESSED_BYTES"])
def test_a_file_past_a_limit_is_refused_before_it_is_read(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    monkeypatch.delattr(pq.ParquetFile, "iter_batches")
    with pytest.raises(NoResults, match="limit"):
        load(parquet([row("a/b"), row("a/c")]))


def test_a_repeated_value_counts_at_its_true_size(monkeypatch):
    monkeypatch.setattr(limits, "UNCOMPRESSED_BYTES", 1_000_000)
    with pytest.raises(NoResults, match="when uncompressed"):
        load(parquet([row("a/b", run_py="x" * 10_000)] * 1000))


def test_the_dataset_as_a_whole_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "DATASET_ROWS", 1)
    assert "f1.parquet was skipped: it is past the limit of 1 rows" in load(GOOD, GOOD).problems[0]


VALUES = [
    (st.text(max_size=5), pa.string()),
    (st.text(max_size=5), pa.large_string()),
    (st.sampled_from(["PASS", "1", "2.5"]), pa.dictionary(pa.int8(), pa.string())),
    (st.binary(max_size=4), pa.binary()),
    (st.integers(-(2**63), 2**63 - 1), pa.int64()),
    (st.floats(), pa.float64()),
    (st.booleans(), pa.bool_()),
    (st.dates(), pa.date32()),
    (st.integers(-(2**62), 2**62), pa.timestamp("us")),
    (st.lists(st.integers(0, 9), max_size=2), pa.list_(pa.int64())),
    (st.none(), pa.null()),
]


@st.composite
def odd_files(draw):
    base = table([row("a/one"), row("a/two", "FAIL")])
    columns = dict(zip(base.column_names, base.columns, strict=True))
    for name in draw(st.sets(st.sampled_from([*KNOWN_COLUMNS, "extra", "extra"]), max_size=5)):
        values, kind = draw(st.sampled_from(VALUES))
        columns[name] = pa.array(draw(st.lists(st.none() | values, min_size=2, max_size=2)), kind)
    dropped = draw(st.sets(st.sampled_from(sorted(columns)), max_size=3))
    return pa.table({name: column for name, column in columns.items() if name not in dropped})


@given(st.lists(odd_files(), max_size=3))
def test_any_columns_of_any_type_load_or_are_named(tables):
    results = load(*map(parquet, tables), GOOD)
    read = [
        t for n, t in enumerate(tables) if not any(p.startswith(f"f{n}.parquet was skipped") for p in results.problems)
    ]
    assert len(results.table) == 1 + sum(map(len, read))
    assert {name for t in read for name in t.column_names} <= set(results.table.column_names)
    assert len(results.runs) == len(results.table) or any("rejected" in problem for problem in results.problems)
    assert all(run.versions and isinstance(run.extras, dict) for run in results.runs)
    assert Catalog(results.runs, HubData()).find("acme/good").rows[NEW].result == "PASS"


def test_an_exclusion_never_hides_a_run():
    later = row("a/b", "EXCLUDED", tested_at=datetime(2026, 12, 9, tzinfo=UTC))
    assert Catalog(load(parquet([row("a/b", "FAIL"), later])).runs, HubData()).find("a/b").rows[NEW].result == "FAIL"


def test_a_compiler_with_and_without_its_build_is_one_stack_unless_there_are_two_builds():
    def compilers(*names):
        return {run.stack.compiler for run in load(*(parquet([row("a/b", neuronx_cc=name)]) for name in names)).runs}

    assert compilers("2.1", "2.1+a") == {"2.1+a"}
    assert compilers("2.1", "2.1+a", "2.1+b") == {"2.1", "2.1+a", "2.1+b"}


def test_a_date_that_python_cannot_hold_spoils_only_its_cell():
    far = table([row("a/b")]).append_column("seen", pa.array([2**60], pa.timestamp("us")))
    runs = load(parquet(far), parquet([row("a/c", seen="today")])).runs
    assert [run.extras["seen"] for run in runs] == ["(unreadable)", "today"]


@pytest.mark.parametrize("spell", [str.upper, str.title, lambda name: f" {name.replace('_', '-')}"])
def test_a_known_column_is_read_however_it_is_spelled(spell):
    values = row("a/b", stack=NEW._replace(target="trn3"), cores=4)
    results = load(parquet([{spell(name): value for name, value in values.items()}]))
    assert [(run.stack.target, run.cores, run.extras) for run in results.runs] == [("trn3", 4, {})]
    assert results.problems == []


def test_of_two_spellings_the_usual_one_decides_and_the_other_fills_gaps():
    results = load(parquet([{"Target": "trn3"} | row("a/b", target=None), row("a/c", Target="trn3")]))
    assert [run.stack.target for run in results.runs] == ["trn3", "trn2"]
    assert results.problems == ["f0.parquet: the columns “target” and “Target” disagree, and the first was used."]


@pytest.mark.parametrize("kind", [pa.float64(), pa.float32()])
@pytest.mark.parametrize(("own", "read"), [(None, "5.2"), ("5.20", "5.20"), ("5.20.2", "5.20.2"), ("5.21.0", "5.2")])
def test_a_version_stored_as_a_number_is_named_and_mended_where_the_row_tells_how(kind, own, read):
    bare = table([row("a/b", transformers=own)], without=["library_version"])
    results = load(parquet(bare.append_column("library_version", pa.array([5.20], kind))))
    assert results.runs[0].stack.library_version == read
    assert len(results.problems) == 1 and "library_version is stored as a number (“5.2”)" in results.problems[0]


def test_an_empty_version_column_of_numbers_is_no_problem():
    assert load(parquet([row("a/b", nki=float("nan"))])).problems == []


@pytest.mark.parametrize("column", ["neuron_cores", "tp"])
def test_part_of_a_core_is_named_but_part_of_a_second_is_rounded(column):
    rows = [row(f"a/{n}", wall_s=59.6, **{"neuron_cores": None, column: n}) for n in (2.5, 2.0)]
    results = load(parquet(rows))
    assert [(run.cores, run.wall_s) for run in results.runs] == [(None, 60), (2, 60)]
    assert results.problems == [f"f0.parquet: {column} cannot be read (“2.5”) and was left empty in row 1."]


@pytest.fixture
def checkout(tmp_path):
    again = [row("acme/Ear", "FAIL", seed=2**60 + 1, flag=True)]
    for name, content in (files() | {"data/again.parquet": parquet(again)}).items():
        (tmp_path / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "checkout" / name).write_bytes(content)
    return tmp_path / "checkout"


def test_a_frame_has_the_exports_rows_and_whole_numbers_stay_whole(checkout):
    frame = read_frame(checkout)
    exported = io.BytesIO(export.to_parquet(Store(Settings(data=str(checkout))).state))
    pd.testing.assert_frame_equal(frame, pd.read_parquet(exported, dtype_backend="numpy_nullable").astype(frame.dtypes))
    assert (len(frame), frame.attrs["problems"]) == (20, [])
    assert list(frame.dtypes[["neuron_cores", "wall_s", "seed", "flag"]]) == ["Int32", "Int32", "Int64", "boolean"]
    assert frame[frame.model_id == "acme/Ear"][["result", "seed"]].to_numpy().tolist() == [["FAIL", 2**60 + 1]]
    assert frame[frame.model_id == "acme/Lynx-70B"].neuron_cores.tolist() == [8, 8, 8]  # the first is from tp


def test_a_frame_comes_from_a_folder_or_a_file_named_by_text_or_a_path(checkout):
    assert read_frame(str(checkout / "data")).equals(read_frame(checkout))
    assert len(read_frame(checkout / "data/a.parquet")) == 3
    with pytest.raises(NoResults, match="absent: there is no such file"):
        read_frame(checkout / "absent")


def test_a_frame_warns_of_a_bad_file_whatever_its_name(checkout):
    (checkout / "data/bad\udcff.parquet").write_bytes(b"junk")
    with pytest.warns(UserWarning, match="data/bad\ufffd.parquet was skipped"):
        frame = read_frame(checkout)
    assert (len(frame), len(frame.attrs["problems"])) == (20, 1)


@pytest.mark.filterwarnings("ignore:.*parquet:UserWarning")
@settings(max_examples=30)
@given(st.lists(odd_files(), max_size=2))
def test_a_frame_loses_no_column_of_any_type(tmp_path_factory, tables):
    folder, contents = tmp_path_factory.mktemp("odd"), [*map(parquet, tables), GOOD]
    for number, content in enumerate(contents):
        (folder / f"{number}.parquet").write_bytes(content)
    assert list(read_frame(folder).columns) == load(*contents).table.column_names


def test_only_serving_changes_arrows_allocator(tmp_path):
    program = f"""
import pyarrow as pa
own = pa.default_memory_pool().backend_name
import app, data_loader
assert pa.default_memory_pool().backend_name == own != "system"
assert app.main(["--host", "127.0.0.1", "--port", "0", "--data", {str(tmp_path / "absent")!r}]) == 2
assert pa.default_memory_pool().backend_name == "system"
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
