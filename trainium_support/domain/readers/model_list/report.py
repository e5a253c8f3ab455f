"""What was read from a list, and what was not."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from trainium_support.domain import ids, limits
from trainium_support.domain.errors import TooLarge
from trainium_support.domain.words import shorten, some
from trainium_support.domain.workload import Workload

SHOWN = 80
"""How many characters of an entry a message quotes."""


def place(line: int, sheet: str) -> str:
    if not sheet:
        return f"Line {line}"
    return f"Sheet “{sheet}”, row {line}" if line else f"Sheet “{sheet}”"


@dataclass(frozen=True)
class Entry:
    line: int
    text: str


@dataclass(frozen=True)
class Unread(Entry):
    """Something in the list that was not checked."""

    reason: str = ""
    """Empty if it simply is no id."""
    sheet: str = ""

    @property
    def message(self) -> str:
        where, text = place(self.line, self.sheet), shorten(self.text, SHOWN)
        if self.reason:
            return f"{where}: “{self.text}” was not checked, because {self.reason}."
        return f"{where}: no model id can be read from “{text}”. Write it as owner/name."


class Asked(NamedTuple):
    """A model, and what its row says about running it."""

    model: str
    context: int | None = None
    batch: int | None = None
    replicas: int | None = None

    @property
    def key(self) -> str:
        """Case matters only in a path."""
        return self.model if self.model.startswith((".", "~", "/")) else ids.key_of(self.model)

    def workload(self, usual: Workload) -> Workload:
        return Workload(self.context or usual.context, self.batch or usual.batch)


@dataclass
class ModelList:
    rows: list[Asked] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    """What may have been meant as a model. With any of these, the list cannot be said to pass."""
    notes: list[str] = field(default_factory=list)
    """How the list was read, in sentences. They sum up `skipped`."""
    skipped: list[Unread] = field(default_factory=list)
    """What was plainly not meant as a model."""
    maybe: list[Unread] = field(default_factory=list)
    """Ids outside the models' columns, to check if the Hub has them. If not, those with a reason are skipped."""

    @classmethod
    def of(cls, names: Iterable[str]) -> "ModelList":
        return cls([Asked(name) for name in names])

    @property
    def ids(self) -> list[str]:
        return [row.model for row in self.firsts().values()]

    @property
    def has_workloads(self) -> bool:
        return any(row.context or row.batch or row.replicas for row in self.rows)

    def firsts(self) -> dict[str, Asked]:
        """Each model's first row, in order, by its key."""
        first: dict[str, Asked] = {}
        for row in self.rows:
            first.setdefault(row.key, row)
        if (count := len(first)) > limits.LIST_MODELS:
            raise TooLarge(f"The list has {count:,} models; the limit is {limits.LIST_MODELS:,}. Check it in parts.")
        return first

    def add(self, names: Iterable[str]) -> None:
        """Models that stand in a remark or the like count only if the list does not have them otherwise."""
        listed = {row.key for row in self.rows}
        self.rows += (row for key, row in ModelList.of(names).firsts().items() if key not in listed)

    def rename(self, names: dict[str, str]) -> None:
        by_key = {Asked(old).key: new for old, new in names.items()}
        self.rows = [row._replace(model=by_key.get(row.key, row.model)) for row in self.rows]

    def __add__(self, other: "ModelList") -> "ModelList":
        return ModelList(**{name: mine + getattr(other, name) for name, mine in vars(self).items()})

    def new(self, entries: list[Unread]) -> list[Unread]:
        """The first of each, unless it is checked anyway."""
        first: dict[str, Unread | None] = dict.fromkeys(map(ids.key_of, self.ids))
        for entry in entries:
            first.setdefault(ids.key_of(entry.text), entry)
        return list(filter(None, first.values()))

    def skip(self, entries: list[Unread]) -> None:
        by_reason = defaultdict(list)
        for entry in self.new(entries):
            self.skipped.append(entry)
            where = place(entry.line, entry.sheet)
            by_reason[entry.reason].append(f"“{entry.text}” ({where[0].lower()}{where[1:]})")
        self.notes += [
            f"Each of these was skipped, because {reason}: {some(texts)}."
            if texts[1:]
            else f"{texts[0]} was skipped, because {reason}."
            for reason, texts in by_reason.items()
        ]
