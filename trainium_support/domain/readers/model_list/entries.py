"""What stands in a cell where a model stands."""

import re
from collections.abc import Iterator

from trainium_support.domain import ids
from trainium_support.domain.readers.model_list.cells import COINED, NAME_LIKE, WORD, Judge

_LINK = re.compile(r"\[([^\[\]]{0,300}+)\]\(([^()\s]{1,2000}+)\)")
_ENTRY = re.compile(r"(?:\([^()]{0,300}+\)|[^,;|\t])++")
JOINED = re.compile(r"\A(?:and|or|vs\.?|then|plus|[&+/→]|[-=]>)\s|\s(?:and|or|vs\.?|[&+/])\Z", re.IGNORECASE)
_BLANK = re.compile(r"null|none|n/?a|true|false|yes|no|and|or", re.IGNORECASE)
_HASH = re.compile("[0-9a-f]{40}")
_CAUSES = {
    r"[^/]*+/.*\.\.\.": "it is cut short. With `hf cache ls`, add --no-truncate",
    _HASH.pattern: "it is a revision, not a model. With `hf cache ls`, leave out --revisions",
    "=.*": "it is a formula with no saved result. Open the file in a spreadsheet and save it again",
}
_MARKS = " \t*_`~\"'“”()[]{}:=.,;"


def is_blank(text: str) -> bool:
    """A dash, a number, or a word that says that there is nothing."""
    return not any(map(str.isalpha, text)) or bool(_BLANK.fullmatch(text.strip(_MARKS)))


def could_be_another(remark: str, beside: str) -> bool:
    """Whether words beside an id have the shape of a model's name, and are not just a part of that id."""
    return any(name.lower() not in beside for name in NAME_LIKE.findall(remark))


def entries_in(cell: str, judge: Judge) -> Iterator[str]:
    """The parts of the cell, each of which should be a model."""

    def without_label(link: re.Match[str]) -> str:
        return " ".join([*judge.mentions(link[1]), link[2]]) if judge.mentions(link[2]) else link[0]

    for line in _LINK.sub(without_label, ids.plain(cell)).split("\n"):
        start, dash, remark = line.partition(" - ")
        entries = _ENTRY.findall(start if judge.mentions(start) else line) or [""]
        if judge.mentions(start):  # the commas of a remark separate nothing
            entries[-1] += dash + remark
        yield from (entry.strip() for entry in entries if not is_blank(entry))


def words_beside_ids(entry: str, judge: Judge) -> list[str]:
    def without_id(word: re.Match[str]) -> str:
        """A line's end in place of the id. What follows it stays, unless that is the rest of an address."""
        models = judge.mentions(word[0])
        if not models:
            return word[0]
        return "\n" if ids.unwrap(word[0]) != word[0] else "\n" + word[0].partition(models[-1])[2]

    return [gap.strip(_MARKS) for gap in WORD.sub(without_id, entry).split("\n") if not is_blank(gap)]


def bare_name(entry: str, judge: Judge) -> str | None:
    """A name with no owner. The Hub may know it, or have a suggestion."""
    name = ids.parse(entry.strip("* ")) or ""
    is_name = COINED.match(name) or judge.is_name(name)
    return name if is_name and "/" not in name and not _HASH.fullmatch(name) else None


def why_unreadable(entry: str) -> str:
    """The cause, where knowing it tells what to do."""
    return next((cause for pattern, cause in _CAUSES.items() if re.fullmatch(pattern, entry)), "")
