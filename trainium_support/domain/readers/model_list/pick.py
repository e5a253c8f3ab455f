"""The one rule for every format: what stands where a model stands is checked, or is reported as unclear."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from trainium_support.domain import ids, limits
from trainium_support.domain.errors import BadInput, TooLarge, over_limit
from trainium_support.domain.readers.model_list import plain, records, workbook
from trainium_support.domain.readers.model_list.cells import (
    ADDRESS,
    BASE,
    MODEL,
    NAME_LIKE,
    Cell,
    IsKnown,
    Judge,
    Row,
    Table,
    refuse_many,
)
from trainium_support.domain.readers.model_list.columns import choose_places, find_places, under_headers
from trainium_support.domain.readers.model_list.entries import (
    JOINED,
    bare_name,
    could_be_another,
    entries_in,
    is_blank,
    why_unreadable,
    words_beside_ids,
)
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
        tables = workbook.read(content, judge)
    else:
        text = decode(content, "list")
        refuse_many(text.strip().count("\n"))
        tables = records.read(text, judge) or plain.read(text, judge)
    refuse_many(sum(len(row.cells) for table in tables for row in table.rows))
    comments = [comment for table in tables for comment in table.comments]
    tables = [part for table in tables for part in under_headers(table, judge)]
    found = ModelList()
    if judge.columns:
        choose_places(tables, judge)
        tables = [table for table in tables if table.places]
    else:
        find_places(tables)
        sheets = dict.fromkeys(table.sheet for table in tables if table.header and not table.places)
        found.notes += (f"No column of the sheet “{sheet}” holds model ids." for sheet in sheets if sheet)
    pickers = [_Picker(judge, table, row, found) for table in tables for row in table.rows]
    pickers.sort(key=lambda picker: 0 if picker.table.sheet else picker.row.line)
    in_passing = [name for picker in pickers for name in picker.read()]
    found.skipped += (Unread(at, name, "it is commented out") for at, text in comments for name in judge.mentions(text))
    return _tidied(found, in_passing, judge)


@dataclass
class _Picker:
    """Accounts for one row."""

    judge: Judge
    table: Table
    row: Row
    found: ModelList

    def read(self) -> list[str]:
        """Returns the models that the row mentions outside the places where models stand."""
        judge, table, row, found = self.judge, self.table, self.row, self.found
        if what := self._something_else():
            self._skip(row.text, f"it is a {what}")
            return []
        cells, unread = self._cells(), len(found.unread)
        placed = list(self._placed(cells))
        sure, others = self._elsewhere(cells, set(placed))
        needs_model = row.is_entry and (table.places or not table.is_optional)
        if needs_model and not placed and len(found.unread) == unread:
            if others or (sure and not table.places):
                placed, others = sure + others, []
            else:
                self._unclear(row.text, "it has nothing in the chosen column" if judge.columns else "")
        counts = self._counts(has_model=bool(placed))
        owned = _by_name(placed, judge)
        found.rows += ModelList([Asked(owned.get(name.lower(), name), **counts) for name in placed]).firsts().values()
        found.maybe += (self._entry(name, "no such model was found") for name in others)
        for owner, cell in pairwise(cells):  # the Hub may know a name with the cell before it as its owner
            joined = f"{owner.text}/{cell.text}"
            if cell.column in table.places and cell.text in placed[:12] and ids.is_valid(joined):
                found.maybe.append(self._entry(joined, ""))
        return sure

    def _something_else(self) -> str | None:
        """What the row is, if it is plainly no model."""
        for cell in self.row.cells:
            kind = _OTHER_REPO.fullmatch(cell.text)
            if kind and (cell.name == "repo_type" or (kind[2] and self.table.places == {cell.column})):
                return kind[1]
        if self.row.is_entry and not self.table.is_settings and not self.judge.mentions(self.row.text):
            return "total, a heading or a spare row" if _is_no_entry(*self.row.texts) else None
        return None

    def _cells(self) -> list[Cell]:
        """Those to read. What the row's model was made from is not run, unless its column was asked for."""
        cells = [cell for cell in self.row.cells if not part_named(cell.name)]
        if self.judge.columns:
            return [cell for cell in cells if cell.column in self.table.places]
        has_own, kept = any(MODEL.fullmatch(cell.name) and cell.lists_id for cell in cells), []
        for cell in cells:
            if not has_own or not BASE.fullmatch(cell.name) or cell.addresses:
                kept.append(cell)
            elif not is_blank(cell.text):
                self._skip(cell.text, f"it is the “{cell.name}” of a listed model")
        return kept

    def _placed(self, cells: list[Cell]) -> Iterator[str]:
        """The models that stand where models stand. Whatever else stands there is reported."""
        row, table = self.row, self.table
        has_address = any(
            cell.column in table.places and ADDRESS.fullmatch(cell.name) and cell.lists_id for cell in cells
        )
        for cell in cells:
            is_place = cell.column in table.places and (row.is_entry or cell.keys)
            if cell.folder:
                if is_place or (len(row.cells) == 1 and (row.is_entry or not cell.keys)):
                    yield cell.folder
                elif not cell.mentions:
                    self._skip(
                        cell.folder, "it is a path outside the models' column, which you can choose with --column"
                    )
            elif is_blank(cell.text):
                continue
            elif is_place and has_address and cell.column not in table.with_ids and _LABEL.fullmatch(cell.name):
                self._skip(cell.text, "it was read as the name of the model beside it")
            elif is_place:
                yield from self._models_in(cell.text)
            elif row.is_entry and table.places and not cell.keys and not cell.listed:
                self._remark(cell.text)  # no header says what this column is

    def _models_in(self, text: str) -> Iterator[str]:
        for entry in entries_in(text, self.judge):
            if models := self.judge.mentions(entry):
                yield from models
                for words in words_beside_ids(entry, self.judge):
                    self._remark(words)
            elif name := bare_name(entry, self.judge):
                yield name
            else:
                self._unclear(entry, why_unreadable(entry))

    def _remark(self, words: str) -> None:
        bare = JOINED.sub("", words).strip("- ")
        if JOINED.search(words) or could_be_another(words, self._beside):
            self._unclear(bare)
        else:
            self._skip(bare, "it was read as a remark")

    @cached_property
    def _beside(self) -> str:
        """The row's first ids. A name that is a part of one is no other model."""
        return " ".join([name for name in self.judge.mentions(self.row.text) if "/" in name][:10]).lower()

    def _elsewhere(self, cells: list[Cell], placed: set[str]) -> tuple[list[str], list[str]]:
        """The row's other models, and the other ids, about which only the Hub can tell."""
        sure, others = [], []
        for cell in cells:
            for name in () if cell.folder in placed else cell.mentions:  # no word of a path is another model
                if name in placed:
                    continue
                if name in cell.addresses or self.judge.is_known(name):
                    sure.append(name)
                elif "/" in name:
                    others.append(name)
                elif name.lower() not in self._beside:
                    sure.append(name)
        return sure, others

    def _counts(self, *, has_model: bool) -> dict[str, int]:
        """The row's workload. A number that may have been meant as one is not passed over in silence."""
        for cell in self.row.cells:
            if not part_named(cell.name):
                if cell.text[0].isdigit() and any(ALIKE.search(key[:200]) for key in cell.keys[-2:]):
                    self._skip(cell.name, "it is not plainly named context, batch or replicas")
            elif not has_model:
                has_model = cell.has_model  # which is refused below
                self._skip(f"{cell.name}: {cell.text}", "no model stands beside it")
        return counts_in(self.row, self.table) if has_model else {}

    def _unclear(self, text: str, reason: str = "") -> None:
        unread = self.found.unread
        unread.append(self._entry(shorten(text, SHOWN), reason))
        if len(unread) > limits.LIST_MODELS:
            raise BadInput(
                f"This is not a list of models: over {limits.LIST_MODELS:,} entries are not ids. {unread[0].message}"
            )

    def _skip(self, text: str, reason: str) -> None:
        self.found.skipped.append(self._entry(shorten(text, SHOWN), reason))

    def _entry(self, text: str, reason: str) -> Unread:
        return Unread(self.row.line, text, reason, self.table.sheet)


