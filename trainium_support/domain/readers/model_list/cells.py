"""The cells that every format yields, and what the text of one holds."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from trainium_support.domain import ids, limits
from trainium_support.domain.errors import TooLarge

IsKnown = Callable[[str], bool]
Keys = tuple[str, ...]

MODEL = re.compile(r"(hf|hub|hugging ?face)?[ _-]?models?([ _-]?(id|name|path|name_or_path)s?)?", re.IGNORECASE)
"""The plain name of a column of models."""
_ABOUT_MODELS = re.compile(
    r"((org/|[^/]*)(model|llm|checkpoint)|hf|hub|hugging ?face|fallback)s?"
    r"([ _-]?(id|name|path|name_or_path|url|link|repo)s?)?[ _#]*\d?( \(.*\))?",
    re.IGNORECASE,
)
ADDRESS = re.compile(
    r"-*((hf|hub|hugging ?face|model|repo|storage)[ _-]?){0,3}"
    r"(id|name|path|name_or_path|ur[li]|link|repo|repository|source|weights|pretrained)?s?(?<=.)",
    re.IGNORECASE,
)
"""The name of a column that says where the row's model is."""
BASE = re.compile(r"(base|tokenizer|teacher)([ _-]?(model|id|name|or|path))*", re.IGNORECASE)
NAME_LIKE = re.compile(
    r"(?<![\w.-])(?:[a-z][\w.]{0,40}+-[a-z_.-]{0,40}+\d[\w.-]{0,40}+|[a-z]{4,20}+\d[\w.]{0,9}+|[\d.x]{1,6}+b\b)",
    re.IGNORECASE,
)
"""A word with a version or a size, as in gpt-4o, llama3 or 70B."""
# Runs are bounded, because no other thread can run during one match.
WORD = re.compile(
    r"(?i:(?:https?://)?(?:www\.)?\b(?:huggingface|hf)\.co/|hf://)[\w./%?=&#-]{1,2000}|[\w./-]{1,2000}", re.ASCII
)
_PAIR = re.compile(r"(?![^/]*\.(?:com|io)/).*[A-Za-z].*")  # not a host, a date or a fraction
_EVERYDAY = re.compile(r"[A-Z]{1,3}/[A-Z]{1,3}|and/or|(?i:n/a)|w/o|.*/(?:s|sec|min|hr?|hour|day|mo|month)")
COINED = re.compile(r"[A-Za-z].*[\d_-].*")  # as a model's name is, and a word is not


def refuse_many(cells: int, chars: int = 0, depth: int = 0) -> None:
    """Many cells can share one long text, so a file's size does not bound theirs."""
    if depth > limits.LIST_DEPTH:
        raise TooLarge(f"The list is nested more than {limits.LIST_DEPTH} deep. Save the models as a flat list.")
    if cells > limits.LIST_CELLS or chars > limits.LIST_CHARS:
        raise TooLarge(
            f"Written out, the list is too large: the limit is {limits.LIST_CELLS:,} lines, cells or values, with "
            f"{limits.LIST_CHARS:,} characters in all. Save the models by themselves."
        )


def names_models(name: str) -> bool:
    return len(name) <= 60 and bool(_ABOUT_MODELS.fullmatch(name.strip("*`[] ")))


class Judge:
    """Finds models in text. It remembers its answers, because the same text comes up again and again."""

    def __init__(self, is_known: IsKnown, is_name: IsKnown, columns: Sequence[str], is_folder: IsKnown) -> None:
        self.is_known, self.is_name, self.is_folder = is_known, is_name, is_folder
        self.columns = {name.strip().casefold(): name for name in columns if name.strip()}
        self.mentions = cache(self._mentions)
        self._cells = self._chars = 0

    def spend(self, text: str, depth: int = 0) -> None:
        """Counts one more cell towards the limits."""
        self._cells += 1
        self._chars += len(text)
        refuse_many(self._cells, self._chars, depth)

    def _mentions(self, text: str) -> list[str]:
        """Every id and known name in the text, whatever surrounds it."""
        return list(dict.fromkeys(name for word in WORD.findall(ids.plain(text)) for name in self._in_word(word)))

    def _in_word(self, word: str) -> Iterator[str]:
        if word.endswith("...") and not self.is_known(word.rstrip(".")):
            return  # cut short
        word = word.rstrip(".")
        if ids.unwrap(word) != word:  # a Hub URL or a cache folder
            yield from filter(None, [ids.parse(word)])
            return
        for piece in re.split(r"--|\.\.", word):
            parts = [part.strip(".-") for part in (piece.strip("_") if piece[:1] == "_" else piece).split("/") if part]
            if is_cached := len(parts) > 1 and parts[0] == "model":  # as `hf cache ls` writes it
                del parts[0]
            pairs = ["/".join(pair) for pair in pairwise(parts)]
            if known := list(filter(self.is_known, pairs)):
                yield from known
            elif len(pairs) == 1 and not piece.startswith(("/", "./")):
                if _PAIR.fullmatch(pairs[0]) and ids.is_valid(pairs[0]) and not _EVERYDAY.fullmatch(pairs[0]):
                    yield pairs[0]
            elif parts and ids.is_valid(name := parts[-1]):
                is_name = COINED.match(name) and (is_cached or self.is_name(name))
                if is_name or self.is_known(name):
                    yield name


