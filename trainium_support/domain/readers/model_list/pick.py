"""The one rule for every format: what stands where a model stands is checked, or is reported as unclear."""

import re
from collections.abc import Iterable, Sequence
from itertools import permutations

from trainium_support.domain import ids, limits
from trainium_support.domain.errors import BadInput, TooLarge, over_limit
from trainium_support.domain.readers.model_list import plain, records, workbook
from trainium_support.domain.readers.model_list.cells import (
    ADDRESS,
    BASE,
    HASH,
    MODEL,
    NAME_LIKE,
    IsKnown,
    Judge,
    Row,
    Table,
    refuse_many,
)
from trainium_support.domain.readers.model_list.columns import chosen_columns, model_columns, under_headers
from trainium_support.domain.readers.model_list.entries import could_be_another, entries_in, is_blank
from trainium_support.domain.readers.model_list.report import SHOWN, Asked, ModelList, Unread
from trainium_support.domain.readers.model_list.workloads import ALIKE, counts_in, part_named
from trainium_support.domain.text import decode
from trainium_support.domain.words import shorten

_LABEL = re.compile(r"-*(served[ _-])?model([ _-]?(name|id))?", re.IGNORECASE)
_NO_ENTRY = re.compile(
    r"(grand |sub-? ?)?totals?(:? .*)?|sum|average|summe|gesamt|\(?\d+ (rows?|models?)\)?"
    r"|.*:|(notes?|source): .*|((last )?updated|exported)\b.*|(our )?models( .*)?"
    r"|model|prod(uction)?|staging|dev(elopment)?",
    re.IGNORECASE,
)
_OTHER_REPO = re.compile(r"(dataset|space|kernel|bucket)(/\S+)?")  # as `hf cache ls` gives them


def read_list(
    content: bytes,
    is_known: IsKnown,
    *,
    is_name: IsKnown = lambda _: False,
    columns: Sequence[str] = (),
    is_folder: IsKnown = lambda _: False,
) -> ModelList:
    """`is_known` tells a model that has a result or a ranking from any other word, and `is_name` such a model's name
    without its owner. With `columns`, only those columns or keys are read. A cell that `is_folder` is kept as it
    is, if it stands in a column of models or alone in its row.
    """
    if len(content) > limits.LIST_BYTES:
        raise over_limit("list", limits.LIST_BYTES)
    judge = Judge(is_known, is_name, columns, is_folder)
    if content.startswith(workbook.START):
        document = workbook.read(content, judge)
    else:
        text = decode(content, "list")
        refuse_many(text.strip().count("\n"))
        document = records.read(text, judge) or plain.read(text, judge)
    refuse_many(sum(len(row.cells) for table in document.tables for row in table.rows))
    tables = [part for table in document.tables for part in under_headers(table, judge)]
    for table in tables:
        table.rows = [_with_owners(row, judge) for row in table.rows]
    found, rows = ModelList(), []
    for table, places in zip(tables, (chosen_columns if judge.columns else model_columns)(tables, judge), strict=True):
        picker = _Picker(judge, table, places, found)
        rows += [(picker, row) for row in table.rows if places or not judge.columns]
        if table.sheet and table.keys and not places and not judge.columns:
            found.notes.append(f"No column of the sheet “{table.sheet}” holds model ids.")
    for picker, row in sorted(rows, key=lambda pair: 0 if pair[0].table.sheet else pair[1].line):
        picker.read(row)
    for comment in document.comments:
        found.skipped += (Unread(comment.line, name, "it is commented out") for name in judge.mentions(comment.text))
    return _tidied(found, judge)


def _with_owners(row: Row, judge: Judge) -> Row:
    """An owner and a name in two cells are one id, if there is such a model."""
    words = [(at, cell) for at, cell in row.cells.items() if "/" not in cell and ids.is_valid(cell[:100])][:12]
    pairs = ((at, f"{owner}/{name}") for (_, owner), (at, name) in permutations(words, 2))
    return row._replace(cells=row.cells | {at: joined for at, joined in pairs if judge.is_known(joined)})


