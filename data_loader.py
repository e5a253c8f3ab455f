"""Parquet files -> one table in one schema, plus the problems found.

The dataset's files do not share a schema, so each is read and normalised by itself.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from domain import limits
from domain.results import COUNT_COLUMNS, EXCLUDED, KNOWN_COLUMNS, MEMORY_COLUMNS, Run
from domain.stacks import DEFAULT_LIBRARY, DEFAULT_TARGET, Stack, with_builds
from domain.words import plural, shorten

EXPORT_FORMAT_KEY = b"trainium_support_format"
EXPORT_FORMAT = 1
_MOMENT = pa.timestamp("ms", tz="UTC")
_TYPES = (
    dict.fromkeys(KNOWN_COLUMNS, pa.string())
    | dict.fromkeys(COUNT_COLUMNS, pa.int32())
    | dict.fromkeys(MEMORY_COLUMNS, pa.float64())
    | {"tested_at": _MOMENT}
)
_LATEST_MS = 253_402_300_799_000  # the end of year 9999, the last that Python can hold
_NO_VALUE = ("", "nan", "none", "null", "n/a", "na", "-")
_UNREADABLE = (pa.ArrowException, OSError, ValueError, OverflowError)

# Arrow's own allocator keeps tens of megabytes after a load; the system's gives them back.
pa.set_memory_pool(pa.system_memory_pool())

Source = tuple[str, Callable[[], pa.Table]]
"""A file's name, and a function that reads it."""


class BadFile(Exception):
    """One file cannot be used. The message follows its name."""


class NoResults(Exception):
    """No file gave a usable row."""


class Record(Mapping[str, object]):
    """One row of the table, read a cell at a time, so that scripts and errors stay in Arrow's memory."""

    __slots__ = ("_columns", "row")

    def __init__(self, columns: dict[str, pa.ChunkedArray], row: int) -> None:
        self._columns = columns
        self.row = row

    def __getitem__(self, column: str) -> object:
        return _value(self._columns[column][self.row])

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


@dataclass(frozen=True)
class Results:
    table: pa.Table
    """Every row that was read. Those that were rejected have no run."""
    runs: list[Run]
    problems: list[str]
    skipped_files: int

    @cached_property
    def tested_until(self) -> datetime | None:
        latest: datetime | None = pc.max(self.table["tested_at"]).as_py()
        return latest


def load(sources: Iterable[Source]) -> Results:
    tables, problems = [], []
    stacks: list[Stack | None] = []
    size = files = 0
    for files, (name, read) in enumerate(sources, 1):
        try:
            if files > limits.DATASET_FILES:
                raise BadFile(f"is past the limit of {limits.DATASET_FILES:,} files")
            table, row_stacks, complaints = _normalise(read())
            if len(stacks) + len(table) > limits.DATASET_ROWS or size + table.nbytes > limits.DATASET_BYTES:
                raise BadFile(
                    f"is past the limit of {limits.DATASET_ROWS:,} rows or {limits.DATASET_BYTES:,} bytes in all"
                )
        except BadFile as error:
            problems.append(f"{name} was skipped: it {error}.")
        except _UNREADABLE:
            problems.append(f"{name} was skipped: it is damaged, cut short or not Parquet.")
        else:
            tables.append(table)
            stacks += row_stacks
            size += table.nbytes
            problems += [f"{name}: {complaint}." for complaint in complaints]
    if not any(stacks):
        raise NoResults(
            " ".join(["no file has a usable row.", *problems[:3]]) if problems else "it has no Parquet files"
        )

    spelled = with_builds({stack for stack in stacks if stack})
    stacks = [spelled[stack] if stack else None for stack in stacks]
    table = pa.concat_tables(_agree_on_types(tables), promote_options="default")
    columns = dict(zip(table.column_names, table.columns, strict=True))
    cells = (columns[name].to_pylist() for name in ("model_id", "result", "neuron_cores", "wall_s", "hbm_peak_gb"))
    runs = [
        Run(model_id, stack, result, cores or None, wall_s, peak, Record(columns, row))
        for row, (stack, model_id, result, cores, wall_s, peak) in enumerate(zip(stacks, *cells, strict=True))
        if stack
    ]
    pa.default_memory_pool().release_unused()
    return Results(table, runs, problems, files - len(tables))


