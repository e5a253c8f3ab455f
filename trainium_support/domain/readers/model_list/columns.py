"""Where a table's header is, and in which of its columns the models stand."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import replace

from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.model_list.cells import ADDRESS, MODEL, NAME_LIKE, Judge, Row, Table, names_models
from trainium_support.domain.words import shorten, some

_TITLE_ROWS = 50
_A_NAME = re.compile(r"[a-z-]+-(model|llm)", re.IGNORECASE)  # an entry, such as my-model


def header_place(rows: list[Row], judge: Judge) -> int | None:
    """The header is above the first model: the row that names the models' column, else the fullest."""
    fits: dict[int, tuple[bool, bool, int, bool]] = {}
    is_wide = any(len(row.cells) > 1 for row in rows[:_TITLE_ROWS])
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        cells = row.cells.values()
        names = [cell for cell in cells if NAME_LIKE.search(cell) or _A_NAME.fullmatch(cell[:200])]
        is_named = any(map(judge.is_heading, cells)) and (len(cells) > 1 or not names)
        if is_wide and len(cells) == 1 and not is_named:
            continue  # a title
        if any(judge.has_model(cell) or judge.folder(cell) for cell in cells):
            break
        if not is_named and (names or any(map(judge.listed, cells))):
            break
        if is_named or is_wide:
            fits[index] = len(cells) > 1, is_named, len(cells), not any(map(str.isdigit, row.text))
    return max(fits, key=fits.__getitem__, default=None)


def under_headers(table: Table, judge: Judge) -> Iterator[Table]:
    """A sheet may hold one table under another, each with its own header. Titles and headers are no entries."""
    if table.keys:
        yield table
        return
    top = header_place(table.rows, judge)
    part = replace(table, rows=[])
    for index, row in enumerate(table.rows):
        cells = row.cells.values()
        is_repeated = top is not None and row.cells == table.rows[top].cells
        is_another = len(cells) > 1 and any(map(MODEL.fullmatch, cells)) and not any(map(judge.mentions, cells))
        if is_repeated or is_another:
            yield part
            yield replace(table, rows=[row._replace(is_entry=False)])
            part = replace(table, rows=[], keys={at: (name.strip("*` "),) for at, name in row.cells.items()})
        else:
            part.rows.append(row._replace(is_entry=False) if index < (top or 0) else row)
    yield part


def chosen_columns(tables: list[Table], judge: Judge) -> list[set[int]]:
    """For each table, the columns that were asked for by name."""
    names = {key.casefold(): key for table in tables for keys in table.keys.values() for key in keys}
    if missing := [name for key, name in judge.columns.items() if key not in names]:
        there = some([f"“{shorten(name, 40)}”" for name in names.values()]) or "no header"
        raise BadInput(f"The list has no column or key “{shorten(missing[0], 40)}”. It has {there}.")
    return [
        {at for at, keys in table.keys.items() if any(key.casefold() in judge.columns for key in keys)}
        for table in tables
    ]


def model_columns(tables: list[Table], judge: Judge) -> list[set[int]]:
    """For each table, the columns that are named for models, or are like one that holds a model."""
    named = [{at for at in table.keys if names_models(table.name(at))} for table in tables]
    holding: set[Hashable] = set()
    for table, own in zip(tables, named, strict=True):
        for row in table.rows:
            listed = {found for at, cell in row.cells.items() if at in own for found in judge.mentions(cell)}
            for at, cell in row.cells.items():
                if at in table.keys and at not in own and judge.is_model(cell) and judge.listed(cell)[0] not in listed:
                    holding.add(_kind(table, at))
    has_places = bool(holding) or any(named)
    found = []
    for table, own in zip(tables, named, strict=True):
        places = own | {at for at in table.keys if _kind(table, at) in holding}
        entries = [row for row in table.rows if row.is_entry or table.keys]
        with_ids = {at for row in entries for at, cell in row.cells.items() if judge.lists_id(cell)}
        if not table.keys and (len(entries) == 1 or all(len(row.cells) == 1 for row in entries)):
            cells = [pair for row in entries for pair in row.cells.items()]
            if with_ids or not table.is_optional or any(NAME_LIKE.search(cell) for _, cell in cells):
                places = {at for at, _ in cells}
        elif not places and not (table.is_settings and has_places and table.keys):
            places = with_ids
        elif places and places.isdisjoint(with_ids):
            places |= {at for at in with_ids if ADDRESS.fullmatch(table.name(at))}
        found.append(places)
    return found


def _kind(table: Table, column: int) -> Hashable:
    """The same for a column of the same name on another sheet, and for `chat.url` and `support.url`."""
    return len(table.keys[column]), table.name(column).casefold()
