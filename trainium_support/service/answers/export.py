"""Rows as CSV, and the whole dataset as one Parquet or CSV file."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from trainium_support.data_loader import EXPORT_FORMAT, EXPORT_FORMAT_KEY
from trainium_support.domain.dataset.normalise import as_text
from trainium_support.domain.dataset.results import KNOWN_COLUMNS
from trainium_support.domain.errors import BadInput
from trainium_support.service.loading import State

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def to_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row[column]) for column in columns] for row in rows)
    return text.getvalue()


def to_parquet(state: State) -> bytes:
    """Every kept row with every column. Made once for each catalog."""
    return state.require().catalog.dataset.remember("export", lambda: _write(_kept_rows(state)))


def _kept_rows(state: State) -> pa.Table:
    assert state.loaded is not None
    return state.loaded.results.kept_rows(state.require().catalog.dataset)


def _dataset_csv(state: State) -> bytes:
    """The rows and columns of `to_parquet`. Whatever is not a number is written as text, a list as JSON."""
    table = _kept_rows(state)
    for place, field in enumerate(table.schema):
        if not (pa.types.is_integer(field.type) or pa.types.is_floating(field.type)):
            table = table.set_column(place, field.name, as_text(table[place]))
    rows = (row for batch in table.to_batches(512) for row in batch.to_pylist())
    return to_csv(table.column_names, rows).encode()


def writer_for(name: str) -> Callable[[State], bytes]:
    """What makes the whole dataset into a file of that name. With no ending, as for a pipe, it is Parquet."""
    writers = {".csv": _dataset_csv} | dict.fromkeys((".parquet", ".pq", ""), to_parquet)
    ending = PurePath(name).suffix
    if ending.lower() not in writers:
        raise BadInput(f"The results cannot be written as a {ending} file. Give a name that ends in .parquet or .csv.")
    return writers[ending.lower()]


def is_earlier_export(content: bytes, path: Path) -> bool:
    """Whether the file is an export of the same kind as `content`. One to which someone added a column is not."""
    if content.startswith(b"PAR1"):
        with suppress(pa.ArrowException, OSError):
            return EXPORT_FORMAT_KEY in (pq.read_metadata(path).metadata or {})
        return False
    with path.open("rb") as file:
        old, new = (set(line.rstrip().split(b",")) for line in (file.readline(100_000), content.partition(b"\n")[0]))
    return new & {name.encode() for name in KNOWN_COLUMNS} <= old <= new


def _write(table: pa.Table) -> bytes:
    from datasets import Features  # takes a second, and only exports need it
    from datasets.arrow_writer import ParquetWriter

    for place, field in enumerate(table.schema):
        try:
            fits = Features.from_arrow_schema(pa.schema([field])).arrow_schema.types == [field.type]
        except (ValueError, TypeError):
            fits = False
        if not fits:  # datasets has no feature for it (a map, say), so it goes as JSON text
            table = table.set_column(place, field.name, as_text(table[place]))
    sink = pa.BufferOutputStream()
    writer = ParquetWriter(features=Features.from_arrow_schema(table.schema), stream=sink)
    writer.write_table(table, writer_batch_size=2000)
    writer.pa_writer.add_key_value_metadata({EXPORT_FORMAT_KEY: str(EXPORT_FORMAT)})
    writer.finalize(close_stream=False)
    return bytes(sink.getvalue())


def _inert(value: object) -> object:
    """A leading apostrophe makes a spreadsheet show a cell as text."""
    if isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return value
