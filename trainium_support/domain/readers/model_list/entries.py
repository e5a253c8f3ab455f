"""What stands in a cell where a model stands."""

import re
from typing import NamedTuple

from trainium_support.domain import ids
from trainium_support.domain.readers.model_list.cells import COINED, HASH, NAME_LIKE, WORD, Judge

_LINK = re.compile(r"\[([^\[\]]{0,300}+)\]\(([^()\s]{1,2000}+)\)")
_ENTRY = re.compile(r"(?:\([^()]{0,300}+\)|[^,;|\t])++")
_JOINED = re.compile(r"\A(?:and|or|vs\.?|then|plus|[&+/→]|[-=]>)\s|\s(?:and|or|vs\.?|[&+/])\Z", re.IGNORECASE)
_BLANK = re.compile(r"null|none|n/?a|true|false|yes|no|and|or", re.IGNORECASE)
_MARKS = " \t*_`~\"'“”()[]{}:=.,;"


class Entries(NamedTuple):
    models: list[str]
    unclear: list[str]
    remarks: list[str]


def is_blank(text: str) -> bool:
    """A dash, a number, or a word that says that there is nothing."""
    return not any(map(str.isalpha, text)) or bool(_BLANK.fullmatch(text))


def could_be_another(remark: str, beside: str) -> bool:
    """Whether words beside an id have the shape of a model's name, and are not just a part of that id."""
    return any(name.lower() not in beside.lower() for name in NAME_LIKE.findall(remark))


def entries_in(cell: str, judge: Judge) -> Entries:
    """Each part of the cell is a model, is unclear, or is a remark beside a model."""

    def without_label(link: re.Match[str]) -> str:
        return " ".join([*judge.mentions(link[1]), link[2]]) if judge.mentions(link[2]) else link[0]

    found = Entries([], [], [])
    for line in _LINK.sub(without_label, ids.plain(cell)).split("\n"):
        start, dash, remark = line.partition(" - ")
        entries = _ENTRY.findall(start if judge.mentions(start) else line) or [""]
        if judge.mentions(start):  # the commas of a remark separate nothing
            entries[-1] += dash + remark
        for entry in entries:
            _read(entry.strip(), judge, found)
    return found


def _read(entry: str, judge: Judge, found: Entries) -> None:
    if models := judge.mentions(entry):
        found.models.extend(models)
        beside = " ".join(models[:10])
        for gap in WORD.sub(lambda word: _without_id(word[0], judge), entry).split("\n"):
            if not is_blank(words := gap.strip(_MARKS)):
                is_unclear = _JOINED.search(words) or could_be_another(words, beside)
                (found.unclear if is_unclear else found.remarks).append(_JOINED.sub("", words).strip("- "))
    elif not is_blank(entry.strip(_MARKS)):
        name = ids.parse(entry.strip("* ")) or ""
        if name and "/" not in name and not HASH.fullmatch(name) and (COINED.match(name) or judge.is_name(name)):
            found.models.append(name)  # the Hub may know it, or have a suggestion
        else:
            found.unclear.append(entry)


def _without_id(word: str, judge: Judge) -> str:
    """A line's end in place of the id. What follows it stays, unless that is the rest of an address."""
    models = judge.mentions(word)
    if not models:
        return word
    return "\n" if judge.addresses(word) else "\n" + word.partition(models[-1])[2]