class _Picker:
    """Accounts for the rows of one table. The models stand in the columns `places`."""

    def __init__(self, judge: Judge, table: Table, places: set[int], found: ModelList) -> None:
        self.counts = {at for at in table.keys if part_named(table.name(at))}
        self.alike = {at for at, keys in table.keys.items() if any(ALIKE.search(key[:200]) for key in keys[-2:])}
        places = places - self.counts
        self.judge, self.table, self.places, self.found = judge, table, places, found
        with_ids = {at for row in table.rows for at, cell in row.cells.items() if at in places and judge.lists_id(cell)}
        self.leading = sorted(places)[:10]  # a few, so that a wide row costs no more than its width
        self.addresses = [at for at in self.leading if at in with_ids and ADDRESS.fullmatch(table.name(at))]
        self.labels = {at for at in places - with_ids if _LABEL.fullmatch(table.name(at))}

    def read(self, row: Row) -> None:
        if kind := self._other_repo(row):
            self._skip(row, [row.text], f"it is a {kind}")
            return
        if row.is_entry and not self.table.is_settings and _is_no_entry(row) and not self.judge.mentions(row.text):
            self._skip(row, [row.text], "it is a total, a heading or a spare row")
            return
        cells, unread = self._cells(row), len(self.found.unread)
        placed = [name for at in cells for name in self._in_place(row, at, cells)]
        sure, others = self._elsewhere(cells, placed)
        needs_model = row.is_entry and (self.places or not self.table.is_optional)
        if needs_model and not placed and len(self.found.unread) == unread:
            if others or (sure and not self.places):
                placed, sure, others = sure + others, [], []
            else:
                self._unclear(row, row.text, "it has nothing in the chosen column" if self.judge.columns else "")
        counts = self._counts(row, has_model=bool(placed))
        asked = [Asked(name, counts.get("context"), counts.get("batch"), counts.get("replicas")) for name in placed]
        self.found.rows += ModelList(asked).firsts().values()
        self.found.rows += (Asked(name, in_passing=True) for name in sure)
        self.found.maybe += (Unread(row.line, name, "no such model was found", self.table.sheet) for name in others)
        for at, name in cells.items():  # the Hub may know it with the cell before it as its owner
            if at in self.places and name in placed[:12] and ids.is_valid(joined := f"{cells.get(at - 1, '')}/{name}"):
                self.found.maybe.append(Unread(row.line, joined, "", self.table.sheet))

    def _counts(self, row: Row, *, has_model: bool) -> dict[str, int]:
        """The row's workload. A number that may have been meant as one is not passed over in silence."""
        for at, cell in row.cells.items():
            if at in self.counts and not has_model:
                has_model = self.judge.has_model(cell)  # which is refused below
                self._skip(row, [f"{self.table.name(at)}: {cell}"], "no model stands beside it")
            elif at in self.alike and at not in self.counts and cell[0].isdigit():
                self._skip(row, [self.table.name(at)], "it is not plainly named context, batch or replicas")
        return counts_in(row, self.table) if has_model else {}

    def _cells(self, row: Row) -> dict[int, str]:
        """Those to read. What the row's model was made from is not run, unless its column was asked for."""
        judge, name = self.judge, self.table.name
        if judge.columns:
            return {at: cell for at, cell in row.cells.items() if at in self.places}
        cells = {at: cell for at, cell in row.cells.items() if at not in self.counts}
        if any(MODEL.fullmatch(name(at)) and judge.lists_id(cell) for at, cell in cells.items()):
            for at, cell in row.cells.items():
                if BASE.fullmatch(name(at)) and not judge.addresses(cell):
                    self._skip(row, [] if is_blank(cell) else [cell], f"it is the “{name(at)}” of a listed model")
                    del cells[at]
        return cells

    def _in_place(self, row: Row, at: int, cells: dict[int, str]) -> list[str]:
        """The models of a cell in which models stand. Whatever else stands there is reported."""
        judge, cell = self.judge, cells[at]
        is_place = at in self.places and (row.is_entry or at in self.table.keys)
        if path := judge.folder(cell):
            if is_place or (len(row.cells) == 1 and (row.is_entry or not self.table.keys)):
                cells[at] = ""  # no word of a path is another model
                return [path]
            if not judge.mentions(path):
                self._skip(row, [path], "it is a path outside the models' column, which you can choose with --column")
        elif at in self.labels and any(judge.lists_id(cells.get(each, "")) for each in self.addresses):
            self._skip(row, [] if is_blank(cell) else [cell], "it was read as the name of the model beside it")
        elif is_place:
            models, unclear, remarks = entries_in(cell, judge)
            for text in unclear:
                self._unclear(row, text, _why_unreadable(text))
            self._skip(row, remarks, "it was read as a remark")
            return models
        elif row.is_entry and self.places and at not in self.table.keys and not (is_blank(cell) or judge.listed(cell)):
            # With no header to say what this column is, only its shape can tell.
            if could_be_another(cell, " ".join(cells.get(each, "")[:200] for each in self.leading)):
                self._unclear(row, cell, "it may be a model, and its column has no header")
            else:
                self._skip(row, [cell], "it was read as a remark")
        return []

    def _elsewhere(self, cells: dict[int, str], placed: list[str]) -> tuple[list[str], list[str]]:
        """The row's other models, and the other ids, about which only the Hub can tell."""
        judge, taken = self.judge, set(placed)
        mentions = dict.fromkeys(name for cell in cells.values() for name in judge.mentions(cell) if name not in taken)
        addresses = {name for cell in cells.values() for name in judge.addresses(cell)}
        beside = " ".join([name for name in (*placed, *mentions) if "/" in name][:10]).lower()
        sure, others = [], []
        for name in mentions:
            if name in addresses or judge.is_known(name) or ("/" not in name and name.lower() not in beside):
                sure.append(name)
            elif "/" in name:
                others.append(name)
        return sure, others

    def _other_repo(self, row: Row) -> str | None:
        """“dataset” or the like, where `hf cache ls` lists one."""
        for at, cell in row.cells.items():
            kind = _OTHER_REPO.fullmatch(cell)
            if kind and (self.table.name(at) == "repo_type" or (kind[2] and self.places == {at})):
                return kind[1]
        return None

    def _unclear(self, row: Row, text: str, reason: str) -> None:
        self.found.unread.append(Unread(row.line, shorten(text, SHOWN), reason, self.table.sheet))
        if len(self.found.unread) > limits.LIST_MODELS:
            first = self.found.unread[0].message
            raise BadInput(f"This is not a list of models: over {limits.LIST_MODELS:,} entries are not ids. {first}")

    def _skip(self, row: Row, texts: Iterable[str], reason: str) -> None:
        self.found.skipped += (Unread(row.line, shorten(text, SHOWN), reason, self.table.sheet) for text in texts)