def check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise BadFile(f"is larger than the limit of {limits.FILE_BYTES:,} bytes")


def check_contents(rows: int, size: int) -> None:
    if rows > limits.FILE_ROWS:
        raise BadFile(f"has {rows:,} rows, and the limit is {limits.FILE_ROWS:,}")
    if size > limits.UNCOMPRESSED_BYTES:
        raise BadFile(f"is larger than the limit of {limits.UNCOMPRESSED_BYTES:,} bytes when uncompressed")


def read_parquet(content: bytes) -> pa.Table:
    if not content:
        raise BadFile("is empty")
    if content.startswith(b"version https://git-lfs"):
        raise BadFile("is a Git LFS pointer, not the data (run git lfs pull)")
    check_size(len(content))
    file = pq.ParquetFile(pa.BufferReader(content))
    about = file.metadata
    if int((about.metadata or {}).get(EXPORT_FORMAT_KEY, EXPORT_FORMAT)) > EXPORT_FORMAT:
        raise BadFile("was exported by a newer release of this app")
    check_contents(about.num_rows, sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)))
    # The metadata counts a repeated value once, so the true size is watched while reading as well.
    batches, size = [], 0
    for batch in file.iter_batches(batch_size=512, use_threads=False):
        size += batch.nbytes
        check_contents(about.num_rows, size)
        batches.append(batch)
    return pa.Table.from_batches(batches, file.schema_arrow)


def _normalise(table: pa.Table) -> tuple[pa.Table, list[Stack | None], list[str]]:
    """The file in the common schema, each row's stack (None if the row is rejected), and what was wrong."""
    if len(set(table.column_names)) < table.num_columns:
        raise BadFile("has two columns of the same name")
    for required in ("model_id", "result"):
        if required not in table.column_names:
            raise BadFile(f"has no {required} column")
    if not len(table):
        raise BadFile("has no rows")
    table.validate(full=True)
    complaints: list[str] = []
    columns = {name: _convert(name, table, complaints) for name in KNOWN_COLUMNS}
    columns |= {name: _plain(table[name]) for name in table.column_names if name not in columns}
    columns["neuron_cores"] = pc.coalesce(columns["neuron_cores"], columns["tp"])
    columns["result"] = pc.utf8_upper(columns["result"])

    stacks = _stacks(columns)
    for name, values in zip(
        ("target", "neuronx_cc", "library", "library_version"), zip(*stacks, strict=True), strict=True
    ):
        columns[name] = pa.array(values, pa.string())
    faults = {
        "model_id": [not value for value in columns["model_id"].to_pylist()],
        "result": [not value for value in columns["result"].to_pylist()],
        "compiler and library version": [not all(stack) for stack in stacks],
    }
    usable: list[Stack | None] = list(stacks)
    for what, flags in faults.items():
        if rows := [row for row, flag in enumerate(flags) if flag and usable[row]]:
            complaints.append(f"{plural(len(rows), 'row')} rejected for having no {what} ({_numbers(rows)})")
            for row in rows:
                usable[row] = None
    return pa.table(columns), usable, complaints


def _stacks(columns: dict[str, Any]) -> list[Stack]:
    """A row that leaves parts out belongs to its file's stack. A part is empty where the file has several."""
    names = ("target", "neuronx_cc", "library", "library_version", "result")
    rows = []
    own_versions: dict[str, list[Any]] = {}
    cells = zip(*(columns[name].to_pylist() for name in names), strict=True)
    for row, (target, compiler, library, version, result) in enumerate(cells):
        if not version and library in columns:
            if library not in own_versions:
                own_versions[library] = columns[library].to_pylist()
            version = _text(own_versions[library][row])
        # Runs from before the target column were on trn2.
        target = target or (DEFAULT_TARGET if result != EXCLUDED and compiler else "")
        rows.append(Stack(target.lower(), compiler or "", (library or "").lower(), version or ""))
    distinct = set(rows)
    if not any(stack.library for stack in distinct):
        versions = set(columns[DEFAULT_LIBRARY].to_pylist()) - {None}
        if versions and {stack.library_version for stack in distinct} <= versions | {""}:
            return _stacks(columns | {"library": pa.array([DEFAULT_LIBRARY] * len(rows))})

    def complete(stack: Stack) -> Stack:
        peers = [
            other for other in distinct if all(a == b or not a or not b for a, b in zip(stack, other, strict=True))
        ]
        parts = [{other[place] for other in peers} - {""} for place in range(len(stack))]
        parts[0] = parts[0] or {DEFAULT_TARGET}
        return Stack(*(own or (min(seen) if len(seen) == 1 else "") for own, seen in zip(stack, parts, strict=True)))

    whole = {stack: stack if all(stack) else complete(stack) for stack in distinct}
    return [whole[stack] for stack in rows]