@dataclass
class Cell:
    judge: Judge
    text: str
    keys: Keys = ()
    """Its column's name in the header, or in JSON or YAML the keys that lead to it."""
    at: int = 0
    """Its place in a row of a table."""

    @property
    def name(self) -> str:
        return self.keys[-1][:200] if self.keys else ""

    @cached_property
    def column(self) -> Hashable:
        """The same for a column of the same name on another sheet, and for `chat.url` and `support.url`."""
        return (len(self.keys), self.name.casefold()) if self.keys else self.at

    @property
    def mentions(self) -> list[str]:
        return self.judge.mentions(self.text)

    @property
    def listed(self) -> list[str]:
        """Its ids if it starts with one, as opposed to a sentence that has one."""
        return self.mentions if self.mentions and self.judge.mentions(self.text.split(maxsplit=1)[0]) else []

    @cached_property
    def addresses(self) -> set[str]:
        """The models that it gives by their address on the Hub."""
        words = WORD.findall(ids.plain(self.text))
        return {name for word in words if ids.unwrap(word) != word for name in self.judge.mentions(word)}

    @cached_property
    def folder(self) -> str | None:
        """The path that it is, if the list may hold any. A lone “~” or “/” only fills an empty cell."""
        path = self.text.strip("`\"'")
        return path if len(path) > 1 and self.judge.is_folder(path) else None

    @property
    def has_model(self) -> bool:
        """Without asking the Hub."""
        return any("/" not in name or self.judge.is_known(name) for name in self.mentions)

    @property
    def is_model(self) -> bool:
        """Whether it is surely a model, and nothing more."""
        if " " in self.text or self.folder or not self.listed:
            return False
        return any(map(self.judge.is_known, self.listed)) or bool(self.addresses)

    @property
    def lists_id(self) -> bool:
        return bool(self.folder) or any("/" in name or self.judge.is_known(name) for name in self.listed)

    @property
    def is_heading(self) -> bool:
        """Whether it names a column to read."""
        is_chosen = self.text.strip("*` ").casefold() in self.judge.columns
        return is_chosen or (names_models(self.text) and not self.has_model)


class Row(NamedTuple):
    line: int
    cells: list[Cell]
    """Without the empty ones, so that a wide table costs only what it holds."""
    is_entry: bool = True
    """An entry must have a model. A title, a paragraph or a group of settings need not."""

    @property
    def texts(self) -> list[str]:
        return [cell.text for cell in self.cells]

    @property
    def text(self) -> str:
        return ", ".join(self.texts) or "null"


@dataclass
class Table:
    rows: list[Row] = field(default_factory=list)
    sheet: str = ""
    header: list[Cell] = field(default_factory=list)
    """At least one cell of each column that has a name."""
    comments: list[tuple[int, str]] = field(default_factory=list)
    """Each with its line."""
    is_settings: bool = False
    """It is a part of a JSON or YAML file."""
    is_aligned: bool = False
    """Its columns are lined up with spaces, so an empty cell leaves no trace."""
    places: set[Hashable] = field(default_factory=set)
    """The columns in which models stand."""

    @cached_property
    def with_ids(self) -> set[Hashable]:
        """The columns of which a cell starts with an id. Titles do not count."""
        return {cell.column for row in self.rows for cell in row.cells if (row.is_entry or cell.keys) and cell.lists_id}

    @property
    def is_optional(self) -> bool:
        """It may be about something else, as a sheet of costs is."""
        return self.is_settings or bool(self.sheet)
