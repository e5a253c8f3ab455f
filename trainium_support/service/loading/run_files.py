"""The rows of a file of own runs, as `run.py --record` writes it or as people save it. No row is ever skipped."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from trainium_support import data_loader
from trainium_support.data_loader import BadFile
from trainium_support.domain import limits
from trainium_support.domain.dataset import Run
from trainium_support.domain.dataset.normalise import UNREADABLE, as_text, plain_name
from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY
from trainium_support.domain.errors import BadInput
from trainium_support.domain.text import decode
from trainium_support.service.loading.run_rows import BadRow, Cells, runs_from

_NEEDED = {"model_id", "result"}
_SEPARATORS = ",;\t|"
_TITLE_LINES = 50
_BETWEEN_OBJECTS = re.compile(r"[\s,]*")

_Rows = Iterator[tuple[str, Cells]]
"""Each with its place in the file."""


def read_runs(path: Path) -> list[Run]:
    """Raises BadInput at the first fault, since without one failure an answer could be wrongly good."""
    try:
        data_loader.check_size(path.stat().st_size)
        return runs_in(path.read_bytes())
    except OSError as error:
        cause = f"It cannot be opened ({error.strerror})."
    except BadFile as error:
        cause = f"It {error}."
    except BadInput as error:
        cause = str(error)
    raise BadInput(f"Cannot read runs from {path}. {cause}")


def runs_in(content: bytes) -> list[Run]:
    if content.startswith(b"PAR1"):
        found = _parquet_rows(content)
    else:
        text = decode(content, "table of runs")
        found = _json_rows(text) if re.match(r"\s*(\{|\[\s*[{\]]|\[?\s*\Z)", text) else _csv_rows(text)
    rows = list(islice(found, limits.OWN_RUNS + 1))
    if len(rows) > limits.OWN_RUNS:
        raise BadFile(f"has more than the limit of {limits.OWN_RUNS:,} runs")
    return runs_from(rows)


def _cells(place: str, pairs: Iterable[tuple[str, object]]) -> tuple[str, Cells]:
    cells: Cells = {}
    for name, value in pairs:
        text = "" if value is None else _whole(str(value)).strip()
        if text and name.strip() and cells.setdefault(column := plain_name(_whole(name)), text) != text:
            raise BadRow(place, f"gives {column} twice. Keep the right one.")
    return place, cells


def _whole(text: str) -> str:
    """JSON can spell half of a character, which cannot be printed."""
    return text.encode(errors="replace").decode()


def _parquet_rows(content: bytes) -> _Rows:
    try:
        table = data_loader.read_parquet(content).slice(0, limits.OWN_RUNS + 1)
        names, columns = table.column_names, [as_text(column).to_pylist() for column in table.columns]
    except UNREADABLE:
        raise BadFile("is damaged or cut short") from None
    for field, cells in zip(table.schema, columns, strict=True):
        is_version = plain_name(field.name) in ("neuronx_cc", "library_version", DEFAULT_LIBRARY)
        if is_version and pa.types.is_floating(field.type) and any(cells):
            raise BadFile(f"stores {field.name} as a number, which cannot tell 5.2 from 5.20; store it as text")
    for number, row in enumerate(zip(*columns, strict=True), 1):
        yield _cells(f"row {number}", zip(names, row, strict=True))


def _json_rows(text: str) -> _Rows:
    """Objects one after another, on a line each or not, and in an array or not."""
    # As text, 5.20 stays 5.20. As pairs, a key that is given twice shows.
    decoder = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None, object_pairs_hook=tuple)
    line, counted, end, in_array = 1, 0, 0, False
    while (gap := _BETWEEN_OBJECTS.match(text, end)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        if text[start] == ("]" if in_array else "["):
            in_array, end = not in_array, start + 1
            continue
        try:
            pairs, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            pairs = None
        if not isinstance(pairs, tuple):
            raise BadRow(f"line {line}", "is cut short, or is not a JSON object. Mend it or remove it.")
        yield _cells(f"line {line}", pairs)
    if in_array:
        raise BadRow(f"line {line}", "is the last of an array that is not closed, so the file may be cut short.")


def _csv_rows(text: str) -> _Rows:
    lines = list(io.StringIO(text))
    above, separator, names = _header(lines)
    width = max(number for number, name in enumerate(names, 1) if name)
    reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True, strict=True)
    while above + reader.line_num < len(lines):
        place = f"line {above + reader.line_num + 1}"
        try:
            cells = next(reader)
        except csv.Error:
            raise BadRow(place, "has a quotation mark that is not closed, or a cell that is too long.") from None
        if not any(map(str.strip, cells)) or list(map(plain_name, cells)) == names:
            continue
        if any(map(str.strip, cells[len(names) :])):
            raise BadRow(place, f"has more cells than the header. Put a cell with {separator!r} in quotation marks.")
        if len(cells) < width:
            raise BadRow(place, f"has fewer cells than the header, so it may be cut short. Give it all {width}.")
        yield _cells(place, zip(names, cells, strict=False))


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The number of the first line that names the needed columns, its separator, and the names."""
    for number, line in enumerate(lines[:_TITLE_LINES], 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))
            names = [plain_name(cell) for cell in cells]
            if set(names) >= _NEEDED:
                return number, separator, names
    raise BadFile("has no header with the columns model_id and result")
