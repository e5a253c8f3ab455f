"""Rows as CSV, and the whole dataset as one Parquet file."""

import csv
import io
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import pyarrow as pa

from data_loader import EXPORT_FORMAT, EXPORT_FORMAT_KEY, as_text
from domain.catalog import Catalog
from service.store import State

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_exports: WeakKeyDictionary[Catalog, bytes] = WeakKeyDictionary()
_one_at_a_time = threading.Lock()


def to_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_inert(row[column]) for column in columns] for row in rows)
    return text.getvalue()


def to_parquet(state: State) -> bytes:
    """Every kept row with every column. Made once for each catalog."""
    catalog = state.require().catalog
    assert state.loaded is not None
    with _one_at_a_time:
        if catalog not in _exports:
            _exports[catalog] = _write(state.loaded.results.kept_rows(catalog))
        return _exports[catalog]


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
