"""From a row's cells to a run. Each row stands by itself, so that it never takes its versions from another."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from dateutil import parser as dates

from trainium_support.domain import ids
from trainium_support.domain.dataset import Run, Stack
from trainium_support.domain.dataset.normalise import NO_VALUE, parser_for, plain_name
from trainium_support.domain.dataset.results import COUNT_COLUMNS, EXCLUDED, FAIL, MEMORY_COLUMNS, PASS, UNTESTED
from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY, DEFAULT_TARGET, version_key
from trainium_support.domain.errors import BadInput
from trainium_support.domain.words import shorten
from trainium_support.domain.workload import Workload

Cells = dict[str, str]
"""By the column's plain name, without the empty ones."""

_RESULTS = {"PASSED": PASS, "FAILED": FAIL}
_OTHER_NAMES = {"cores": "neuron_cores", "tp": "neuron_cores", "instance": "target"}
_CHIP = re.compile(r"(?:aws |ml\.)?(?:(trn|trainium)|inf|inferentia)[ -]?(\d)[a-z]*(?:[. ]\w+)?")
_WORKLOAD_IN_NOTES = re.compile(r", context (\d+), batch (\d+)\.")
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_LONGEST_DATE = 60


class BadRow(BadInput):
    def __init__(self, place: str, fault: str) -> None:
        super().__init__(f"Its {place} {fault}")


def runs_from(rows: Sequence[tuple[str, Cells]]) -> list[Run]:
    readings = {text: _readings(text) for text in {cells.get("tested_at", "") for _, cells in rows}}
    # A spreadsheet writes all its dates one way, so 11/25/2026 tells what 12/03/2026 means.
    orders = {day_first for found in readings.values() if len(found) == 1 for day_first in found}
    runs = []
    for place, cells in rows:
        written = cells.get("tested_at", "")
        found = readings[written]
        moments = {found[order] for order in orders & found.keys() or found}
        try:
            if len(moments) != 1 and written.lower() not in NO_VALUE:
                raise _bad_cell(cells, "tested_at", "is not one clear date. Write it as YYYY-MM-DD.")
            runs.append(_run(place, cells, min(moments, default=None)))
        except BadInput as error:
            raise BadRow(place, str(error)) from None
    return runs


def _bad_cell(cells: Cells, name: str, fault: str) -> BadInput:
    return BadInput(f"has the {name} “{shorten(cells[name], 40)}”, which {fault}")


def _run(place: str, given: Cells, tested_at: datetime | None) -> Run:
    cells = {name: given[other] for other, name in _OTHER_NAMES.items() if other in given} | given
    cells.pop("cores", None)
    cells["library"] = cells.get("library", DEFAULT_LIBRARY).lower()
    if version := cells.get("library_version") or cells.get(plain_name(cells["library"])):
        cells["library_version"] = version
    for name in ("model_id", "result", "neuronx_cc", "library_version"):
        if name not in cells:
            raise BadInput(f"has no {name}. Every run needs one.")
    result = _RESULTS.get(cells["result"].upper(), cells["result"].upper())
    if result in (EXCLUDED, UNTESTED):
        raise _bad_cell(cells, "result", "says that nothing was run. Remove the row.")
    compiler, version = (_version(cells, name) for name in ("neuronx_cc", "library_version"))
    stack = Stack(_chip(cells), compiler, cells["library"], version)
    figures = {name: _figure(cells, name) for name in (*COUNT_COLUMNS, *MEMORY_COLUMNS)}
    record = cells | figures | {"result": result, "tested_at": tested_at}
    record |= {"target": stack.target, "neuronx_cc": compiler, "library_version": version}
    is_recorded_folder = "weights_sha256" in cells or "files_sha256" in cells  # its path may look like a model's
    model_id = None if is_recorded_folder else ids.parse(cells["model_id"])
    run = Run(
        model_id=model_id or cells["model_id"],
        stack=stack,
        result=result,
        cores=figures["neuron_cores"] or None,
        wall_s=figures["wall_s"],
        hbm_peak_gb=figures["hbm_peak_gb"],
        record=record,
        own=True,
        workload=_workload(cells),
        place=place,
    )
    if not (run.is_of_folder or ids.is_valid(run.model_id)):
        raise _bad_cell(cells, "model_id", "names no model. Write owner/name, or a folder as ./name.")
    return run


def _version(cells: Cells, name: str) -> str:
    version = re.sub(r"^(\d+),(\d+)$", r"\1.\2", cells[name].lower().removeprefix("v"))  # a decimal comma
    if not version_key(version)[0]:
        raise _bad_cell(cells, name, "is not a version. Write it as `pip list` does.")
    return version


def _chip(cells: Cells) -> str:
    found = _CHIP.fullmatch(cells.get("target", DEFAULT_TARGET).lower())
    if found is None:
        raise _bad_cell(cells, "target", f"names no chip or instance. Write one such as {DEFAULT_TARGET}.")
    return f"{'trn' if found[1] else 'inf'}{found[2]}"


def _figure(cells: Cells, name: str) -> Any:
    text = cells.get(name, "")
    if text.lower() in NO_VALUE:
        return None
    if name == "wall_s" and re.fullmatch(r"[1-9][.,]\d{3}", text):
        raise _bad_cell(cells, name, "can be read two ways. Write whole seconds.")
    try:
        return parser_for(name)(re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", text))  # a decimal comma
    except (ValueError, OverflowError):
        raise _bad_cell(cells, name, "cannot be read. Write a plain number.") from None


def _workload(cells: Cells) -> Workload:
    """The first release's run.py gave it only in the notes."""
    noted = _WORKLOAD_IN_NOTES.search(cells.get("notes", ""))
    context, batch = noted.groups() if noted else ("", "")
    try:
        # pandas writes whole numbers as decimals in a column that has gaps.
        return Workload.parse(
            cells.get("context", context).removesuffix(".0"), cells.get("batch", batch).removesuffix(".0")
        )
    except BadInput as error:
        raise BadInput(f"has a workload that cannot be read. {error}") from None


def _readings(text: str) -> dict[bool, datetime]:
    """What a date means with the day first (True) and with the month first (False), where it can be read that way."""
    if re.fullmatch(r"[4-6]\d{4}([.,]\d+)?", text):  # a spreadsheet's count of days
        return dict.fromkeys((False, True), _SPREADSHEET_DAY_ZERO + timedelta(days=float(text.replace(",", "."))))
    numbers = re.match(r"(\d\d?)[./-](\d\d?)[./-]\d", text)
    found = {}
    for day_first in (False, True):
        moment = _moment(text, day_first=day_first and bool(numbers))
        # dateutil swaps the two by itself where the month would be past 12.
        if moment and (not numbers or moment.day == int(numbers[1 if day_first else 2])):
            found[day_first] = moment.astimezone(UTC)
    return found


def _moment(text: str, *, day_first: bool) -> datetime | None:
    """None if it leaves any part of the date to a default."""
    if len(text) > _LONGEST_DATE:
        return None
    defaults = datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC)
    try:
        one, other = (dates.parse(text, default=each, tzinfos=_offset, dayfirst=day_first) for each in defaults)
        return one if one.astimezone(UTC) == other.astimezone(UTC) else None
    except (ValueError, ArithmeticError):
        return None


def _offset(zone: str | None, seconds: int | None) -> int:
    if zone and seconds is None:  # CST is in both China and Chicago
        raise ValueError(zone)
    return seconds or 0
