"""Text as cells: a plain list, CSV or TSV, Markdown, or what `hf cache ls` prints."""

import csv
import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from domain.errors import BadInput
from domain.model_list.cells import REPO_TYPES, Document, Judge, Look, Passage, Row, Table, passages, without_bullet
from domain.model_list.columns import has_known_name, header_place

_DELIMITERS = "\t;,|"
_SAMPLE_ROWS = 100
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_RULE = re.compile(r"[\s|:=\-+*_\[\],;\"]*+")
_MARKUP = re.compile(r'(?:```|~~~)\w*+|"?sep=.?"?')
_REMARK = re.compile(r"\s(?:#\s|#$|//|<!--)")
_PIECE = re.compile(f"[^{_DELIMITERS}]+")
_HEADING = re.compile("#{1,6} ")
_BOLD = re.compile(r"\*\*[A-Za-z ]++\*\*")
_LABEL = re.compile(r"[\w *]{1,60}?(?::\*{0,2} | [-–—] |=)")
_GAP = re.compile("  +")
_CACHED = re.compile(rf"(?:{'|'.join(REPO_TYPES)})/\S++")
_CACHE_FRAME = re.compile(r"id\s++(?:size|revision)\b|Found \d++ repo\(s\)|Hint: |Warning: |[- ]++$", re.IGNORECASE)


def read(text: str, judge: Judge) -> Document:
    whole = passages(_COLOUR.sub("", text))
    lines = [line for line in whole if not _MARKUP.fullmatch(line.text.strip())]
    document = Document([], whole)
    for form in (_hf_cache, _markdown, _delimited):
        if form(document, lines, judge):
            return document
    _add_list(document, lines, judge)
    return document


def _hf_cache(document: Document, lines: list[Passage], judge: Judge) -> bool:
    """Its table is padded with single spaces, and has a summary under it."""
    if not any(_CACHE_FRAME.match(line.text) for line in lines) or not any(_CACHED.match(line.text) for line in lines):
        return False
    entries = [line for line in lines if not _CACHE_FRAME.match(line.text)]
    firsts = [line._replace(text=found[0]) if (found := _CACHED.match(line.text)) else line for line in entries]
    _add_list(document, firsts, judge)
    return True


def _markdown(document: Document, lines: list[Passage], judge: Judge) -> bool:
    """Tables between bars, with headings, paragraphs and bullets around them."""
    has_table = any("|" in line.text and "-" in line.text and _RULE.fullmatch(line.text) for line in lines)
    has_bullets = any(line.text.startswith(("- ", "* ")) and any(judge.mentions(line.text).values()) for line in lines)
    if not has_table and not (has_bullets and any(_HEADING.match(line.text) for line in lines)):
        return False
    for is_table, group in groupby(lines, lambda line: has_table and "|" in line.text and line.text[:4] != "<!--"):
        if is_table:
            rows = (_row(line.line, line.text.strip().removeprefix("|").split("|")) for line in group)
            document.tables.append(Table([row for row in rows if row]))
            continue
        entries: list[Passage] = []
        for line in group:
            above = entries[-1].text if entries else ""
            (document.asides if _is_prose(line.text, above, judge) else entries).append(line)
        _add_list(document, entries, judge)
    return True


def _is_prose(line: str, above: str, judge: Judge) -> bool:
    """A paragraph, a heading, or a remark that is indented under a model."""
    text = line.strip().removeprefix("> ")
    bare = without_bullet(text)
    if _is_comment(text, judge) or judge.look(_without_label(bare, judge)):
        return False
    if bare != text:
        return line[0].isspace() and " " in bare and not above[:1].isspace() and bool(judge.look(above))
    return (
        text.endswith((".", ":", "!", "?"))
        or text.count(" ") > 3
        or bool(_HEADING.match(text) or _BOLD.fullmatch(text))
    )


def _without_label(text: str, judge: Judge) -> str:
    """The ids of `Chat: owner/name`."""
    label = _LABEL.match(text)
    if label and not judge.mentions(label[0]) and (judge.look(rest := text[label.end() :]) or 0) >= Look.ID:
        return rest
    return text


