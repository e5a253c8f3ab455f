"""What was read from a list, and what was not."""

from collections import defaultdict
from dataclasses import dataclass, field

from trainium_support.domain import ids, limits
from trainium_support.domain.errors import TooLarge
from trainium_support.domain.words import shorten, some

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


@dataclass
class ModelList:
    ids: list[str] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    """What may have been meant as a model. With any of these, the list cannot be said to pass."""
    notes: list[str] = field(default_factory=list)
    """How the list was read, in sentences. They sum up `skipped`."""
    skipped: list[Unread] = field(default_factory=list)
    """What was plainly not meant as a model."""
    maybe: list[Unread] = field(default_factory=list)
    """Ids outside the models' columns, to check if the Hub has them. If not, those with a reason are skipped."""

    def __add__(self, other: "ModelList") -> "ModelList":
        return ModelList(**{name: mine + getattr(other, name) for name, mine in vars(self).items()})

    def note_skipped(self, entries: list[Unread]) -> None:
        by_reason: dict[str, list[str]] = defaultdict(list)
        for entry in entries:
            where = place(entry.line, entry.sheet)
            by_reason[entry.reason].append(f"“{entry.text}” ({where[0].lower()}{where[1:]})")
        self.notes += [
            f"Each of these was skipped, because {reason}: {some(texts)}."
            if texts[1:]
            else f"{texts[0]} was skipped, because {reason}."
            for reason, texts in by_reason.items()
        ]


def distinct(model_ids: list[str]) -> list[str]:
    """In order, each in its first spelling. Case matters only in a path."""
    first: dict[str, str] = {}
    for model_id in model_ids:
        first.setdefault(model_id if model_id.startswith((".", "~", "/")) else ids.key_of(model_id), model_id)
    if len(first) > limits.LIST_MODELS:
        raise TooLarge(f"The list has {len(first):,} models; the limit is {limits.LIST_MODELS:,}. Check it in parts.")
    return list(first.values())
