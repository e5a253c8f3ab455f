"""Reading a list of models as people really save one. A line is read or reported, never dropped or guessed."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from domain import ids, limits
from domain.errors import BadInput, TooLarge
from domain.text import decode
from domain.words import listing, shorten

# Header names in order of trust: a `model_id` column beats a `model` column, which beats a `name` column.
_HEADERS = (
    re.compile(r"((hf|hub|huggingface)(model)?|model|repo|repository)(id|repo)s?|model(nameor)?path"),
    re.compile(r"(hf|hub|huggingface)?(model|repo|repository|checkpoint)s?(name|url|link)?"),
    re.compile(r"(hf|hub|huggingface)?(id|name|url|link)s?"),
)
_DELIMITERS = "\t;,|"
_COMMENT = re.compile(r"(?:^|\s)(?:#|//).*|^\s*(?:<!--.*-->|```\w*)\s*$")
_BULLET = re.compile(r"^\s*(?:(?:[-*+>]|\d+[.)])\s+|[•◦▪‣·]\s*|\[[ xX]\]\s+)+")
_MARKDOWN_LINK = re.compile(r"\[([^\[\]]*)\]\(([^()\s]*)\)")
_REMARK = re.compile(r"(\S+?)(?::| +[-–—(])(?!//) ?(.*)")
_ANOTHER_MODEL = re.compile(r"base|parent|teacher|draft|tokenizer|original", re.IGNORECASE)
_RULE = re.compile(r"[\s|:=\-*_\[\],;\"]*")


IsKnown = Callable[[str], bool]


class Unread(NamedTuple):
    line: int
    text: str

    @property
    def message(self) -> str:
        return f"Line {self.line}: no model id can be read from “{shorten(self.text, 80)}”."


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def text(self) -> str:
        return ", ".join(filter(None, self.cells))


@dataclass
class ModelList:
    ids: list[str] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def refuse_large(size: int) -> None:
    if size > limits.LIST_BYTES:
        raise TooLarge("The list is larger than the limit of 1 MB.")


def distinct(model_ids: list[str]) -> list[str]:
    """In order, each in its first spelling."""
    first: dict[str, str] = {}
    for model_id in model_ids:
        first.setdefault(ids.key_of(model_id), model_id)
    if len(first) > limits.LIST_MODELS:
        raise TooLarge(f"The list has {len(first):,} models; the limit is {limits.LIST_MODELS:,}.")
    return list(first.values())


def read_list(content: bytes, is_known: IsKnown) -> ModelList:
    """`is_known` tells an id without an owner, such as gpt2, from any other word."""
    refuse_large(len(content))
    lines = decode(content, "list").split("\n")
    found = _table_with_header(lines, is_known) or _without_header(lines, is_known)
    found.ids = distinct(found.ids)
    if len(found.unread) > limits.LIST_MODELS:
        raise BadInput(
            f"This is not a list of models: {len(found.unread):,} entries are not ids. {found.unread[0].message}"
        )
    return found


def _is_blank(line: str) -> bool:
    text = line.strip()
    return bool(_RULE.fullmatch(text) or _COMMENT.match(text) or re.fullmatch(r'"?sep=.?"?', text))


def _id_in(cell: str) -> str | None:
    text = _BULLET.sub("", _COMMENT.sub("", cell)).strip().strip("*").strip()
    if link := _MARKDOWN_LINK.fullmatch(text):
        return ids.parse(link[2]) if "://" in link[2] and ids.parse(link[2]) else ids.parse(link[1])
    model_id = ids.parse(text.strip("[] "))
    plausible = model_id and re.search("[A-Za-z]", model_id) and model_id.lower() != "n/a"
    return model_id if plausible else None


def _is_full_id(cell: str) -> bool:
    """Unmistakably a model, which a single word is not."""
    return "/" in cell and _id_in(cell) is not None


def _names_a_model(text: str) -> bool:
    return "/" in text and any(map(_is_full_id, re.split(rf"[\s(){_DELIMITERS}]", text)))


def _rows(lines: list[str], delimiter: str) -> list[_Row]:
    reader = csv.reader(io.StringIO("\n".join(lines)), delimiter=delimiter, skipinitialspace=True)
    rows, start = [], 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if not all(map(_RULE.fullmatch, cells)):
                rows.append(_Row(start, cells))
            start = reader.line_num + 1
    except csv.Error:
        return []
    return rows


def _header_trust(cell: str) -> int | None:
    name = re.sub(r"[^a-z/]", "", cell.lower())
    return next((trust for trust, pattern in enumerate(_HEADERS) if pattern.fullmatch(name)), None)


def _is_comment(row: _Row) -> bool:
    """In a table, `#12` may be a ticket and a lone `#` a column's name."""
    first = row.cells[0]
    return _is_blank(first) and bool(first) and not (re.fullmatch(r"#[^\s/]*", first) and len(row.cells) > 1)


