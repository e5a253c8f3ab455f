"""The cells that every format yields, and which ids the text of one holds."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote

from domain import ids

IsKnown = Callable[[str], bool]

BULLET = re.compile(r"\s*+(?:(?:[-*+>]|\d{1,9}[.)])\s++|[•◦▪‣·]\s*+|\[[ xX]\]\s++){0,9}+")
REPO_TYPES = ("model", "dataset", "space", "kernel", "bucket")
"""As `hf cache ls` puts them before an id."""
_LONGEST_ID = 4_000  # as a URL, with its query
_LINK = re.compile(r"\[([^\[\]]*+)\]\(([^()\s]*+)\)")
_REMARK = re.compile(r"(\S{1,400}?)(?::(?!//)|\s++(?:[-–—(#]|//))")
# Bounded at twice that, because no other thread can run during one match.
_BETWEEN_IDS = re.compile(r"[^\s,;|]{1,8000}")
_RUN = re.compile(r"[\w./%-]{1,8000}", re.ASCII)
_HUB = re.compile(r"(?:huggingface|\bhf)\.co/", re.IGNORECASE)
_SIZED = re.compile(r"[a-z].{0,90}[-_]a?(?:\d{1,2}x)?\d{1,4}(?:\.\d{1,2})?[bm](?![a-z0-9])", re.IGNORECASE)
_COINED = re.compile(r"(?=.{5})[a-z]++[\d_.-]", re.IGNORECASE)
_LETTER = re.compile("[A-Za-z]")
_EVERYDAY = re.compile(r"[^a-z]+|and/or|n/a|w/o|i/o|yes/no|on/off|input/output|.*/(?:s|sec|min|hr?|hour|day|mo|month)")


class Row(NamedTuple):
    line: int
    cells: dict[int, str]
    """By column, without the empty ones, so that a wide table costs only what it holds."""

    @property
    def text(self) -> str:
        return ", ".join(self.cells.values())


@dataclass
class Table:
    rows: list[Row]
    sheet: str = ""
    keys: dict[int, str] | None = None
    """The columns' names in JSON or YAML. Any other table may have them in a row."""
    is_list: bool = False
    """Whether it is a plain list, with one entry a row."""


class Passage(NamedTuple):
    line: int
    text: str
    sheet: str = ""


@dataclass
class Document:
    tables: list[Table]
    whole: list[Passage]
    """All of the file's text, whatever the format made of it."""
    comments: list[Passage] = field(default_factory=list)
    asides: list[Passage] = field(default_factory=list)
    """Text that is neither a cell nor commented out, such as a paragraph or a link's address."""


def passages(text: str) -> list[Passage]:
    return [Passage(number, line) for number, line in enumerate(text.split("\n"), 1) if line]


class Look(IntEnum):
    """How much some text looks like a model's id."""

    EVERYDAY = 0  # CI/CD, tokens/s
    WORDS = 1  # search/ranking
    ID = 2  # acme/chat-v2
    MODEL = 3  # one that we know, a Hub URL, or acme/chat-8b


class Judge:
    """Finds ids in text. It remembers its answers, because each cell is asked about several times."""

    def __init__(self, is_known: IsKnown) -> None:
        self.is_known = is_known
        self.ids_in = cache(self._ids_in)
        self.look = cache(self._look)
        self.mentions = cache(self._mentions)

    def _ids_in(self, cell: str) -> tuple[str, ...]:
        """The ids, if the cell is one word, several ids, or an id with a remark that names no other."""
        text = without_bullet(cell)
        if model_id := self._single(text):
            return (model_id,)
        remark = _REMARK.match(_LINK.sub(_target, text[:_LONGEST_ID]))
        if remark and (model_id := self._single(remark[1])) and self._stands_alone(model_id):
            others = (look for other, look in self.mentions(text).items() if other.lower() != model_id.lower())
            if not any(others):
                return (model_id,)
        found = []
        for word in _BETWEEN_IDS.finditer(text):
            if (model_id := self._single(word[0])) and self._stands_alone(model_id):
                found.append(model_id)
            elif word[0] not in ("and", "&", "+", "-"):
                return ()
        return tuple(found)

    def _look(self, cell: str) -> Look | None:
        """None unless the cell is ids that need no header to be taken for ids."""
        found = [model_id for model_id in self.ids_in(cell) if self._stands_alone(model_id)]
        if found and _HUB.search(cell):
            return Look.MODEL
        return max(map(self._look_of, found), default=None)

    def _mentions(self, text: str) -> dict[str, Look]:
        """Everything in the text that looks like an id, whatever surrounds it."""
        found: dict[str, Look] = {}
        for run in _RUN.finditer(ids.plain(text)):
            word = unquote(run[0])
            for hub in _HUB.finditer(word):
                if model_id := ids.parse(word[hub.start() : hub.end() + 300].rstrip(".")):
                    found[model_id] = Look.MODEL
            for model_id in self._in_word(word):
                found.setdefault(model_id, self._look_of(model_id))
        return found

    def _in_word(self, word: str) -> Iterator[str]:
        is_folder, is_on_hub = "models--" in word, bool(_HUB.search(word))
        for piece in re.split(r"--|\.\.|[^\w./-]", word.replace("--", "/") if is_folder else word):
            parts = [part.strip("._-") for part in piece.strip("./").split("/")]
            if len(parts) == 2 and parts[0] == "model" and not self.is_known("/".join(parts)):
                del parts[0]
            if len(parts) == 1:
                if self.is_known(parts[0]) or (_SIZED.match(parts[0]) and ids.is_valid(parts[0])):
                    yield parts[0]
                continue
            for owner, name in pairwise(parts):
                model_id = f"{owner}/{name}"
                # In a longer path or an address, only a model stands out.
                is_pair = (len(parts) == 2 or _SIZED.match(name)) and not is_on_hub
                if self.is_known(model_id) or (is_pair and _is_named(owner, name) and ids.is_valid(model_id)):
                    yield model_id

    def _single(self, text: str) -> str | None:
        if len(text) > _LONGEST_ID:
            return None
        text = text.strip("* ")
        if link := _LINK.fullmatch(text):
            text = _target(link)
        if text.startswith("_") and text.endswith("_"):
            text = text.strip("_")
        text = text.strip("[]* ")
        if text.startswith("model/") and not self.is_known(text):
            text = text.removeprefix("model/")
        model_id = ids.parse(text.removesuffix(".") if "/" in text else text)
        return model_id if model_id and _LETTER.search(model_id) and model_id.lower() != "n/a" else None

    def _stands_alone(self, model_id: str) -> bool:
        return "/" in model_id or self.is_known(model_id)

    def _look_of(self, model_id: str) -> Look:
        owner, _, name = model_id.rpartition("/")
        if self.is_known(model_id) or (owner and _SIZED.match(name)):
            return Look.MODEL
        if owner.endswith((".com", ".io")):  # a host, as in nvidia.com/gpu
            return Look.EVERYDAY
        if owner and _COINED.match(name):
            return Look.ID
        return Look.EVERYDAY if not owner or _EVERYDAY.fullmatch(model_id) else Look.WORDS


def without_bullet(text: str) -> str:
    bullet = BULLET.match(text)
    return text[bullet.end() if bullet else 0 :].strip()


def _target(link: re.Match[str]) -> str:
    return link[2] if "://" in link[2] and ids.parse(link[2]) else link[1]


def _is_named(owner: str, name: str) -> bool:
    """Not a date, a fraction or a price."""
    return bool(_LETTER.search(owner) and _LETTER.search(name))
