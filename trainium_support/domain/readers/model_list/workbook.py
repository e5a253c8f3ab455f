"""An Excel workbook as cells: every sheet, hidden or not."""

import io
import re
import zipfile
from collections import defaultdict
from typing import Any

from trainium_support.domain import limits
from trainium_support.domain.errors import BadInput, Refusal, TooLarge
from trainium_support.domain.readers.model_list.cells import Cell, Judge, Row, Table
from trainium_support.domain.words import shorten

START = b"PK\x03\x04"
_HYPERLINK = re.compile(r'HYPERLINK\("([^"]*+)"\s*+[,)]', re.IGNORECASE)
_NOTES = re.compile(r"xl/(?:comments|threadedComments/|drawings/drawing).*\.xml")
_TOO_LARGE = "The workbook is too large to read. Save the sheet with the models by itself, or as CSV."


def read(content: bytes, judge: Judge) -> list[Table]:
    try:
        return _tables(_unpacked(content), judge)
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


def _tables(file: io.BytesIO, judge: Judge) -> list[Table]:
    """Uses openpyxl's parsers directly. Its worksheets fill in every empty cell up to the farthest one."""
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.functions import iterparse

    reader: Any = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
    with reader.archive as archive:
        reader.read_manifest()
        reader.read_strings()
        reader.read_workbook()
        sheets = {link.target: sheet.name for sheet, link in reader.parser.find_sheets()}
        tables = [Table(_rows(reader, path, judge), shorten(name, 40)) for path, name in sheets.items()]
        notes = []
        for path in filter(_NOTES.fullmatch, archive.namelist()):
            for _, element in iterparse(io.BytesIO(archive.read(path))):
                if element.tag.endswith(("}text", "}p")):
                    judge.spend(text := "".join(element.itertext()))
                    element.clear()
                    if text.strip():
                        notes.append(Row(0, [Cell(judge, text)], is_entry=False))
    return [*tables, Table(notes, "notes and text boxes")]


def _rows(reader: Any, path: str, judge: Judge) -> list[Row]:
    from openpyxl.packaging.relationship import get_dependents, get_rels_path
    from openpyxl.utils.escape import unescape
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
    from openpyxl.worksheet.cell_range import CellRange

    rows: dict[int, dict[int, str]] = defaultdict(dict)

    def link(line: int, at: int, address: str) -> None:
        """A cell that links to a model lists that model too."""
        if judge.mentions(address):
            rows[line][at] = f"[{rows[line].get(at, '')}]({address})"
            judge.spend(rows[line][at])

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> Any:
            cell: Any = super().parse_cell(element)
            formula = element.findtext(FORMULA_TAG)
            if cell["value"] is not None or formula is not None:
                judge.spend(text := f"={formula}" if cell["value"] is None else str(cell["value"]))
                # Excel writes a line's end as _x000D_.
                if text := unescape(text).encode(errors="replace").decode().strip():
                    rows[cell["row"]][cell["column"]] = text
            if found := _HYPERLINK.match(formula or ""):
                link(cell["row"], cell["column"], found[1])

        def pass_over(self, element: Any) -> None:
            """These hold no cells, and openpyxl warns about them."""

        parse_extensions = parse_formatting = pass_over

    parser: Any = Parser(io.BytesIO(reader.archive.read(path)), reader.shared_strings, data_only=True)
    list(parser.parse())
    if links := [each for each in parser.hyperlinks.hyperlink if each.id]:
        targets: Any = get_dependents(reader.archive, get_rels_path(path))  # type: ignore[no-untyped-call]
        addresses = {target.Id: target.Target for target in targets}
        for each in links:
            link(*CellRange(each.ref.partition(":")[0]).top[0], addresses.get(each.id) or "")
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        top, at = merged.min_row, merged.min_col
        if text := rows.get(top, {}).get(at):
            for line in range(top + 1, min(merged.max_row, top + len(rows)) + 1):
                judge.spend(text)
                rows.get(line, {}).setdefault(at, text)
    return [Row(line, [Cell(judge, text, at=at) for at, text in sorted(rows[line].items())]) for line in sorted(rows)]