def _convert(name: str, table: pa.Table, complaints: list[str]) -> Any:
    """A known column in its own type. A value that cannot be read is named and left empty."""
    kind = _TYPES[name]
    if name not in table.column_names:
        return pa.nulls(len(table), kind)
    column = _plain(table[name])
    if kind == pa.string():
        text = as_text(column)
        if name in ("run_py", "error", "notes"):
            return text  # kept byte for byte
        text = pc.utf8_trim_whitespace(text)
        return pc.if_else(pc.equal(text, ""), None, text)
    if kind == _MOMENT and pa.types.is_timestamp(column.type):
        column = column.cast(_MOMENT, safe=False)
        in_range = pc.and_(*(test(column.cast(pa.int64()), n) for test, n in ((pc.greater, 0), (pc.less, _LATEST_MS))))
        if pc.all(in_range).as_py() is False:
            complaints.append(f"{name} is out of range in some rows, and was left empty")
        return pc.if_else(in_range, column, None)

    parse = _moment if kind == _MOMENT else _count if kind == pa.int32() else _amount
    values: list[object] = []
    bad = {}
    for row, value in enumerate(column.to_pylist()):
        try:
            values.append(None if value is None or str(value).strip().lower() in _NO_VALUE else parse(value))
        except (ValueError, TypeError, OverflowError):
            values.append(None)
            bad[row] = value
    if bad:
        example = shorten(str(next(iter(bad.values()))), 40)
        complaints.append(f"{name} cannot be read (“{example}”) and was left empty in {_numbers(list(bad))}")
    return pa.array(values, kind)


def _amount(value: Any) -> float:
    if isinstance(value, bool) or not 0 <= float(value) < math.inf:
        raise ValueError(value)
    return float(value)


def _count(value: Any) -> int:
    if (count := round(_amount(value))) >= 2**31:
        raise ValueError(value)
    return count


def _moment(value: Any) -> datetime:
    moment = datetime.fromisoformat(str(value).strip())
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float) and math.isnan(value):
        return None  # how pandas writes an empty column
    return json.dumps(value, default=str) if isinstance(value, list | dict) else str(value)


def _value(cell: pa.Scalar) -> object:
    try:
        return cell.as_py()
    except _UNREADABLE:  # a column that is not ours may hold, say, a date that Python cannot
        return "(unreadable)"


def as_text(column: pa.ChunkedArray) -> Any:
    return column if column.type == pa.string() else pa.array((_text(_value(cell)) for cell in column), pa.string())


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the encodings that writers choose for the same values."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    is_text = column.type in (pa.large_string(), pa.string_view(), pa.null())
    return column.cast(pa.string()) if is_text else column


def _agree_on_types(tables: list[pa.Table]) -> Iterator[pa.Table]:
    """A new column whose type differs between files becomes text, which loses no value."""
    types: dict[str, set[pa.DataType]] = {}
    for table in tables:
        for name in table.column_names:
            types.setdefault(name, set())
            if table[name].null_count < len(table):
                types[name].add(table[name].type)
    for table in tables:
        columns = {}
        for name in table.column_names:
            kind = _TYPES.get(name) or (next(iter(types[name])) if len(types[name]) == 1 else pa.string())
            column = table[name]
            if column.type != kind:
                column = pa.nulls(len(table), kind) if column.null_count == len(table) else as_text(column)
            columns[name] = column
        yield pa.table(columns)


def _numbers(rows: list[int]) -> str:
    shown = ", ".join(str(row + 1) for row in rows[:5])
    return f"row{'s' * (len(rows) > 1)} {shown}{', …' * (len(rows) > 5)}"
