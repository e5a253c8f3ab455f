"""The one rule for every format: check the ids in the model columns, and account for every other id in the file."""

import re
from collections import Counter, defaultdict

from domain import ids, limits
from domain.errors import BadInput
from domain.model_list import columns
from domain.model_list.cells import REPO_TYPES, Document, Judge, Look, Passage, Row
from domain.model_list.columns import Role, Section
from domain.model_list.report import SHOWN, ModelList, Unread, distinct, place
from domain.words import listing, shorten

_ADVICE = "If it is a model to check, list it with the others. If not, remove it"
_CAPTION = "it is a heading or a footnote"
_NEVER = Look.MODEL + 1
# What sets a model apart from prod/chat-api or p50/p99: a word that offers it, or a version in its name alone.
_OFFERED = re.compile(
    r"fall ?back|backup|candidate|alternat|instead|replac|switch|\b(?:also|or|next|try)\s"
    r"|(?<![\w./-])[a-z_-]++/[a-z_.-]{1,95}?(?:\d|model|llm)",
    re.IGNORECASE,
)


def pick(document: Document, judge: Judge) -> ModelList:
    picker = _Picker(judge)
    sections = [section for table in document.tables for section in columns.sections(table, judge)]
    for section in sections:
        columns.join_owners(section, judge)
    with_ids = [columns.has_ids(section, judge) for section in sections]
    is_any = any(with_ids)
    for section, has_ids in zip(sections, with_ids, strict=True):
        picker.read(section, columns.model_columns(section, judge, is_aside=is_any and not has_ids))
    for comment in document.comments:
        picker.set_aside(comment, "it is commented out", unclear_from=_NEVER)
    for aside in document.asides:
        picker.set_aside(aside, "it is in text beside the list", unclear_from=Look.ID)
    picker.sweep(document.whole)
    return picker.result()


