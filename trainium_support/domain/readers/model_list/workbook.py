"""An Excel workbook as cells: every sheet, hidden or not."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from trainium_support.domain import limits
from trainium_support.domain.errors import BadInput, Refusal, TooLarge
from trainium_support.domain.readers.model_list.cells import Document, Judge, Row, Table, refuse_many
from trainium_support.domain.words import shorten

START = b"PK\x03\x04"
_HYPERLINK = re.compile(r'HYPERLINK\("([^"]*+)"\s*+[,)]', re.IGNORECASE)
_NOTES = re.compile(r"xl/(?:comments|threadedComments/|drawings/drawing).*\.xml")
_TOO_LARGE = "The workbook is too large to read. Save the sheet with the models by itself, or as CSV."


def read(content: bytes, judge: Judge) -> Document:
    try:
        return _Workbook(_unpacked(content), judge).document()
    except Refusal:
        raise
    except Exception:  # openpyxl has no error of its own for a damaged file
        message = "This is not a readable .xlsx workbook: it is damaged, or another kind of document or archive."
        raise BadInput(f"{message} Save the list as .xlsx, CSV or plain text.") from None


def _unpacked(content: bytes) -> io.BytesIO:
    """A copy without compression, so that no part can swell beyond the size that it declares."""
    copy, elements = io.BytesIO(), 0
    with zipfile.ZipFile(io.BytesIO(content)) as packed, zipfile.ZipFile(copy, "w") as unpacked:
        if sum(part.file_size for part in packed.infolist()) > limits.WORKBOOK_BYTES:
            raise TooLarge(f"{_TOO_LARGE} Unpacked, the limit is {limits.WORKBOOK_BYTES // 1_000_000} MB.")
        for part in {part.filename: part for part in packed.infolist()}.values():
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile
            with packed.open(part) as file:
                xml = file.read(part.file_size)
            # Counted before any parsing, because an empty cell or a style takes as long as a full cell does.
            elements += xml.count(b"<") - xml.count(b"</")
            if elements > 3 * limits.LIST_CELLS:  # a cell, its value and its text
                raise TooLarge(f"{_TOO_LARGE} The limit is about {limits.LIST_CELLS:,} cells, empty ones included.")
            unpacked.writestr(part.filename, xml)
    return copy


class _Workbook:
    """Uses openpyxl's parsers directly. Its worksheets fill in every empty cell up to the farthest one."""

    def __init__(self, file: io.BytesIO, judge: Judge) -> None:
        from openpyxl.reader.excel import ExcelReader

        self.reader: Any = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        self.judge = judge
        self.found = Document()
        self.chars = 0

    def document(self) -> Document:
        with self.reader.archive as archive:
            self.reader.read_manifest()
            self.reader.read_strings()
            self.reader.read_workbook()
            for path, name in {link.target: sheet.name for sheet, link in self.reader.parser.find_sheets()}.items():
                self._read_sheet(path, shorten(name, 40))
            for path in filter(_NOTES.fullmatch, archive.namelist()):
                notes = [Row(0, {0: text}, is_entry=False) for text in _paragraphs(archive.read(path))]
                self._spend(sum(len(note.text) for note in notes))
                self.found.tables.append(Table(notes, "notes and text boxes"))
        return self.found

    def _read_sheet(self, path: str, sheet: str) -> None:
        from openpyxl.utils import range_boundaries

        rows: dict[int, dict[int, str]] = {}
        with self.reader.archive.open(path) as source:
            parser = _sheet_parser(source, self.reader.shared_strings)
            for _, cells in parser.parse():
                for cell in cells:
                    if text := self._text_of(cell):
                        rows.setdefault(cell["row"], {})[cell["column"] - 1] = text
        for line, column, address in self._links(path, parser):
            if text := self._linked(rows.get(line, {}).get(column, ""), address):
                rows.setdefault(line, {})[column] = text
        for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
            left, top, _, bottom = (edge or 1 for edge in range_boundaries(merged.ref))
            text = rows.get(top, {}).get(left - 1, "")
            for line in range(top + 1, min(bottom, top + len(rows)) + 1) if text else ():
                self._spend(len(text) + 10)
                if line in rows:
                    rows[line].setdefault(left - 1, text)
        self.found.tables.append(Table([Row(line, rows[line]) for line in sorted(rows)], sheet))

    def _text_of(self, cell: dict[str, Any]) -> str:
        from openpyxl.utils.escape import unescape

        formula, value = cell["formula"], cell["value"]
        text = str(value) if value is not None else "" if formula is None else f"={formula}"
        self._spend(len(text))
        text = unescape(text).encode(errors="replace").decode().strip()  # Excel writes a line's end as _x000D_
        link = _HYPERLINK.match(formula or "")
        return self._linked(text, link[1]) if link else text

    def _links(self, path: str, parser: Any) -> Iterator[tuple[int, int, str]]:
        from openpyxl.packaging.relationship import get_dependents, get_rels_path
        from openpyxl.utils import range_boundaries

        if links := [link for link in parser.hyperlinks.hyperlink if link.id]:
            targets: Any = get_dependents(self.reader.archive, get_rels_path(path))  # type: ignore[no-untyped-call]
            addresses = {target.Id: target.Target for target in targets}
            for link in links:
                left, top, _, _ = range_boundaries(link.ref)
                yield top or 1, (left or 1) - 1, addresses.get(link.id) or ""

    def _linked(self, label: str, address: str) -> str:
        """A cell that links to a model lists that model too."""
        self._spend(len(label) + len(address))
        return f"[{label}]({address})" if self.judge.mentions(address) else label

    def _spend(self, chars: int) -> None:
        self.chars += chars
        refuse_many(0, self.chars)


def _sheet_parser(source: Any, strings: list[str]) -> Any:
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> dict[str, Any]:
            return {**super().parse_cell(element), "formula": element.findtext(FORMULA_TAG)}

        def pass_over(self, element: Any) -> None:
            """These hold no cells, and openpyxl warns about them."""

        parse_extensions = parse_formatting = pass_over

    return Parser(source, strings, data_only=True)


def _paragraphs(xml: bytes) -> Iterator[str]:
    from openpyxl.xml.functions import iterparse

    for _, element in iterparse(io.BytesIO(xml)):
        if element.tag.endswith(("}text", "}p")):
            yield "".join(element.itertext())
            element.clear()
