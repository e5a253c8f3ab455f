"""The one rule for every format. docs/lists.md states it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import permutations

from trainium_support.domain import ids, limits
from trainium_support.domain.errors import BadInput, TooLarge, over_limit
from trainium_support.domain.readers.model_list import plain, records, workbook
from trainium_support.domain.readers.model_list.cells import HASH, MODEL, NULL, IsKnown, Judge, Row, Table, names_models
from trainium_support.domain.readers.model_list.headers import Section, sections
from trainium_support.domain.readers.model_list.report import SHOWN, ModelList, Unread, distinct
from trainium_support.domain.text import decode
from trainium_support.domain.words import shorten, some

_BASE = re.compile(r"(base|tokenizer|teacher)([ _-]?(model|id|name|or|path))*", re.IGNORECASE)
_NO_ENTRY = re.compile(
    r"(grand |sub-? ?)?totals?(:? .*)?|sum|average|summe|gesamt|\(?\d+ (rows?|models?)\)?"
    r"|.*:|(notes?|source): .*|((last )?updated|exported)\b.*|(our )?models( .*)?"
    r"|model|tb[acd]|n/a|prod(uction)?|staging|dev(elopment)?",
    re.IGNORECASE,
)
_NOTHING = -1
"""The column for the text of a row that has none of the chosen columns."""
_OTHER_REPO = re.compile(r"(dataset|space|kernel|bucket)(/\S+)?")  # as `hf cache ls` gives them


def refuse_large(size: int) -> None:
    if size > limits.LIST_BYTES:
        raise over_limit("list", limits.LIST_BYTES)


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
    refuse_large(len(content))
    judge = Judge(is_known, is_name, columns, is_folder)
    if content.startswith(workbook.START):
        document = workbook.read(content, judge)
    else:
        text = decode(content, "list")
        document = records.read(text, judge) or plain.read(text, judge)
    picker = _Picker(judge)
    parts = [(table, section) for table in document.tables for section in sections(table, judge)]
    if judge.columns:
        parts = _only_chosen(parts, judge)
    for table, section in parts:
        picker.read(table, section)
    for comment in document.comments:
        picker.skip(comment, judge.mentions(comment.text), "it is commented out")
    return picker.result()


def _only_chosen(parts: list[tuple[Table, Section]], judge: Judge) -> list[tuple[Table, Section]]:
    names = {key.casefold(): key for _, section in parts for keys in section.names.values() for key in keys}
    if missing := [name for key, name in judge.columns.items() if key not in names]:
        there = some([f"“{shorten(name, 40)}”" for name in names.values()]) or "no header"
        raise BadInput(f"The list has no column or key “{shorten(missing[0], 40)}”. It has {there}.")
    kept = []
    for table, (named, rows) in parts:
        chosen = {at: keys for at, keys in named.items() if any(key.casefold() in judge.columns for key in keys)}
        narrowed = []
        for row in rows if chosen else ():
            if cells := {at: cell for at, cell in row.cells.items() if at in chosen}:
                is_total = _is_no_entry(row) and not any(map(judge.mentions, cells.values()))
                narrowed.append(row._replace(cells=cells, is_entry=not is_total))
            elif row.is_entry and not _is_no_entry(row) and (table.keys is None or _is_beside(row, named, chosen)):
                narrowed.append(Row(row.line, {_NOTHING: row.text}))
        kept.append((table, Section(chosen, narrowed)))
    return kept


def _is_beside(row: Row, names: dict[int, tuple[str, ...]], chosen: dict[int, tuple[str, ...]]) -> bool:
    """Whether a record stands where others have the chosen key."""
    return any(names[at][:-1] == keys[:-1] for at in row.cells for keys in chosen.values())


def _is_no_entry(row: Row) -> bool:
    """A total, a heading, a footnote or a spare row: its first cell says so, and no other has words."""
    first, *others = row.cells.values()
    is_one = len(first) <= 200 and _NO_ENTRY.fullmatch(first.strip("*_,; "))
    return bool(
        is_one and (first.lower().strip("*_:s ").endswith("total") or not any(map(str.isalpha, "".join(others))))
    )


class _Picker:
    def __init__(self, judge: Judge) -> None:
        self.judge, self.found, self.sheet = judge, ModelList(), ""
        self.counts: Counter[str] = Counter()

    def read(self, table: Table, section: Section) -> None:
        judge, self.sheet = self.judge, table.sheet
        self.header = {at: keys[-1] for at, keys in section.names.items()}
        rows = [self._with_owners(row) for row in section.rows]
        cells = {pair for row in rows for pair in row.cells.items()}
        self.of_ids = {at for at, cell in cells if judge.lists_id(cell)}
        self.named = {at for at, name in self.header.items() if judge.columns or names_models(name)}
        words = [(at, cell) for at, cell in cells if " " not in cell and not judge.folder(cell)]
        with_known = {at for at, cell in words if any(map(judge.is_known, judge.listed(cell)))}
        self.of_models = self.named | with_known
        if not self.header and all(len(row.cells) == 1 for row in rows):
            self.of_models |= {at for row in rows if row.is_entry for at in row.cells}
        if table.sheet and not self.named and not self.of_ids:  # such as a sheet of costs
            if self.header:
                self.found.notes.append(f"No column of the sheet “{table.sheet}” holds model ids.")
            rows = [row._replace(is_entry=False) for row in rows]
        required = self.of_ids & self.of_models
        for row in rows:
            if _NOTHING in row.cells:
                self._unclear(row, "it has nothing in the chosen column")
            elif kind := self._other_repo(row):
                self.skip(row, [row.text], f"it is a {kind}")
            else:
                lacks_one = any(cell == NULL and at in required for at, cell in row.cells.items())
                self._read_row(row._replace(is_entry=row.is_entry or lacks_one))

    def _with_owners(self, row: Row) -> Row:
        """An owner and a name in two cells are one id, if there is such a model."""
        words = [(at, cell) for at, cell in row.cells.items() if "/" not in cell and ids.is_valid(cell[:100])][:12]
        pairs = ((at, f"{owner}/{name}") for (_, owner), (at, name) in permutations(words, 2))
        return row._replace(cells=row.cells | {at: joined for at, joined in pairs if self.judge.is_known(joined)})

    def _read_row(self, row: Row) -> None:
        judge, cells = self.judge, self._without_bases(row)
        folders = self._take_folders(row, cells)
        in_place = [cell for at, cell in cells.items() if at in self.of_models and (row.is_entry or self.header)]
        mentions = dict.fromkeys(found for cell in cells.values() for found in judge.mentions(cell))
        placed = {found for cell in in_place for found in judge.mentions(cell) if "/" in found}
        certain = placed.union(filter(judge.is_known, mentions))
        sure = [found for found in mentions if found in certain]
        others = [found for found in mentions if "/" in found and found not in certain]
        names = [found for found in mentions if "/" not in found and found not in certain]
        # Where a column of models has no ids, it has labels, which count only in a row with nothing better.
        is_bare = (
            row.is_entry
            and not sure
            and not folders
            and not any(judge.listed(cell) for cell in cells.values() if "/" in cell)
        )
        for at, cell in cells.items():
            is_among_ids = at in self.of_ids and (at in self.named or (row.is_entry and not self.header))
            if at in self.of_models and (is_bare or is_among_ids):
                names += judge.bare_names(cell)
        beside = " ".join([*sure, *others]).lower()
        names = [name for name in dict.fromkeys(names) if name.lower() not in beside]
        if row.is_entry and not (sure or names or folders):
            if len(others) > 1:
                self.found.one_of.append(tuple(others))
            elif others:
                sure, others = others, []
            elif _is_no_entry(row) or not any(map(str.isalpha, row.text)):
                self.skip(row, [row.text], "it is a total, a heading or a spare row")
            else:
                self._unclear(row, _why_unreadable(row))
        self.found.ids += [*folders, *sure, *names]
        self.counts.update({ids.key_of(found) for found in sure})
        self.found.maybe += (Unread(row.line, found, "no such model was found", self.sheet) for found in others)
        for at, name in cells.items():  # the Hub may know it with the cell before it as its owner
            if name in names and ids.is_valid(joined := f"{cells.get(at - 1, '')}/{name}"):
                self.found.maybe.append(Unread(row.line, joined, "", self.sheet))

    def _take_folders(self, row: Row, cells: dict[int, str]) -> list[str]:
        """Removes them from `cells`. Any other path, such as where the logs go, is no model."""
        paths = {at: path for at, cell in cells.items() if (path := self.judge.folder(cell))}
        is_alone = len(row.cells) == 1 and (row.is_entry or not self.header)
        for at in list(paths):
            if at in self.of_models or is_alone:
                del cells[at]
            elif not self.judge.mentions(path := paths.pop(at)):
                self.skip(row, [path], "it is a path outside the models' column, which you can choose with --column")
        return list(paths.values())

    def _without_bases(self, row: Row) -> dict[int, str]:
        """What the row's model was made from is not run, unless its column was asked for."""
        cells, names = dict(row.cells), {at: self.header.get(at, "") for at in row.cells}
        if not self.judge.columns and any(
            MODEL.fullmatch(names[at]) and self.judge.lists_id(cells[at]) for at in cells
        ):
            for at in (at for at in row.cells if _BASE.fullmatch(names[at])):
                self.skip(row, self.judge.mentions(cells.pop(at)), f"it is the “{names[at]}” of a listed model")
        return cells

    def _other_repo(self, row: Row) -> str | None:
        """“dataset” or the like, where `hf cache ls` lists one."""
        for at, cell in row.cells.items():
            kind = _OTHER_REPO.fullmatch(cell)
            if kind and (self.header.get(at) == "repo_type" or (kind[2] and at in self.of_models)):
                return kind[1]
        return None

    def _unclear(self, row: Row, reason: str) -> None:
        self.found.unread.append(Unread(row.line, shorten(row.text, SHOWN), reason, self.sheet))
        if len(self.found.unread) > limits.LIST_MODELS:
            first = self.found.unread[0].message
            raise BadInput(f"This is not a list of models: over {limits.LIST_MODELS:,} entries are not ids. {first}")

    def skip(self, row: Row, texts: Sequence[str], reason: str) -> None:
        self.found.skipped += (Unread(row.line, shorten(text, SHOWN), reason, self.sheet) for text in texts)

    def result(self) -> ModelList:
        found = self.found
        # A listed model's name without its owner is that model again, unless it is a model too.
        names = {model_id.lower().partition("/")[2] for model_id in found.ids}
        found.ids = distinct([each for each in found.ids if each.lower() not in names or self.judge.is_known(each)])
        if repeated := [model_id for model_id in found.ids if self.counts[ids.key_of(model_id)] > 1]:
            were = "were" if repeated[1:] else "was"
            found.notes.append(f"{some(repeated)} {were} listed more than once, and checked once.")
        found.maybe, found.skipped = _new(found.maybe, found.ids), _new(found.skipped, found.ids)
        if len(found.maybe) > limits.LIST_OTHER_IDS:
            raise TooLarge(
                f"Beside its models, the list has {len(found.maybe):,} other ids to look up; the limit is "
                f"{limits.LIST_OTHER_IDS:,}. Remove the columns that do not hold your models."
            )
        if not found.ids and not found.one_of and any(entry.reason for entry in found.maybe):
            found.one_of.append(tuple(entry.text for entry in found.maybe if entry.reason))
        found.unread = list({(entry.sheet, entry.line, entry.text): entry for entry in found.unread}.values())
        found.notes = list(dict.fromkeys(found.notes))
        found.note_skipped(found.skipped)
        return found


def _new(entries: list[Unread], checked: list[str]) -> list[Unread]:
    """The first of each, unless it is checked anyway."""
    first: dict[str, Unread | None] = dict.fromkeys(map(ids.key_of, checked))
    for entry in entries:
        first.setdefault(ids.key_of(entry.text), entry)
    return list(filter(None, first.values()))


def _why_unreadable(row: Row) -> str:
    """The cause, where knowing it tells what to do."""
    for cell in row.cells.values():
        if cell.endswith(("...", "…")) and "/" in cell:
            return "it is cut short. With `hf cache ls`, add --no-truncate"
        if HASH.fullmatch(cell):
            return "it is a revision, not a model. With `hf cache ls`, leave out --revisions"
        if cell.startswith("="):
            return "it is a formula with no saved result. Open the file in a spreadsheet and save it again"
    return ""