def _is_no_entry(first: str, *others: str) -> bool:
    """A total, a heading, a footnote or a spare row: its first cell says so, and no other has words."""
    if any(map(str.isalpha, "".join(others))):
        return first.lower().strip("*_:s ") in ("total", "subtotal", "grand total")
    if not any(map(str.isalpha, first)):
        return True
    return len(first) <= 200 and bool(_NO_ENTRY.fullmatch(first.strip("*_,; "))) and not NAME_LIKE.search(first)


def _by_name(models: list[str], judge: Judge) -> dict[str, str]:
    """A listed model's name without its owner is that model again, unless it is a model too or fits several."""
    named = defaultdict(list)
    for model in filter(ids.is_valid, ModelList.of(models).ids):
        named[model.lower().partition("/")[2]].append(model)
    return {name: model for name, (model, *others) in named.items() if not others and not judge.is_known(name)}


def _tidied(found: ModelList, in_passing: list[str], judge: Judge) -> ModelList:
    if not found.rows and not in_passing:
        in_passing = [entry.text for entry in found.maybe]
    owned = _by_name([*found.ids, *in_passing], judge)
    # With no workload of its own, such a name is only a label, as in a heading above the model's address.
    found.rows = [row for row in found.rows if row.model.lower() not in owned or row != Asked(row.model)]
    found.rename(owned)
    found.add(owned.get(name.lower(), name) for name in in_passing)
    found.maybe = found.new(found.maybe)
    if len(found.maybe) > limits.LIST_OTHER_IDS:
        raise TooLarge(
            f"Beside its models, the list has {len(found.maybe):,} other ids to look up; the limit is "
            f"{limits.LIST_OTHER_IDS:,}. Remove the columns that do not hold your models."
        )
    found.unread = list(dict.fromkeys(found.unread))
    skipped, found.skipped = found.skipped, []  # only now is it known which of them are checked anyway
    found.skip(skipped)
    return found