class _Picker:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.found = ModelList()
        self.unclear: list[Unread] = []
        self.harmless: list[Unread] = []
        self.accounted: Counter[str] = Counter()
        """How often each id that is not checked was met."""

    def read(self, section: Section, chosen: list[int]) -> None:
        sheet = section.table.sheet
        for row in section.titles:
            self.found.notes.append(f"{place(row.line, sheet)} was read as a title.")
        for row in (*section.titles, section.header):
            self.set_aside(Passage(row.line, row.text, sheet), "it is in a title or header", unclear_from=Look.ID)
        if section.table.is_list and section.header.cells:
            self.found.notes.append(f"Line {section.header.line} was read as a header.")
        if not section.table.is_list and section.rows:
            self.found.notes.append(_columns_note(section, chosen))

        wanted, is_named = set(chosen), any(section.role(column) < Role.UNKNOWN for column in chosen)
        types = {column for column, name in section.header.cells.items() if re.fullmatch("(?i)repo.?type", name)}
        for row in section.rows:
            if kind := next((cell for at, cell in row.cells.items() if at in types and cell in REPO_TYPES[1:]), None):
                self.set_aside(Passage(row.line, row.text, sheet), f"it is a {kind}", unclear_from=_NEVER)
                continue
            taken = self._models_of(row, section, wanted) if wanted else []
            self.found.ids += taken
            for column, cell in row.cells.items():
                if column not in wanted and self.judge.mentions(cell):
                    least = self._unclear_from(section, column, cell, is_named=is_named, is_taken=bool(taken))
                    least = _NEVER if taken and self._is_label(cell, taken[0]) else least
                    self.set_aside(Passage(row.line, cell, sheet), f"it is {_under(section, column)}", least)

    def _models_of(self, row: Row, section: Section, wanted: set[int]) -> list[str]:
        sheet, cells = section.table.sheet, [cell for column, cell in row.cells.items() if column in wanted]
        has_id = any(self.judge.ids_in(cell) or self.judge.mentions(cell) for cell in cells)
        if not has_id and any(map(columns.is_total, row.cells.values())):
            self.found.skipped.append(Unread(row.line, shorten(row.text, SHOWN), "it is a total", sheet))
        elif cells:
            # An id beside its own URL is no duplicate.
            return list(dict.fromkeys(found for cell in cells for found in self._take(Passage(row.line, cell, sheet))))
        elif section.table.keys is not None:
            pass  # most mappings in a file of settings name no model
        elif columns.is_caption(row.text):
            self.found.skipped.append(Unread(row.line, shorten(row.text, SHOWN), _CAPTION, sheet))
        elif any(map(str.isalpha, row.text)):
            self._add_unread(Unread(row.line, row.text, sheet=sheet))
        else:
            self.found.skipped.append(Unread(row.line, shorten(row.text, SHOWN), "it has no words", sheet))
        return []

    def _is_label(self, cell: str, model_id: str) -> bool:
        """Whether it only repeats the name of the row's model. But gpt2 beside gpt2-large is another model."""
        label, name = cell.lower(), model_id.rpartition("/")[2].lower()
        if label.count("/") > 1 and " " not in label and not ids.parse(cell):  # a path to a copy of it
            return all(
                key.lower().endswith(f"/{name}") and not self.judge.is_known(key) for key in self.judge.mentions(cell)
            )
        return label == name or (label in name and not self.judge.is_known(cell))

    def _take(self, entry: Passage) -> tuple[str, ...]:
        """The ids in a cell that should be a model."""
        cell = entry.text
        if reason := _why_no_model(cell, self.judge):
            self.accounted.update(map(ids.key_of, self.judge.mentions(cell)))
            self.found.skipped.append(Unread(entry.line, cell, reason, entry.sheet))
            return ()
        if (reason := _why_unreadable(cell)) or not (found := self.judge.ids_in(cell)):
            self._cannot_read(entry, reason)
            return ()
        # An address has more in it than the id.
        least = _NEVER if found == (cell,) else Look.MODEL if ids.parse(cell) else Look.WORDS
        self.set_aside(entry, "it is in a remark or a link", least)
        return found

    def _cannot_read(self, entry: Passage, reason: str) -> None:
        shown = shorten(entry.text, SHOWN)
        self._add_unread(Unread(entry.line, shown if reason else entry.text, reason, entry.sheet))
        for model_id in self.judge.mentions(entry.text):
            self.accounted[ids.key_of(model_id)] += 1
            if model_id not in shown and not reason:
                self.unclear.append(Unread(entry.line, model_id, "its entry cannot be read", entry.sheet))

    def _add_unread(self, entry: Unread) -> None:
        self.found.unread.append(entry)
        if len(self.found.unread) > limits.LIST_MODELS:
            first = self.found.unread[0].message
            raise BadInput(f"This is not a list of models: over {limits.LIST_MODELS:,} entries are not ids. {first}")

    def _unclear_from(self, section: Section, column: int, cell: str, *, is_named: bool, is_taken: bool) -> int:
        """How much like a model an id in another column must look for it to be unclear whether it was meant.

        `is_named`: the header names the models' column. `is_taken`: this row has a model there.
        """
        role, is_whole = section.role(column), self.judge.look(cell) is not None
        if "\n" in cell and section.table.keys is None:  # two stray quotes may have swallowed a row
            return Look.WORDS
        if role == Role.BASE:
            return _NEVER if is_named and is_taken else Look.WORDS
        if role in (Role.OWNER, Role.OTHER) or (role in (Role.REPO, Role.NAME) and is_whole):
            return Look.MODEL
        if role <= Role.MODEL and self.judge.ids_in(cell):
            return Look.EVERYDAY
        if not is_named or column not in section.header.cells:
            return Look.WORDS if is_whole else Look.ID
        return Look.MODEL if is_taken and not _OFFERED.search(f"{section.name(column)} {cell}") else Look.ID

    def set_aside(self, passage: Passage, reason: str, unclear_from: int) -> None:
        is_offered = bool(self.judge.mentions(passage.text) and _OFFERED.search(passage.text))
        for model_id, look in self.judge.mentions(passage.text).items():
            self.accounted[ids.key_of(model_id)] += 1
            # A name without its owner, as in “fallback Qwen3-32B”, counts as an id where it is offered.
            if look >= unclear_from or (is_offered and "/" not in model_id and unclear_from <= Look.ID):
                self.unclear.append(Unread(passage.line, model_id, f"{reason}. {_ADVICE}", passage.sheet))
            else:
                self.harmless.append(Unread(passage.line, model_id, reason, passage.sheet))

    def sweep(self, whole: list[Passage]) -> None:
        """The safety net: an id that the file holds more often than it was met above was lost on the way."""
        for passage in whole:
            for model_id, look in self.judge.mentions(passage.text).items():
                self.accounted[key := ids.key_of(model_id)] -= 1
                if self.accounted[key] < 0:
                    reason = f"it is not in an entry of the list. {_ADVICE}" if look else "it is not in an entry"
                    entries = self.unclear if look else self.harmless
                    entries.append(Unread(passage.line, model_id, reason, passage.sheet))

    def result(self) -> ModelList:
        found, counts = self.found, Counter(map(ids.key_of, self.found.ids))
        found.ids = distinct(found.ids)
        if repeated := [model_id for model_id in found.ids if counts[ids.key_of(model_id)] > 1]:
            found.notes.append(f"Listed more than once, and checked once: {listing(repeated)}.")
        # A checked model's name without its owner needs no mention, unless that is a model too.
        names = (key.rpartition("/")[2] for key in counts)
        named = {"n/a", *counts, *(name for name in names if not self.judge.is_known(name))}
        for entries, add in ((self.unclear, self._add_unread), (self.harmless, found.skipped.append)):
            for entry in entries:
                if ids.key_of(entry.text) not in named:
                    named.add(ids.key_of(entry.text))
                    add(entry)
        found.unread.sort(key=lambda entry: (entry.sheet, entry.line))
        found.notes = [*dict.fromkeys(found.notes), *_skipped_notes(found.skipped)]
        return found