def _delimited(document: Document, lines: list[Passage], judge: Judge) -> bool:
    sample = [line for line in lines if not _RULE.fullmatch(line.text)][:_SAMPLE_ROWS]
    fits = {mark: _fit(sample, mark, judge) for mark in _DELIMITERS if any(mark in line.text for line in sample)}
    delimiter = max(fits, key=fits.__getitem__, default="")
    if not delimiter or not fits[delimiter][0]:
        # Columns that are lined up with spaces count only under a header.
        sample = [_with_tabs(line) for line in sample if not _is_comment(line.text.strip(), judge)]
        if not _fit(sample, "\t", judge)[2]:
            return False
        delimiter, lines = "\t", [_with_tabs(line) for line in lines]
    rows = []
    for row, width in _split(lines, delimiter, strict=True):
        # A line with a delimiter is a row, whatever it starts with.
        if width == 1 and _is_comment(row.text, judge):
            document.comments.append(Passage(row.line, row.text))
        else:
            rows.append(row)
    document.tables.append(Table(rows))
    return True


def _with_tabs(line: Passage) -> Passage:
    return line._replace(text=_GAP.sub("\t", line.text.strip()))


def _fit(sample: list[Passage], delimiter: str, judge: Judge) -> tuple[bool, int, bool, int]:
    """Whether this delimiter makes a table; then how many ids it frees, whether there is a header, and its width."""
    split = list(_split(sample, delimiter, strict=False))
    rows = [row for row, _ in split]
    top = header_place(rows, judge)
    header = Row(0, {}) if top is None else rows[top]
    names = header.cells
    body = [(row, width) for row, width in split if any(map(judge.look, row.cells.values()))]
    wide = [row for row, width in body if width > 1]
    is_headed = len(names) > 1 and (bool(wide) or (has_known_name(header) and not _is_comment(header.text, judge)))
    # Without a header, ids side by side are a plain list. It takes a column of something else to make a table.
    with_ids = {at for row in wide for at, cell in row.cells.items() if (judge.look(cell) or 0) >= Look.WORDS}
    has_labels = any(row.cells.keys() - with_ids for row in wide)
    is_live = any(not _is_comment(row.text, judge) and not _REMARK.search(row.text) for row in wide)
    is_split = any(judge.is_known("/".join(pair)) for row in rows for pair in pairwise(row.cells.values()))
    is_table = is_headed or is_split or (has_labels and is_live and len(wide) + bool(names) > 1)
    return is_table, len(wide), is_headed, len(names)


def _split(lines: list[Passage], delimiter: str, *, strict: bool) -> Iterator[tuple[Row, int]]:
    """Each row, and how many cells it has with the empty ones."""
    # One more line at the end shows whether the last quote was closed.
    reader = csv.reader([*(f"{line.text}\n" for line in lines), "\n"], delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if strict and reader.line_num > len(lines) > start + 1:
                raise BadInput(f"Line {lines[start].line} opens a quote that runs over later rows. Close or remove it.")
            if cells and (row := _row(lines[start].line, cells)):
                yield row, len(cells)
            start = reader.line_num
    except csv.Error:
        if strict:
            where = f"Line {lines[start].line}"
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
    rest = text[1:]
    return rest[:1].isspace() or judge.look(rest) is not None or not any(judge.mentions(rest).values())


def _add_list(document: Document, lines: list[Passage], judge: Judge) -> None:
    rows = []
    for line in lines:
        text = without_bullet(line.text)
        if _is_comment(text, judge) and (text == line.text.strip() or text[1:2].isspace()):
            document.comments.append(line)
            continue
        if remark := _REMARK.search(text):
            document.comments.append(Passage(line.line, text[remark.start() :]))
            text = text[: remark.start()].strip()
        text = _without_label(text, judge)
        is_whole = len(judge.ids_in(text)) == 1 or (text.endswith(":") and not judge.mentions(text))
        pieces = [text] if is_whole else (piece[0].strip() for piece in _PIECE.finditer(text))
        rows += [Row(line.line, {0: piece}) for piece in pieces if not _RULE.fullmatch(piece)]
    document.tables.append(Table(rows, is_list=True))
