"""What the command does with an export's name, and with options that are repeated or name nothing."""

import csv

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.dataset import parquet, row
from trainium_support import data_loader
from trainium_support.commands import main as cli


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda *words: (cli.main(list(words)), capsys.readouterr().err)


def test_a_csv_export_has_the_rows_of_the_parquet_one_and_no_formula(run, tmp_path):
    table = pq.read_table(pa.BufferReader(parquet([row("a/b", "FAIL", error='=1+1,"é"\nnext')])))
    for name, value in {"@sum": -1.5, "tags": ["x", "y"], "raw": b"=2", "gap": None}.items():
        table = table.append_column(name, pa.array([value]))
    pq.write_table(table, tmp_path / "in.parquet")
    assert [run("export", name, "--data", "in.parquet")[0] for name in ("r.CSV", "r.parquet")] == [0, 0]
    with (tmp_path / "r.CSV").open(newline="", encoding="utf-8") as file:
        [found] = csv.DictReader(file)
    assert [name.lstrip("'") for name in found] == pq.read_schema(tmp_path / "r.parquet").names
    assert (found["model_id"], found["error"], found["'@sum"]) == ("a/b", '\'=1+1,"é"\nnext', "-1.5")
    assert (found["tags"], found["gap"]) == ('["x", "y"]', "") and not found["raw"].startswith("=")


@pytest.mark.parametrize("name", ["r.xlsx", "r.json", "r.csv.gz"])
def test_an_export_in_another_format_is_refused(run, tmp_path, name):
    code, err = run("export", name, "--sample")
    assert code == 2 and ".parquet or .csv" in err and not (tmp_path / name).exists()


@pytest.mark.parametrize(
    "words",
    [
        "check a/b --data x --data y",
        "--data x check a/b --dat=y",
        "--data x --data y",
        "check a/b --sample --sdk x --sdk y",
        "--port x serve --port y",
    ],
)
def test_a_second_value_does_not_silently_replace_the_first(run, words):
    code, err = run(*words.split())
    assert code == 2 and "was given twice, as “x” and “y”" in err


def test_the_same_value_may_be_repeated(run):
    assert run("--refresh", "9", "check", "sample/Qwen3-8B", "--sample", "--refresh", "9")[0] == 0


@pytest.mark.parametrize("source", ["~nosuchuser/x", "x" * 5000, "a/" + "x" * 300, "loop"], ids=lambda text: text[:9])
def test_data_that_names_nothing_is_a_clear_error(run, tmp_path, source):
    (tmp_path / "loop").symlink_to("loop")
    code, err = run("check", "a/b", "--data", source)
    assert code == 2 and err.startswith("error: Cannot read --data") and "Traceback" not in err
    with pytest.raises(data_loader.NoResults):
        data_loader.read_frame(source)
