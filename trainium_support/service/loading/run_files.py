"""A team's own runs, from the files that `run.py --record` writes or that somebody typed."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
from dateutil import parser as dates

from trainium_support import data_loader
from trainium_support.data_loader import BadFile
from trainium_support.domain import ids
from trainium_support.domain.dataset import Run
from trainium_support.domain.dataset.normalise import UNREADABLE, as_text, normalise, plain_name
from trainium_support.domain.dataset.results import FAIL, MEMORY_COLUMNS, PASS
from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY, version_key
from trainium_support.domain.errors import BadInput
from trainium_support.domain.text import decode
from trainium_support.domain.words import shorten

_RESULTS = {"PASS": PASS, "PASSED": PASS, "FAIL": FAIL, "FAILED": FAIL}
_NEEDED = {"model_id", "result"}
_SEPARATORS = ",;\t|"
_TITLE_LINES = 50

_Row = tuple[str, Mapping[str, object] | str]
"""Where it is in its file, and its cells or why they cannot be read."""


def read_runs(paths: Sequence[Path]) -> tuple[list[Run], list[str]]:
    """The runs, and a sentence for each problem. Raises BadInput for a file that is missing or is no table of runs."""
    runs, problems = [], []
    for path in paths:
        for place, cells in _rows(path):
            try:
                run, remarks = _run(cells)
            except BadInput as error:
                problems.append(f"{path.name}, {place} was skipped: {error}.")
            else:
                runs.append(run)
                problems += [f"{path.name}, {place}: {remark}." for remark in remarks]
    return runs, problems


def _rows(path: Path) -> list[_Row]:
    try:
        data_loader.check_size(path.stat().st_size)
        content = path.read_bytes()
        if content.startswith(b"PAR1"):
            rows = list(_parquet_rows(content))
        else:
            text = decode(content, "table of runs")
            is_json = text.lstrip().startswith("{") or path.suffix.lower() == ".jsonl"
            rows = list(_json_rows(text) if is_json else _csv_rows(text))
        data_loader.check_contents(len(rows), 0)
        tables = [set(map(plain_name, cells)) for _, cells in rows if not isinstance(cells, str)]
        # The first record of a file may be the half-written one.
        if len(rows) > (0 if tables else 1) and not any(names >= _NEEDED for names in tables):
            raise BadFile("has no row with model_id and result, as JSON Lines, CSV or Parquet")
    except OSError as error:
        cause = f"It cannot be opened ({error.strerror})."
    except BadFile as error:
        cause = f"It {error}."
    except BadInput as error:
        cause = str(error)
    else:
        return rows
    raise BadInput(f"Cannot read runs from {path}. {cause}")


def _parquet_rows(content: bytes) -> Iterator[_Row]:
    try:
        table = data_loader.read_parquet(content)
        columns = [as_text(column).to_pylist() for column in table.columns]
    except UNREADABLE:
        raise BadFile("is damaged or cut short") from None
    for field, cells in zip(table.schema, columns, strict=True):
        is_version = plain_name(field.name) in ("neuronx_cc", "library_version", DEFAULT_LIBRARY)
        if is_version and pa.types.is_floating(field.type) and any(cells):
            raise BadFile(f"stores {field.name} as a number, which cannot tell 5.2 from 5.20; store it as text")
    for number, row in enumerate(zip(*columns, strict=True), 1):
        yield f"row {number}", dict(zip(table.column_names, row, strict=True))


def _json_rows(text: str) -> Iterator[_Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                cells = json.loads(line, parse_float=str, parse_constant=lambda _: None)  # 5.20 stays 5.20
            except (ValueError, RecursionError):
                cells = None
            yield f"line {number}", cells if isinstance(cells, dict) else "it is cut short, or is not a JSON object"


def _csv_rows(text: str) -> Iterator[_Row]:
    lines = list(io.StringIO(text))
    if not text.strip():
        return
    number, separator, names = _header(lines)
    while number < len(lines):
        rest = (lines[place] for place in range(number, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        place = f"line {number + 1}"
        try:
            cells = next(reader)
        except csv.Error:
            number += 1  # an open quote must not swallow the rows below it
            yield place, "a quotation mark in it is not closed, or a cell is too long"
            continue
        number += reader.line_num
        if any(map(str.strip, cells[len(names) :])):
            yield place, f"it has more cells than the header; put a cell that holds {separator!r} in quotation marks"
        elif any(map(str.strip, cells)) and list(map(plain_name, cells)) != names:
            yield place, dict(zip(names, cells, strict=False))


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The number of the first line that names the needed columns, its separator, and the names."""
    for number, line in enumerate(lines[:_TITLE_LINES], 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))
            names = [plain_name(cell) for cell in cells]
            if set(names) >= _NEEDED:
                if twice := next((name for name in names if name and names.count(name) > 1), None):
                    raise BadFile(f"has two columns named {twice}")
                return number, separator, names
    raise BadFile("has no header with the columns model_id and result")


