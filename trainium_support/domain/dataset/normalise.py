"""One file's table in the common schema. What cannot be read for certain is named, never guessed in silence."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache, reduce
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from trainium_support.domain.dataset.results import (
    COUNT_COLUMNS,
    EXCLUDED,
    KNOWN_COLUMNS,
    MEMORY_COLUMNS,
    VERSION_COLUMNS,
)
from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY, DEFAULT_TARGET, Stack
from trainium_support.domain.words import plural, shorten

UNREADABLE = (pa.ArrowException, OSError, ValueError, OverflowError)
_MOMENT = pa.timestamp("ms", tz="UTC")
_TYPES = (
    dict.fromkeys(KNOWN_COLUMNS, pa.string())
    | dict.fromkeys(COUNT_COLUMNS, pa.int32())
    | dict.fromkeys(MEMORY_COLUMNS, pa.float64())
    | {"tested_at": _MOMENT}
)
_STACK_COLUMNS = ("target", "neuronx_cc", "library", "library_version")
_LATEST_MS = 253_402_300_799_000  # the end of year 9999, the last that Python can hold
_MOST_TO_COMPARE = 200  # stacks in one file, since each is compared with every other
NO_VALUE = ("", "nan", "none", "null", "n/a", "na", "-")


class Part(NamedTuple):
    """What one file gave."""

    name: str
    problems: list[str]
    table: pa.Table = None
    """None if the file was skipped."""
    stacks: Sequence[Stack | None] = ()
    """Each row's stack, or None if the row is rejected."""
    doubtful_stacks: bool = False
    """Whether a stack's version was stored as a number."""


def plain_name(column: str) -> str:
    """`Target`, `NEURON_CORES` and `neuronx-cc` are known columns too."""
    return column.strip().lower().replace("-", "_").replace(" ", "_")


def normalise(file: str, table: pa.Table) -> Part:
    table = pa.table(list(map(_plain, table.columns)), table.column_names)
    complaints: list[str] = []
    spellings: dict[str, list[str]] = {name: [] for name in KNOWN_COLUMNS}
    for name in sorted(table.column_names, key=lambda name: name not in KNOWN_COLUMNS):
        spellings.get(plain_name(name), []).append(name)
    columns = {name: _known(name, found, table, complaints) for name, found in spellings.items()}
    taken = {found[0] for found in spellings.values() if found}
    columns |= {name: table[name] for name in table.column_names if name not in taken}
    columns["neuron_cores"] = pc.coalesce(columns["neuron_cores"], columns["tp"])
    columns["result"] = pc.utf8_upper(columns["result"])

    numeric = {
        name: example
        for name in VERSION_COLUMNS
        if any(pa.types.is_floating(table[found].type) for found in spellings[name])
        and (example := next(filter(None, columns[name].to_pylist()), None))
    }
    complaints += [
        f"{name} is stored as a number (“{example}”), so it may have lost a last zero; store it as text"
        for name, example in numeric.items()
    ]

    stacks = _stacks(columns, is_number="library_version" in numeric)
    for name, values in zip(_STACK_COLUMNS, zip(*stacks, strict=True), strict=True):
        columns[name] = pa.array(values, pa.string())
    needed = {name: columns[name].to_pylist() for name in ("model_id", "result")}
    needed["compiler and library version"] = map(all, stacks)
    usable: list[Stack | None] = list(stacks)
    for what, values in needed.items():
        if rows := [row for row, value in enumerate(values) if not value and usable[row]]:
            rejected = f"{plural(len(rows), 'row')} {'were' if rows[1:] else 'was'} rejected"
            complaints.append(f"{rejected} for having no {what} ({_numbers(rows)})")
            for row in rows:
                usable[row] = None
    problems = [f"{file}: {complaint}." for complaint in complaints]
    return Part(file, problems, pa.table(columns), usable, any(name in numeric for name in _STACK_COLUMNS))


def _known(name: str, spellings: list[str], table: pa.Table, complaints: list[str]) -> Any:
    """Where a file spells one column in several ways, the first decides and the others fill its gaps."""
    if not spellings:
        return pa.nulls(len(table), _TYPES[name])
    first, *others = (_convert(name, table[spelling], complaints) for spelling in spellings)
    for spelling, other in zip(spellings[1:], others, strict=True):
        if pc.any(pc.not_equal(first, other)).as_py():
            complaints.append(f"the columns “{spellings[0]}” and “{spelling}” disagree, and the first was used")
    return reduce(pc.coalesce, others, first)


