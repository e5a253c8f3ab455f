"""Finding the header of a table."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from trainium_support.domain.readers.model_list.cells import MODEL, Judge, Row, Table

_TITLE_ROWS = 50
_A_NAME = re.compile(r"[a-z-]+-(model|llm)|[a-z][\w.-]*-\d\S*", re.IGNORECASE)  # an entry, such as my-model


class Section(NamedTuple):
    """The rows under one header. Titles and the header itself are among them, but are no entries."""

    names: dict[int, tuple[str, ...]]
    rows: list[Row]


def header_place(rows: list[Row], judge: Judge) -> int | None:
    """The header is above the first model: the row that names the models' column, else the fullest."""
    fits: dict[int, tuple[bool, bool, int, bool]] = {}
    is_wide = any(len(row.cells) > 1 for row in rows[:_TITLE_ROWS])
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        cells = row.cells.values()
        is_named = any(judge.is_heading(cell) and (len(cells) > 1 or not _A_NAME.fullmatch(cell)) for cell in cells)
        if is_wide and len(cells) == 1 and not is_named:
            continue  # a title
        if any(judge.has_model(cell) or judge.folder(cell) for cell in cells) or (
            not is_named and any(judge.listed(cell) or _A_NAME.fullmatch(cell[:200]) for cell in cells)
        ):
            break
        if is_named or is_wide:
            fits[index] = len(cells) > 1, is_named, len(cells), not any(map(str.isdigit, row.text))
    return max(fits, key=fits.__getitem__, default=None)


def sections(table: Table, judge: Judge) -> Iterator[Section]:
    """A sheet may hold one table under another, each with its own header."""
    if table.keys is not None:
        yield Section(table.keys, table.rows)
        return
    top = header_place(table.rows, judge)
    section = Section({}, [])
    for index, row in enumerate(table.rows):
        cells = row.cells.values()
        is_repeated = top is not None and row.cells == table.rows[top].cells
        is_another = len(cells) > 1 and any(map(MODEL.fullmatch, cells)) and not any(map(judge.mentions, cells))
        if is_repeated or is_another:
            yield section
            yield Section({}, [row._replace(is_entry=False)])
            section = Section({column: (name.strip("*` "),) for column, name in row.cells.items()}, [])
        else:
            section.rows.append(row._replace(is_entry=False) if index < (top or 0) else row)
    yield section
