import io
import random
import re
import zipfile
from contextlib import suppress

import pytest
from openpyxl import Workbook
from openpyxl.comments import Comment

from trainium_support.domain import limits
from trainium_support.domain.errors import BadInput, TooLarge
from trainium_support.domain.readers.model_list import read_list

ONE, TWO = "acme/Lynx-8B", "acme/Fox-2B"
SHEET = "xl/worksheets/sheet1.xml"


def book(*rows):
    workbook = Workbook()
    for row in (("Team", "Model"), ("chat", ONE), *rows):
        workbook.active.append(row)
    return workbook


def saved(workbook, edit=lambda xml: xml):
    first, second = io.BytesIO(), io.BytesIO()
    workbook.save(first)
    with zipfile.ZipFile(first) as source, zipfile.ZipFile(second, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, edit(source.read(name).decode()) if name == SHEET else source.read(name))
    return second.getvalue()


def read(content):
    return read_list(content, lambda word: word in (ONE, TWO))


def assert_both(content):
    found = read(content)
    assert (found.ids, found.unread) == ([ONE, TWO], [])


def test_hidden_rows_and_sheets_are_read_and_a_sheet_without_models_is_named():
    workbook = book()
    workbook.active.row_dimensions[2].hidden = True
    workbook.create_sheet("Costs").append(["Rent", 5])
    workbook.create_sheet("Old").append([TWO])
    workbook["Old"].sheet_state = "veryHidden"
    assert_both(saved(workbook))
    assert "No column of the sheet “Costs” holds model ids." in read(saved(workbook)).notes


def test_a_sheet_of_other_names_is_not_read_as_models_but_one_of_models_is():
    workbook = book(("review", TWO))
    sheet = workbook.create_sheet("More")
    for row in (("Name", "Email"), ("Ann", "ann@example.com")):
        sheet.append(row)
    assert_both(saved(workbook))
    sheet["A1"], sheet["A2"] = "LLM", "The big one"
    assert [(entry.line, entry.text) for entry in read(saved(workbook)).unread] == [(2, "The big one")]


@pytest.mark.parametrize("rows", [[["gpt-4o"]], [["Team", "Uses"], ["b", "gpt-4o"]], [["Model"], [f"{TWO}, gpt-4o"]]])
def test_a_name_on_another_sheet_is_checked(rows):
    workbook = book()
    workbook.active["B1"] = "Uses"
    sheet = workbook.create_sheet("More")
    for row in rows:
        sheet.append(row)
    assert "gpt-4o" in read(saved(workbook)).ids


@pytest.mark.parametrize("declared", ["A1:A1", "A1:XFD1048576", "nonsense"])
def test_the_declared_size_is_ignored(declared):
    workbook = book()
    workbook.active["B1048576"] = TWO
    workbook.active["XFD2"] = "far"
    assert_both(saved(workbook, lambda xml: re.sub('(?<=dimension ref=")[^"]*', declared, xml)))


def test_a_label_stands_for_the_model_that_it_links_to():
    workbook = book(("review", "The small one"))
    workbook.active["B3"].hyperlink = f"https://huggingface.co/{TWO}"
    assert_both(saved(workbook))
    assert_both(saved(book(("review", f'=HYPERLINK("https://huggingface.co/{TWO}","Fox")'))))


def test_a_formula_gives_its_saved_result_and_is_reported_without_one():
    workbook = book(("review", "=C3&D3"))
    (entry,) = read(saved(workbook)).unread
    assert entry.message.startswith("Sheet “Sheet”, row 3: “=C3&D3” was not checked, because it is a formula")
    result = f'<c r="B3" t="str"><f>C3</f><v>{TWO}</v></c>'
    assert_both(saved(workbook, lambda xml: re.sub('<c r="B3".*?</c>', result, xml)))


def test_a_merged_cell_counts_for_each_of_its_rows():
    workbook = book(("mail",), ("review", TWO))
    workbook.active.merge_cells("B2:B3")
    assert_both(saved(workbook))


@pytest.mark.parametrize(
    ("attribute", "value"), [("hyperlink", f"https://hf.co/{TWO}"), ("comment", Comment(f"or {TWO}", "Ann"))]
)
def test_another_model_in_a_link_or_a_note_is_checked(attribute, value):
    workbook = book()
    setattr(workbook.active["B2"], attribute, value)
    assert_both(saved(workbook))


def test_excels_escaped_line_end_is_no_part_of_an_id():
    assert_both(saved(book(("review", f"{TWO}_x000D_\n{ONE}_x000D_"))))


def test_empty_cells_count_towards_a_limit():
    empty = "<row>" + "<c/>" * 1_000 + "</row>"
    assert_both(saved(book(("review", TWO)), lambda xml: xml.replace("</sheetData>", empty * 20 + "</sheetData>")))
    with pytest.raises(TooLarge, match="100,000 cells, empty ones included"):
        read(saved(book(), lambda xml: xml.replace("</sheetData>", empty * 4_900 + "</sheetData>")))


def test_the_unpacked_size_and_the_text_are_limited():
    with pytest.raises(TooLarge, match="limit is 20 MB"):
        read(saved(book(), lambda xml: xml + " " * limits.WORKBOOK_BYTES))
    with pytest.raises(TooLarge, match="too large"):
        read(saved(book(*[("x" * 30_000,)] * 200)))


def test_a_damaged_workbook_is_read_or_refused():
    chance, whole = random.Random(1), saved(book())
    with pytest.raises(BadInput, match=r"not a readable \.xlsx"):
        read(whole[:-200])

    def damaged(xml):
        at = chance.randrange(len(xml))
        return xml[:at] + chance.choice(["", "9" * 9, "<", "-", "Z"]) + xml[at + chance.randrange(3) :]

    for _ in range(40):
        with suppress(BadInput):
            assert len(read(saved(book(), damaged)).ids) <= 1