def _is_no_entry(row: Row) -> bool:
    """A total, a heading, a footnote or a spare row: its first cell says so, and no other has words."""
    first, *others = row.cells.values()
    if any(map(str.isalpha, "".join(others))):
        return first.lower().strip("*_:s ") in ("total", "subtotal", "grand total")
    if not any(map(str.isalpha, first)):
        return True
    return len(first) <= 200 and bool(_NO_ENTRY.fullmatch(first.strip("*_,; "))) and not NAME_LIKE.search(first)


def _tidied(found: ModelList, judge: Judge) -> ModelList:
    found.rows = found.rows or [Asked(entry.text, in_passing=True) for entry in found.maybe]
    rows, listed = [], {row.key for row in found.rows if not row.in_passing}
    # A listed model's name without its owner is that model again, unless it is a model too.
    names = {row.model.lower().partition("/")[2] for row in found.rows}
    for row in found.rows:
        if not (row.in_passing and row.key in listed) and (row.model.lower() not in names or judge.is_known(row.model)):
            rows.append(row)
            listed.add(row.key)
    found.rows = rows
    checked = found.ids
    found.maybe, found.skipped = _new(found.maybe, checked), _new(found.skipped, checked)
    if len(found.maybe) > limits.LIST_OTHER_IDS:
        raise TooLarge(
            f"Beside its models, the list has {len(found.maybe):,} other ids to look up; the limit is "
            f"{limits.LIST_OTHER_IDS:,}. Remove the columns that do not hold your models."
        )
    found.unread, found.notes = list(dict.fromkeys(found.unread)), list(dict.fromkeys(found.notes))
    found.note_skipped(found.skipped)
    return found


def _new(entries: list[Unread], checked: list[str]) -> list[Unread]:
    """The first of each, unless it is checked anyway."""
    first: dict[str, Unread | None] = dict.fromkeys(map(ids.key_of, checked))
    for entry in entries:
        first.setdefault(ids.key_of(entry.text), entry)
    return list(filter(None, first.values()))


def _why_unreadable(text: str) -> str:
    """The cause, where knowing it tells what to do."""
    if text.endswith("...") and "/" in text:
        return "it is cut short. With `hf cache ls`, add --no-truncate"
    if HASH.fullmatch(text):
        return "it is a revision, not a model. With `hf cache ls`, leave out --revisions"
    if text.startswith("="):
        return "it is a formula with no saved result. Open the file in a spreadsheet and save it again"
    return ""