def _table_with_header(lines: list[str], is_known: IsKnown) -> ModelList | None:
    candidates = []
    for delimiter in _DELIMITERS:
        rows = [row for row in _rows(lines, delimiter) if not _is_comment(row)]
        for place, row in enumerate(rows[:20]):
            if any(_is_full_id(cell) or is_known(cell) for cell in row.cells):
                break
            if any(_header_trust(cell) is not None for cell in row.cells):
                # The delimiter that frees the most ids wins, then the last line: "Models" may be only a title.
                freed = sum(any(map(_is_full_id, later.cells)) for later in rows[place + 1 : place + 50])
                candidates.append(((freed, row.line, len(row.cells)), rows[:place], row, rows[place + 1 :], delimiter))
    if not candidates:
        return None
    _, titles, header, body, delimiter = max(candidates, key=lambda candidate: candidate[0])
    if any("/" in row.text and _plain_list([row.text]).ids for row in titles):
        return None  # models stand above it, so it is no header
    if sum(map(bool, header.cells)) == 1 and all(_id_in(cell) for row in body for cell in row.cells[1:] if cell):
        found = _plain_list([""] * header.line + lines[header.line :])
    else:
        _refuse_open_quote(delimiter, header, body)
        body = [row for row in body if row.cells != header.cells]
        column = _model_column(header, body, is_known)
        found = _column(body, column)
        found.notes.append(f"Models were read from the column “{header.cells[column]}”.")
        for row in body:
            unnamed = (cell for place, cell in enumerate(row.cells) if place != column and not _cell(header, place))
            found.unread += [
                Unread(row.line, f"{cell} (in a column with no name)") for cell in unnamed if _is_full_id(cell)
            ]
    found.notes[:0] = [f"Line {row.line} was read as a title." for row in titles]
    return found


def _refuse_open_quote(delimiter: str, header: _Row, body: list[_Row]) -> None:
    """A quote that is never closed would swallow the rows after it without a word."""
    for row in body:
        for cell in row.cells:
            for line in cell.split("\n")[1:]:
                parts = line.split(delimiter)
                if len(parts) >= len(header.cells) and any(map(_is_full_id, parts)):
                    raise BadInput(f"Line {row.line} opens a quote that runs over later rows. Close or remove it.")


def _cell(row: _Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def _model_column(header: _Row, body: list[_Row], is_known: IsKnown) -> int:
    columns = range(len(header.cells))
    trust = {column: level for column in columns if (level := _header_trust(header.cells[column])) is not None}
    with_ids = [column for column in columns if any(_is_full_id(_cell(row, column)) for row in body)]
    named = [column for column in trust if column in with_ids or any(is_known(_cell(row, column)) for row in body)]
    # A column called "model" or "name" may hold labels, beside one that holds the ids.
    named = named or [column for column in with_ids if not _ANOTHER_MODEL.search(header.cells[column])]
    named = named or list(trust)
    best = min(trust.get(column, len(_HEADERS)) for column in named)
    named = [column for column in named if trust.get(column, len(_HEADERS)) == best]
    if len({tuple(_id_in(_cell(row, column)) for row in body) for column in named}) > 1:
        names = listing([f"“{header.cells[column]}”" for column in named])
        raise BadInput(f"Line {header.line}: the columns {names} could each hold the models. Name one model_id.")
    return named[0]


def _without_header(lines: list[str], is_known: IsKnown) -> ModelList:
    """A plain list, unless it is rows of equal width with full ids in one column and something else in the others."""
    plain = _plain_list(lines)
    if not plain.unread and all("/" in model_id or is_known(model_id) for model_id in plain.ids):
        return plain
    for delimiter in _DELIMITERS:
        rows = _rows([_COMMENT.sub("", line) for line in lines], delimiter)
        first = next((place for place, row in enumerate(rows) if any(map(_is_full_id, row.cells))), len(rows))
        above, body = rows[:first], rows[first:]
        headed = bool(above and body and len(above[-1].cells) == len(body[0].cells) > 1)
        headed = headed and not any(is_known(cell) for cell in above[-1].cells)
        if len({len(row.cells) for row in body}) != 1 or (len(body) < 2 and not headed):
            continue
        columns = [[row.cells[column] for row in body] for column in range(len(body[0].cells))]
        with_ids = [place for place, cells in enumerate(columns) if any(map(_is_full_id, cells))]
        others = [cell for place, cells in enumerate(columns) if place not in with_ids for cell in cells if cell]
        if not with_ids or not (headed or others) or any(map(_names_a_model, others)):
            continue
        if len(with_ids) > 1 or (not headed and all(map(_id_in, others))):
            raise BadInput(
                f"From line {body[0].line} on, it is not clear which columns hold models. "
                "Add a header that names one column model_id, or put one model on each line."
            )
        found = _column(body if headed else rows, with_ids[0])
        if headed:
            found.notes += [f"Line {row.line} was read as a title or header." for row in above]
        found.notes.append(f"Models were read from column {with_ids[0] + 1}.")
        return found
    return plain


def _column(rows: list[_Row], column: int) -> ModelList:
    found = ModelList()
    for row in rows:
        if model_id := _id_in(_cell(row, column)):
            found.ids.append(model_id)
        else:
            found.unread.append(Unread(row.line, row.text))
    return found


def _plain_list(lines: list[str]) -> ModelList:
    found = ModelList()
    for number, line in enumerate(lines, 1):
        text = "" if _is_blank(line) else _COMMENT.sub("", line)
        remark = _REMARK.fullmatch(_BULLET.sub("", text).strip())
        if remark and _is_full_id(remark[1]) and not _names_a_model(remark[2]):
            text = remark[1]
        for cell in re.split(f"[{_DELIMITERS}]", text):
            words = _BULLET.sub("", cell).split()
            for part in words if all(map(_is_full_id, words)) else [cell]:
                if model_id := _id_in(part):
                    found.ids.append(model_id)
                elif not _RULE.fullmatch(part):
                    found.unread.append(Unread(number, part.strip()))
    return found
