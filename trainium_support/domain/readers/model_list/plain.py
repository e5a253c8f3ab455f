"""Text as cells: a plain list, CSV or TSV, Markdown, or what `hf cache ls` prints."""

import csv
import re
from collections.abc import Iterator
from itertools import groupby

from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.model_list.cells import NAME_LIKE, Cell, Judge, Row, Table, refuse_many
from trainium_support.domain.readers.model_list.columns import header_of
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


def read(text: str, judge: Judge) -> list[Table]:
    numbered = enumerate(plain(text).split("\n"), 1)
    lines = [(at, line) for at, line in numbered if line.strip() and not _MARKUP.fullmatch(line.strip())]
    texts = [line for _, line in lines]
    if any(map(_CACHE_FRAME.match, texts)) and any(map(_CACHED.match, texts)):
        lines = [(at, line) for at, line in lines if not _CACHE_FRAME.match(line) or Cell(judge, line).has_model]
        return [_listed([(at, line.split()[0] if _CACHED.match(line) else line) for at, line in lines], judge)]
    has_table = any("|" in line and "-" in line and _RULE.fullmatch(line) for line in texts)
    has_bullets = any(line.startswith(("- ", "* ", "1. ")) and judge.mentions(line) for line in texts)
    if not has_table and not (has_bullets and any(map(_HEADING.match, texts))):
        return [_delimited(lines, judge) or _listed(lines, judge)]
    # Markdown: tables between bars, with headings, paragraphs and bullets around them.
    tables = []
    for is_table, group in groupby(lines, lambda line: has_table and "|" in line[1] and line[1][:4] != "<!--"):
        if is_table:
            rows = (_row(at, line.strip().removeprefix("|").split("|"), judge) for at, line in group)
            tables.append(Table(list(filter(None, rows))))
        else:
            tables.append(_listed(list(group), judge, has_prose=True))
    return tables


def _delimited(lines: list[Line], judge: Judge) -> Table | None:
    sample = [line for line in lines if not _RULE.fullmatch(line[1])][:_SAMPLE_ROWS]
    fits = {mark: _fit(sample, mark, judge) for mark in "\t;,|"}
    delimiter = max(fits, key=fits.__getitem__)
    table = Table(is_aligned=not fits[delimiter][0])
    if table.is_aligned:
        # Columns that are lined up with spaces count only under a header.
        delimiter, lines = "\t", [(at, re.sub("  +", "\t", line.strip())) for at, line in lines]
        if not _fit([line for line in lines[:_SAMPLE_ROWS] if not _is_comment(line[1], judge)], "\t", judge)[2]:
            return None
    for row, width in _split(lines, delimiter, judge, strict=True):
        if width == 1 and _is_comment(row.text, judge):  # a line with a delimiter is a row, whatever it starts with
            table.comments.append((row.line, row.text))
        else:
            table.rows.append(row)
    return table


def _fit(sample: list[Line], delimiter: str, judge: Judge) -> tuple[bool, int, bool, int]:
    """Whether this delimiter makes a table; then how many ids it frees, whether there is a header, and its width."""
    split = list(_split(sample, delimiter, judge, strict=False))
    header = header_of([row for row, _ in split])
    names = header.cells if header else []
    entries = [(row, width) for row, width in split if any(cell.listed or cell.folder for cell in row.cells)]
    wide = [row for row, width in entries if width > 1]
    is_headed = len(names) > 1 and (bool(wide) or any(cell.is_heading for cell in names))
    # Without a header, ids side by side are a plain list. It takes a column of something else to make a table.
    live = [row for row in wide if not _is_comment(row.text, judge) and not _REMARK.search(row.text)]
    is_even = len(wide) > 1 and len({width for _, width in entries}) == 1
    with_ids = {cell.at for row in wide for cell in row.cells if cell.listed or cell.folder}
    has_labels = any(cell.at not in with_ids for row in live for cell in row.cells)
    return is_headed or (is_even and has_labels), len(wide), is_headed, len(names)


def _split(lines: list[Line], delimiter: str, judge: Judge, *, strict: bool) -> Iterator[tuple[Row, int]]:
    """Each row, and how many cells it has with the empty ones."""
    # One more line at the end shows whether the last quote was closed.
    reader = csv.reader([*(f"{line}\n" for _, line in lines), "\n"], delimiter=delimiter, skipinitialspace=True)
    start = filled = 0
    try:
        for cells in reader:
            filled += sum(1 for cell in cells if cell.strip())
            refuse_many(filled)
            if strict and reader.line_num > len(lines) > start + 1:
                raise BadInput(f"Line {lines[start][0]} opens a quote that runs over later rows. Close or remove it.")
            if cells and (row := _row(lines[start][0], cells, judge)):
                yield row, len(cells)
            start = reader.line_num
    except csv.Error:
        if strict:
            where = f"Line {lines[start][0]}"
            raise BadInput(f"{where} has a very long cell. If it opens a quote, close or remove it.") from None


def _row(line: int, texts: list[str], judge: Judge) -> Row | None:
    row = Row(line, [Cell(judge, text, at=at) for at, text in enumerate(map(str.strip, texts)) if text])
    return None if all(map(_RULE.fullmatch, row.texts)) else row


def _is_comment(text: str, judge: Judge) -> bool:
    """Plainly one. `#12 owner/name` may be a ticket, and `## owner/name` a heading."""
    if text.startswith("<!--"):
        return text.find("-->") == len(text) - 3
    if not text.startswith("#"):
        return text.startswith("//")
    return text[1:2].isspace() or not judge.mentions(text) or bool(judge.mentions(text.split()[0]))


def _listed(lines: list[Line], judge: Judge, *, has_prose: bool = False) -> Table:
    rows, comments = [], []
    for at, line in lines:
        text = _BULLET.sub("", line).strip()
        has_bullet = text != line.strip()
        if _is_comment(text, judge) and (not has_bullet or text[1:2].isspace()):
            comments.append((at, text))
            continue
        if remark := _REMARK.search(text):
            comments.append((at, text[remark.start() :]))
            text = text[: remark.start()].strip()
        # A paragraph, a heading, or a remark that is indented under a model.
        is_sentence = text.endswith((".", "!", "?")) or text.count(" ") > 3 or _HEADING.match(text)
        is_remark = line[0].isspace() and " " in text and not NAME_LIKE.search(text)
        is_prose = has_prose and (is_remark if has_bullet else is_sentence)
        if row := _row(at, [text], judge):
            rows.append(row._replace(is_entry=not is_prose or bool(row.cells[0].listed)))
    return Table(rows, comments=comments)