def _run(given: Mapping[str, object] | str) -> tuple[Run, list[str]]:
    """Each row is normalised by itself, so that it never takes its versions from another."""
    if isinstance(given, str):
        raise BadInput(given)
    texts = {plain_name(name): str(value) for name, value in given.items() if name.strip() and value is not None}
    if "cores" in texts:  # as this app's own tables call it
        texts.setdefault("neuron_cores", texts.pop("cores"))
    # JSON can spell half of a character, which no table can hold.
    cells = {_whole(name): _whole(text).strip() for name, text in texts.items() if text.strip()}
    library = cells.setdefault("library", DEFAULT_LIBRARY).lower()
    if version := cells.get("library_version") or cells.get(plain_name(library)):
        cells["library_version"] = version
    for name in ("model_id", "result", "neuronx_cc", "library_version"):
        if name not in cells:
            raise BadInput(f"it has no {name}")
    for name in ("neuronx_cc", "library_version"):
        if not version_key(cells[name])[0]:
            raise BadInput(f"its {name}, “{shorten(cells[name], 40)}”, is not a version")
    if cells["result"].upper() not in _RESULTS:
        raise BadInput(f"its result, “{shorten(cells['result'], 40)}”, is neither {PASS} nor {FAIL}")
    cells["result"] = _RESULTS[cells["result"].upper()]
    if "weights_sha256" not in cells:  # with it, this is a folder's path
        cells["model_id"] = ids.parse(cells["model_id"]) or cells["model_id"]
    for name in {*MEMORY_COLUMNS, "wall_s"} & set(cells):
        cells[name] = re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", cells[name])  # a decimal comma
    remarks = []
    if re.fullmatch(r"[1-9][.,]\d{3}", cells.get("wall_s", "")):
        remarks.append(f"wall_s “{cells.pop('wall_s')}” can be read two ways and was left out; write whole seconds")
    if written := cells.pop("tested_at", None):
        if moment := _moment(written):
            cells["tested_at"] = moment.isoformat()
        else:
            remarks.append(f"“{shorten(written, 40)}” is not one clear date and was left out; write it as YYYY-MM-DD")

    table, (stack,), complaints, _ = normalise(pa.Table.from_pylist([cells]))
    assert stack
    record = table.to_pylist()[0]
    figures = record["neuron_cores"] or None, record["wall_s"], record["hbm_peak_gb"]
    remarks += [complaint.removesuffix(" in row 1") for complaint in complaints]
    return Run(record["model_id"], stack, record["result"], *figures, record), remarks


def _whole(text: str) -> str:
    return text.encode(errors="replace").decode()


def _moment(text: str) -> datetime | None:
    """None unless it reads the same with the day or the month first, and leaves no part to a default."""
    year_first = text[:4].isdigit()
    try:
        one: datetime = dates.parse(text, default=datetime(2000, 1, 1, tzinfo=UTC), tzinfos=_offset)
        other = dates.parse(text, default=datetime(2004, 3, 3, tzinfo=UTC), tzinfos=_offset, dayfirst=not year_first)
        return one.astimezone(UTC) if one == other else None
    except (ValueError, OverflowError):
        return None


def _offset(zone: str | None, seconds: int | None) -> int:
    if zone and seconds is None:  # CST is in both China and Chicago
        raise ValueError(zone)
    return seconds or 0
