"""Where a table's header is, and in which of its columns the models stand."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

from trainium_support.domain import ids
from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.model_list.cells import (
    ADDRESS,
    MODEL,
    NAME_LIKE,
    Cell,
    Judge,
    Row,
    Table,
    names_models,
)
from trainium_support.domain.words import shorten, some

_TITLE_ROWS = 50
_A_NAME = re.compile(r"[a-z-]{1,200}-(model|llm)", re.IGNORECASE)  # an entry, such as my-model


def header_of(rows: list[Row]) -> Row | None:
    """The header is above the first model: the row that names the models' column, else the fullest."""
    fits = []
    is_wide = any(row.cells[1:] for row in rows[:_TITLE_ROWS])
    for row in rows[:_TITLE_ROWS]:
        width = len(row.cells)
        has_names = any(NAME_LIKE.search(text) or _A_NAME.fullmatch(text) for text in row.texts)
        is_named = any(cell.is_heading for cell in row.cells) and (width > 1 or not has_names)
        if is_wide and width == 1 and not is_named:
            continue  # a title
        if any(cell.has_model or cell.folder or (not is_named and (has_names or cell.listed)) for cell in row.cells):
            break
        if is_named or is_wide:
            fits.append(((width > 1, is_named, width, not re.search(r"\d", row.text)), row))
    return max(fits, key=lambda fit: fit[0])[1] if fits else None


def under_headers(table: Table, judge: Judge) -> Iterator[Table]:
    """A sheet may hold one table under another, each with its own header. Titles and headers are no entries."""
    top = None if table.header else header_of(table.rows)
    part, names = replace(table, rows=[]), dict[int, tuple[str]]()
    is_title, heading = top is not None, top and top.texts
    for row in table.rows:
        is_another = row.cells[1:] and any(map(MODEL.fullmatch, row.texts)) and not judge.mentions(row.text)
        if not table.header and (row.texts == heading or is_another):
            part.rows.append(row._replace(is_entry=False))
            yield part
            is_title, names = False, {cell.at: (cell.text.strip("*` "),) for cell in row.cells}
            part = replace(table, rows=[], header=[Cell(judge, "", keys) for keys in names.values()])
        else:
            joined = _with_owners(row, judge)
            for cell in row.cells:
                cell.text, cell.keys = joined.get(cell.text, cell.text), names.get(cell.at, cell.keys)
            part.rows.append(row._replace(is_entry=False) if is_title else row)
    yield part


def _with_owners(row: Row, judge: Judge) -> dict[str, str]:
    """An owner and a name in two cells are one id, if there is such a model. Gives the id of each such name."""
    words = [text for text in row.texts if "/" not in text and ids.is_valid(text[:100])][:12]
    return {name: joined for owner, name in permutations(words, 2) if judge.is_known(joined := f"{owner}/{name}")}


def choose_places(tables: list[Table], judge: Judge) -> None:
    """Marks the columns that were asked for by name."""
    names = {key.casefold(): key for table in tables for cell in table.header for key in cell.keys}
    if missing := [name for key, name in judge.columns.items() if key not in names]:
        there = some([f"“{shorten(name, 40)}”" for name in names.values()]) or "no header"
        raise BadInput(f"The list has no column or key “{shorten(missing[0], 40)}”. It has {there}.")
    for table in tables:
        table.places = {cell.column for cell in table.header for key in cell.keys if key.casefold() in judge.columns}


def find_places(tables: list[Table]) -> None:
    """Marks the columns that are named for models, or are like one that holds a model."""
    places = {cell.column for table in tables for cell in table.header if names_models(cell.name)}
    for row in (row for table in tables for row in table.rows):
        named = {name for cell in row.cells if names_models(cell.name) for name in cell.mentions}
        places.update(cell.column for cell in row.cells if cell.keys and cell.is_model and cell.listed[0] not in named)
    for table in tables:
        rows = [row for row in table.rows if row.is_entry or table.header]
        cells = [cell for row in rows for cell in row.cells]
        table.places = places.intersection(cell.column for cell in table.header)
        if not table.header and len(rows) in (1, len(cells)):  # one row or one column: a plain list
            if table.with_ids or not table.is_optional or any(NAME_LIKE.search(cell.text) for cell in cells):
                table.places = {cell.column for cell in cells}
        elif not table.places and not (table.is_settings and places and table.header):
            table.places = table.with_ids
        elif table.places and table.places.isdisjoint(table.with_ids):
            table.places |= {cell.column for cell in cells if ADDRESS.fullmatch(cell.name) and cell.lists_id}
