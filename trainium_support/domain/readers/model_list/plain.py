"""Text as cells: a plain list, CSV or TSV, Markdown, or what `hf cache ls` prints."""

import csv
import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.model_list.cells import NAME_LIKE, Document, Judge, Row, Table
from trainium_support.domain.readers.model_list.columns import header_place
from trainium_support.domain.text import plain

_SAMPLE_ROWS = 100
_RULE = re.compile(r"[\s|:=\-+*_\[\],;\"]*+")
_MARKUP = re.compile(r'(?:```|~~~)\w*+|"?sep=.?"?')
_BULLET = re.compile(r"\A\s*+(?:(?:[-*+]|\d{1,9}[.)])\s++|[•◦▪‣·]\s*+|\[[ xX]\]\s++){0,9}+")
_REMARK = re.compile(r"\s(?:#\s|#$|//|<!--)")
_HEADING = re.compile(r"#{1,6} |\*\*[A-Za-z ]++\*\*$")
_CACHED = re.compile(r"(?:model|dataset|space|kernel|bucket)/\S++")
_CACHE_FRAME = re.compile(r"id\s++(?:size|revision)\b|Found \d++ repo\(s\)|Hint: |Warning: |[- ]++$", re.IGNORECASE)
Line = tuple[int, str]


def read(text: str, judge: Judge) -> Document:
    numbered = enumerate(plain(text).split("\n"), 1)
    lines = [(at, line) for at, line in numbered if line.strip() and not _MARKUP.fullmatch(line.strip())]
    document = Document()
    if any(_CACHE_FRAME.match(line) for _, line in lines) and any(_CACHED.match(line) for _, line in lines):
        entries = [(at, line) for at, line in lines if not _CACHE_FRAME.match(line) or judge.has_model(line)]
        _add_list(document, [(at, line.split()[0] if _CACHED.match(line) else line) for at, line in entries], judge)
    elif not _markdown(document, lines, judge) and not _delimited(document, lines, judge):
        _add_list(document, lines, judge)
    return document


def _markdown(document: Document, lines: list[Line], judge: Judge) -> bool:
    """Tables between bars, with headings, paragraphs and bullets around them."""
    has_table = any("|" in line and "-" in line and _RULE.fullmatch(line) for _, line in lines)
    has_bullets = any(line.startswith(("- ", "* ", "1. ")) and judge.mentions(line) for _, line in lines)
    if not has_table and not (has_bullets and any(_HEADING.match(line) for _, line in lines)):
        return False
    for is_table, group in groupby(lines, lambda line: has_table and "|" in line[1] and line[1][:4] != "<!--"):
        if is_table:
            rows = (_row(at, line.strip().removeprefix("|").split("|")) for at, line in group)
            document.tables.append(Table([row for row in rows if row]))
        else:
            _add_list(document, list(group), judge, has_prose=True)
    return True


def _delimited(document: Document, lines: list[Line], judge: Judge) -> bool:
    sample = [line for line in lines if not _RULE.fullmatch(line[1])][:_SAMPLE_ROWS]
    fits = {mark: _fit(sample, mark, judge) for mark in "\t;,|" if any(mark in line for _, line in sample)}
    delimiter = max(fits, key=fits.__getitem__, default="")
    table = Table([], is_aligned=not delimiter or not fits[delimiter][0])
    if table.is_aligned:
        # Columns that are lined up with spaces count only under a header.
        delimiter, lines = "\t", [(at, re.sub("  +", "\t", line.strip())) for at, line in lines]
        if not _fit([line for line in lines[:_SAMPLE_ROWS] if not _is_comment(line[1], judge)], "\t", judge)[2]:
            return False
    for row, width in _split(lines, delimiter, strict=True):
        # A line with a delimiter is a row, whatever it starts with.
        (document.comments if width == 1 and _is_comment(row.text, judge) else table.rows).append(row)
    document.tables.append(table)
    return True


def _fit(sample: list[Line], delimiter: str, judge: Judge) -> tuple[bool, int, bool, int]:
    """Whether this delimiter makes a table; then how many ids it frees, whether there is a header, and its width."""
    split = list(_split(sample, delimiter, strict=False))
    rows = [row for row, _ in split]
    top = header_place(rows, judge)
    names = [] if top is None else list(rows[top].cells.values())

    def is_entry(cell: str) -> bool:
        return bool(judge.listed(cell) or judge.folder(cell))

    wide = [row for row, width in split if width > 1 and any(map(is_entry, row.cells.values()))]
    is_headed = len(names) > 1 and (bool(wide) or any(map(judge.is_heading, names)))
    # Without a header, ids side by side are a plain list. It takes a column of something else to make a table.
    live = [row for row in wide if not _is_comment(row.text, judge) and not _REMARK.search(row.text)]
    with_ids = {at for row in wide for at, cell in row.cells.items() if is_entry(cell)}
    is_even = len({width for row, width in split if any(map(is_entry, row.cells.values()))}) == 1
    has_labels = is_even and any(row.cells.keys() - with_ids for row in live)
    is_split = any(judge.is_known("/".join(pair)) for row in rows for pair in pairwise(row.cells.values()))
    return is_headed or is_split or (has_labels and len(wide) > 1), len(wide), is_headed, len(names)


def _split(lines: list[Line], delimiter: str, *, strict: bool) -> Iterator[tuple[Row, int]]:
    """Each row, and how many cells it has with the empty ones."""
    # One more line at the end shows whether the last quote was closed.
    reader = csv.reader([*(f"{line}\n" for _, line in lines), "\n"], delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if strict and reader.line_num > len(lines) > start + 1:
                raise BadInput(f"Line {lines[start][0]} opens a quote that runs over later rows. Close or remove it.")
            if cells and (row := _row(lines[start][0], cells)):
                yield row, len(cells)
            start = reader.line_num
    except csv.Error:
        if strict:
            where = f"Line {lines[start][0]}"
            raise BadInput(f"{where} has a very long cell. If it opens a quote, close or remove it.") from None


def _row(line: int, cells: list[str]) -> Row | None:
    row = Row(line, {column: text for column, cell in enumerate(cells) if (text := cell.strip())})
    return None if all(map(_RULE.fullmatch, row.cells.values())) else row


def _is_comment(text: str, judge: Judge) -> bool:
    """Plainly one. `#12 owner/name` may be a ticket, and `## owner/name` a heading."""
    if text.startswith("<!--"):
        return text.find("-->") == len(text) - 3
    if not text.startswith("#"):
        return text.startswith("//")
    return text[1:2].isspace() or not judge.mentions(text) or bool(judge.mentions(text.split()[0]))


def _add_list(document: Document, lines: list[Line], judge: Judge, *, has_prose: bool = False) -> None:
    rows = []
    for at, line in lines:
        text = _BULLET.sub("", line).strip()
        has_bullet = text != line.strip()
        if _is_comment(text, judge) and (not has_bullet or text[1:2].isspace()):
            document.comments.append(Row(at, {0: text}))
            continue
        if remark := _REMARK.search(text):
            document.comments.append(Row(at, {0: text[remark.start() :]}))
            text = text[: remark.start()].strip()
        # A paragraph, a heading, or a remark that is indented under a model.
        is_sentence = text.endswith((".", "!", "?")) or text.count(" ") > 3 or _HEADING.match(text)
        is_remark = line[0].isspace() and " " in text and not NAME_LIKE.search(text)
        is_prose = has_prose and (is_remark if has_bullet else is_sentence)
        if not _RULE.fullmatch(text):
            rows.append(Row(at, {0: text}, is_entry=not is_prose or bool(judge.listed(text))))
    document.tables.append(Table(rows))