def _stacks(columns: dict[str, Any], *, is_number: bool) -> list[Stack]:
    """Each row's, with its gaps filled where that is certain. `is_number` is about library_version."""
    texts = cache(lambda name: as_text(columns[name]).to_pylist())
    rows = []
    cells = zip(*map(texts, (*_STACK_COLUMNS, "result")), strict=True)
    for row, (target, compiler, library, version, result) in enumerate(cells):
        library = (library or "").lower()
        # The library's own column gives a missing version, and tells whether the number 5.2 was 5.20.
        if (column := library or DEFAULT_LIBRARY) in columns and (own := texts(column)[row]):
            lost_zero = is_number and version and ".".join(own.split(".")[:2]).rstrip("0") == version.rstrip("0")
            if lost_zero or (library and not version):
                version = own
        # Runs from before the target column were on trn2.
        target = target or (DEFAULT_TARGET if result != EXCLUDED and compiler else "")
        rows.append(Stack(target.lower(), compiler or "", library, version or ""))
    distinct = set(rows)
    if not any(stack.library for stack in distinct):
        versions = set(texts(DEFAULT_LIBRARY)) - {None}
        if versions and {stack.library_version for stack in distinct} <= versions | {""}:
            return _stacks(columns | {"library": pa.array([DEFAULT_LIBRARY] * len(rows))}, is_number=is_number)
    if len(distinct) > _MOST_TO_COMPARE:
        return rows
    filled = {stack: _filled(stack, distinct) for stack in distinct if not all(stack)}
    return [filled.get(stack, stack) for stack in rows]


def _filled(stack: Stack, others: set[Stack]) -> Stack:
    """A gap takes the one value that it has in the stacks which do not contradict this one. With several, it stays."""
    peers = (other for other in others if all(a == b for a, b in zip(stack, other, strict=True) if a and b))
    targets, *rest = (set(values) - {""} for values in zip(*peers, strict=True))
    choices = zip(stack, (targets or {DEFAULT_TARGET}, *rest), strict=True)
    return Stack(*(values.pop() if len(values) == 1 else own for own, values in choices))


def _convert(name: str, column: pa.ChunkedArray, complaints: list[str]) -> Any:
    """A known column in its own type. A value that cannot be read is named and left empty."""
    kind = _TYPES[name]
    if kind == pa.string():
        if column.type == pa.float32():  # or 5.2 would read as 5.199999809265137
            column = column.cast(pa.string()).cast(pa.float64())
        text = as_text(column)
        if name in ("run_py", "error", "notes"):
            return text  # kept byte for byte
        text = pc.utf8_trim_whitespace(text)
        return pc.if_else(pc.equal(text, ""), None, text)
    if kind == _MOMENT and pa.types.is_timestamp(column.type):
        column = column.cast(_MOMENT, safe=False)
        ms = column.cast(pa.int64())
        in_range = pc.and_(pc.greater(ms, 0), pc.less(ms, _LATEST_MS))
        if pc.all(in_range).as_py() is False:
            complaints.append(f"{name} is out of range in some rows, and was left empty")
        return pc.if_else(in_range, column, None)

    parse = parser_for(name)
    values: list[object] = []
    bad = {}
    for row, value in enumerate(column.to_pylist()):
        try:
            values.append(None if value is None or str(value).strip().lower() in NO_VALUE else parse(value))
        except (ValueError, TypeError, OverflowError):
            values.append(None)
            bad[row] = value
    if bad:
        example = shorten(str(next(iter(bad.values()))), 40)
        complaints.append(f"{name} cannot be read (“{example}”) and was left empty in {_numbers(list(bad))}")
    return pa.array(values, kind)


def parser_for(name: str) -> Callable[[Any], Any]:
    """For a known column that is not text."""
    return {"tested_at": _moment, "wall_s": _rounded, "neuron_cores": _count, "tp": _count}.get(name, _amount)


def _amount(value: Any) -> float:
    if isinstance(value, bool) or not 0 <= float(value) < math.inf:
        raise ValueError(value)
    return float(value)


def _rounded(value: Any) -> int:
    if (count := round(_amount(value))) >= 2**31:
        raise ValueError(value)
    return count


def _count(value: Any) -> int:
    if not _amount(value).is_integer():
        raise ValueError(value)
    return _rounded(value)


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


def value_of(cell: pa.Scalar) -> object:
    try:
        return cell.as_py()
    except UNREADABLE:  # a column that is not ours may hold, say, a date that Python cannot
        return "(unreadable)"


def as_text(column: pa.ChunkedArray) -> Any:
    return column if column.type == pa.string() else pa.array((_text(value_of(cell)) for cell in column), pa.string())


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the encodings that writers choose for the same values."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    is_text = column.type in (pa.large_string(), pa.string_view(), pa.null())
    return column.cast(pa.string()) if is_text else column


def agree_on_types(tables: list[pa.Table]) -> Iterator[pa.Table]:
    """A new column whose type differs between files becomes text, which loses no value."""
    types: dict[str, set[pa.DataType]] = defaultdict(set)
    for table in tables:
        for name in table.column_names:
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
    return f"{'rows' if len(rows) > 1 else 'row'} {shown}{', …' if len(rows) > 5 else ''}"