def _why_no_model(cell: str, judge: Judge) -> str:
    kind, _, name = cell.partition("/")
    if kind in REPO_TYPES[1:] and ids.is_valid(name.rstrip("/.-_")) and not judge.is_known(cell):
        return f"it is a {kind}"
    if any(judge.mentions(cell).values()):
        return ""
    if columns.is_total(cell):
        return "it is a total"
    if columns.is_placeholder(cell):
        return "it is a placeholder"
    return _CAPTION if columns.is_caption(cell) or columns.is_model_header(cell) else ""


def _why_unreadable(cell: str) -> str:
    """The cause, where knowing it tells what to do."""
    if cell.endswith(("...", "…")) and "/" in cell:
        return "it is cut short. With `hf cache ls`, add --no-truncate"
    if re.fullmatch("[0-9a-f]{40}", cell):
        return "it is a revision, not a model. With `hf cache ls`, leave out --revisions"
    if cell.startswith("=") and "/" not in cell:
        return "it is a formula with no saved result. Open the file in a spreadsheet and save it again"
    return ""


def _under(section: Section, column: int) -> str:
    if section.header.cells and column not in section.header.cells:
        return "in a column with no name"
    return f"{'in column' if section.table.keys is None else 'under'} {section.name(column)}"


def _columns_note(section: Section, chosen: list[int]) -> str:
    sheet = f" of the sheet “{section.table.sheet}”" if section.table.sheet else ""
    if not chosen:
        return f"No column{sheet} holds model ids."
    names = list(dict.fromkeys(map(section.name, chosen)))
    noun = ("column" if section.table.keys is None else "field") + ("s" if len(names) > 1 else "")
    shown = listing([*names[:5], f"{len(names) - 5:,} more"] if len(names) > 6 else names)
    return f"Models were read from {'the ' if section.header.cells else ''}{noun} {shown}{sheet}."


def _skipped_notes(skipped: list[Unread]) -> list[str]:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for entry in skipped:
        where = place(entry.line, entry.sheet)
        by_reason[entry.reason].append(f"“{entry.text}” ({where[0].lower()}{where[1:]})")
    return [f"Skipped, because {reason}: {listing(entries)}." for reason, entries in by_reason.items()]
