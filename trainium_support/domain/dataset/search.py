"""Forgiving search over model ids.

All ids lie end to end in one byte array, without their separators, so that a word is found in every id by a few
array operations. Marks beside the array say where words start and end, and an index says where each pair of bytes is.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

from trainium_support.domain import ids
from trainium_support.domain.memo import Memo

Indexes = NDArray[np.signedinteger[Any]]
Costs = NDArray[np.int16]

# What a typed word costs a model. The sum orders the matches.
WHOLE_IN_NAME, WHOLE, PREFIX, INSIDE, TYPO, ABSENT = -1, 0, 100, 101, 10_000, 30_000
_OTHER_NUMBER = 400
"""`7b` in `1.7B` or `27B`: still a match, as any piece of an id is, but of another size."""
# What `llama 3` costs Llama-3, Llama-3.1, Llama-Guard-3 and Llama-2-3B, on top of its words.
_VERSION, _POINT_VERSION, _OFFSHOOT, _OTHER_VERSION = 0, 50, 500, 1000
_NOT_IN_NAME = 1200
"""`qwen 7` means a size sooner than an owner with a 7."""
MAX_WORDS = 16
_KEPT_WORDS = 20_000

# `Qwen2.5-VL-8B-A3B` is qwen, 2.5, vl, 8b, a3b: a size stays one word, so `8b` is not whole in `0.8B`.
# So does a bit width, so `4` is not whole in `4bit` or `NVFP4`.
_LETTER = r"[^\W\d_]"
_BIT_WIDTH = r"(?:int|(?:nv|mx)?fp|bf)\d+|\d+(?:bit|bpw)"
_WORD = re.compile(rf"{_BIT_WIDTH}|{_LETTER}{{2,}}|{_LETTER}?\d+(?:\.\d+)*(?:{_LETTER}(?!{_LETTER}))?|{_LETTER}|[/\n]")
_FAMILY_AND_VERSION = re.compile(rf"(?<!\S)({_LETTER}{{2,}}) v?(\d+(?:\.\d+)*)(?!\S)")
_TYPED_WORD = re.compile(r"(?:[^\W_]|(?<=\d)\.(?=\d))+")
_DOT, _BAR, _SPACE, _SLASH, _NEWLINE, _V = b".| /\nv"
# Closer than any sum of costs. SAME_NAME is letter for letter; EXACT_NAME ignores separators and the words' order.
_EXACT_ID, _SAME_NAME, _EXACT_NAME, _BEGINS_ID = -4, -3, -2, -1
NONE: Indexes = np.empty(0, np.intp)


class Matches(NamedTuple):
    """Each array has a value for each of `indexes`, which are in order."""

    indexes: Indexes = NONE
    closeness: Indexes = NONE
    """Lower is closer."""
    other_number: NDArray[Any] = NONE
    versions: Indexes = NONE
    """What the version costs, if a family and its version were typed."""
    note: str | None = None

    @property
    def names_one(self) -> bool:
        return bool(self.closeness.min(initial=0) <= _EXACT_NAME)

    @property
    def tiers(self) -> Indexes:
        """Coarser than closeness, for a list that has an order of its own."""
        literal = (self.closeness < 0) & (self.closeness != _EXACT_NAME)
        return np.where(literal, self.closeness, self.versions // _OFFSHOOT * 2 + self.other_number)

    @property
    def of_version(self) -> Indexes:
        return self.indexes[self.versions < _OTHER_VERSION]


class _Text:
    """The ids as one array. `loose` text also drops what stands between digits, so `llama31` finds `Llama-3.1`."""

    def __init__(self, text: str, models: int, *, loose: bool) -> None:
        self.models, self._is_loose = models, loose
        self._kept = Memo(_KEPT_WORDS)
        spaced = np.frombuffer(text.encode(), np.uint8)
        gap = (spaced == _SPACE) | (spaced == _SLASH)
        edge = gap | (spaced == _NEWLINE)
        keep = ~gap
        if loose:
            keep &= spaced != _DOT
        else:
            # `3-8b` must not read as `38b`, so a bar stays between two numbers.
            digit = _is_digit(spaced)
            keep |= (spaced == _SPACE) & np.roll(digit, 1) & np.roll(digit, -1)
        self.bytes = np.where(gap, _BAR, spaced).astype(np.uint8)[keep]
        self.starts, self.ends = np.roll(edge, 1)[keep], np.roll(edge, -1)[keep]
        self.word = np.cumsum(edge, dtype=np.int32)[keep]
        owner = np.cumsum(spaced == _NEWLINE, dtype=np.int32)
        # Each id is written with exactly one slash, so the counts are equal until that slash.
        in_name = np.cumsum(spaced == _SLASH, dtype=np.int32) > owner
        self.owner, self.in_name = owner[keep], in_name[keep]
        letters = keep & ~edge
        self.id_length = np.bincount(owner[letters], minlength=models)
        self.name_length = np.bincount(owner[letters & in_name], minlength=models)
        self._digits_and_newlines = np.flatnonzero(_is_digit(self.bytes) | (self.bytes == _NEWLINE))
        self._word_ends = np.flatnonzero(self.ends)
        pairs = self.bytes[:-1].astype(np.uint16) << 8 | self.bytes[1:]
        self._places = np.argsort(pairs, kind="stable").astype(np.int32)
        self._first_of_pair = np.concatenate([[0], np.cumsum(np.bincount(pairs, minlength=1 << 16))])

    def _find(self, needle: bytes) -> Indexes:
        """Every place where `needle` starts, narrowed down from those of its first two bytes."""
        least, most = (int.from_bytes((needle + filler)[:2]) for filler in (b"\x00", b"\xff"))
        at: Indexes = self._places[self._first_of_pair[least] : self._first_of_pair[most + 1]].astype(np.intp)
        at = at[at + len(needle) <= len(self.bytes)]
        for offset, byte in enumerate(needle[2:], 2):
            at = at[self.bytes[offset:].take(at) == byte]
        return at

    def _recall(self, absent: int, work_out: Callable[..., Costs], *words: str) -> Costs:
        """Each keystroke repeats the words before it. Few models have a word, so only their costs are kept."""

        def compact() -> tuple[Indexes, Costs]:
            costs = work_out(*(word.encode() for word in words))
            having = np.flatnonzero(costs != absent)
            return having, costs[having]

        having, theirs = self._kept(words, compact)
        costs = np.full(self.models, absent, np.int16)
        costs[having] = theirs
        return costs

    def costs(self, word: str) -> Costs:
        return self._recall(ABSENT, self._costs, word)

    def has(self, word: str) -> bool:
        return bool(self.costs(word).min(initial=ABSENT) < ABSENT)

    def _costs(self, needle: bytes) -> Costs:
        at = self._find(needle)
        last = at + len(needle) - 1
        owner, starts = self.owner.take(at).astype(np.intp), self.starts.take(at)
        whole = starts & self.ends.take(last)
        costs = np.full(self.models, ABSENT, np.int16)
        inside = self.word.take(at) == self.word.take(last)
        if needle[:1].isdigit():
            before = self.bytes.take(at - 1)
            in_number = (before == _DOT) | _is_digit(before)
            costs[owner[inside & in_number]] = _OTHER_NUMBER
            inside &= ~in_number
        costs[owner[inside]] = INSIDE
        costs[owner[starts]] = PREFIX
        costs[owner[whole]] = WHOLE
        costs[owner[whole & self.in_name.take(at)]] = WHOLE_IN_NAME
        return np.maximum(costs, PREFIX) if self._is_loose else costs

    def version_costs(self, family: str, version: str) -> Costs:
        """A model's version is the first number after its family's name, unless that is a size or a bit width."""
        return self._recall(_NOT_IN_NAME, self._version_costs, family, version)

    def _version_costs(self, family: bytes, version: bytes) -> Costs:
        name = self._find(family)
        at = self._digits_and_newlines.take(self._digits_and_newlines.searchsorted(name))
        for offset, byte in enumerate(version):
            same = self.bytes[at + offset] == byte
            name, at = name[same], at[same]
        start = at - ((self.bytes[at - 1] == _V) & ~self.starts[at])
        last, end = at + len(version) - 1, self._word_ends[self._word_ends.searchsorted(at)]
        is_version = self.starts[start] & _is_digit(self.bytes[end]) & ((end == last) | (self.bytes[last + 1] == _DOT))
        follows = is_version & self.starts[name] & (start == name + len(family))
        costs, digits = np.full(self.models, _NOT_IN_NAME, np.int16), self._find(version)
        costs[self.owner[digits[self.starts[digits] & self.in_name[digits]]]] = _OTHER_VERSION
        costs[self.owner[at[is_version]]] = _OFFSHOOT
        costs[self.owner[at[follows]]] = _POINT_VERSION
        costs[self.owner[at[follows & (end == last)]]] = _VERSION
        return costs


class SearchIndex:
    def __init__(self, model_ids: Sequence[str]) -> None:
        self._ids = model_ids
        self._size = len(model_ids)
        parts = (model_id.lower().replace("\n", " ").rpartition("/") for model_id in model_ids)
        lines = "".join(f"{owner.replace('/', ' ')}/{name}\n" for owner, _, name in parts)
        self._spaced = " ".join(_WORD.findall(lines))
        self._strict = _Text(self._spaced, self._size, loose=False)
        self._readings, self._spellings = Memo(_KEPT_WORDS), Memo(_KEPT_WORDS)

    @cached_property
    def _loose(self) -> _Text:
        return _Text(self._spaced, self._size, loose=True)

    @cached_property
    def _vocabulary(self) -> list[str]:
        """Commonest first, which settles ties between corrections."""
        return [word for word, _ in Counter(self._spaced.split()).most_common() if len(word) > 2 and word.isalpha()]

    def find(self, query: str, exact: int | None = None) -> Matches:
        """The models that have the most of the query's words. `exact` is the model that the query is the id of."""
        text = ids.unwrap(query).lower()
        typed = _TYPED_WORD.findall(text)
        found = [match for word in typed[:MAX_WORDS] for match in self._readings(word, self._literal, word)][:MAX_WORDS]
        words = [word for word, _ in found]
        costs = np.array([where.costs(word) for word, where in found], np.int16).reshape(len(found), self._size)
        indexes = (costs.max(axis=0) < ABSENT).nonzero()[0] if words else NONE
        if words and not len(indexes) and exact is None:
            spellings = {word: self._spellings(word, self._corrections, word) for word in words}
            for word, cost in zip(words, costs, strict=True):
                for other in spellings[word]:
                    cost[(self._strict.costs(other) <= PREFIX) & (cost == ABSENT)] = TYPO
            # A bare number is no likeness: `gpt2` must not find every model with a 2.
            telling = [row for row, word in enumerate(words) if not word.replace(".", "").isdecimal()]
            indexes = (costs[telling or slice(None)].min(axis=0) < ABSENT).nonzero()[0]
            indexes = indexes[_has_most_words(costs.take(indexes, axis=1))]
        if exact is not None and exact not in indexes:
            indexes = np.union1d(indexes, [exact])

        costs = costs.take(indexes, axis=1)
        closeness = np.maximum(costs, WHOLE).sum(axis=0, dtype=np.int64)
        length = sum(len(word.encode()) for word in words)
        if "/" in text:
            closeness[[self._ids[index].lower().startswith(text) for index in indexes.tolist()]] = _BEGINS_ID
        if not ids.pasted(text):  # a whole id names only itself, however alike another owner's model is spelled
            for place in self._spelled_by(indexes, costs, length):
                is_same = self._ids[indexes[place]].lower().rpartition("/")[2] == text
                closeness[place] = _SAME_NAME if is_same else _EXACT_NAME
        dropped, meant = [], {}
        if exact is not None:
            closeness[indexes == exact] = _EXACT_ID
        elif len(indexes):
            top = closeness.argmin()
            for word, cost in zip(words, costs[:, top].tolist(), strict=True):
                if cost == ABSENT:
                    dropped.append(word)
                elif cost == TYPO:
                    meant[word] = next(
                        each for each in spellings[word] if self._strict.costs(each)[indexes[top]] <= PREFIX
                    )
            dropped += typed[MAX_WORDS:]

        versions: Indexes = np.zeros(len(indexes), np.intp)
        if asked := _FAMILY_AND_VERSION.search(" ".join(_WORD.findall(" ".join(map(meant.get, words, words))))):
            versions = self._strict.version_costs(*asked.groups())[indexes]
            closeness += np.where(closeness < 0, 0, versions)
        return Matches(indexes, closeness, (costs == _OTHER_NUMBER).any(axis=0), versions, _note(meant, dropped))

    def _spelled_by(self, indexes: Indexes, costs: Costs, length: int) -> list[int]:
        """The places of the models whose whole name, or whole id, is the words."""
        lengths = (self._strict.name_length, WHOLE_IN_NAME), (self._strict.id_length, WHOLE)
        as_long = ((place, most) for known, most in lengths for place in (known[indexes] == length).nonzero()[0])
        return [place for place, most in as_long if (costs[:, place] <= most).all()]

    def _literal(self, word: str) -> list[tuple[str, _Text]]:
        """A typed word with the text that has it, or its parts if it was typed without separators (`llama8b`)."""
        if self._strict.has(word):
            return [(word, self._strict)]
        if word[0].isalpha() and not word.isalpha() and "." not in word and self._loose.has(word):
            return [(word, self._loose)]
        parts = _WORD.findall(word)
        return [(part, self._strict) for part in (parts if 1 < len(parts) <= MAX_WORDS else [word])]

    def _corrections(self, word: str) -> list[str]:
        """Near spellings. Digits are never corrected: 7B is not a typo for 8B."""
        letters = max(re.findall(rf"{_LETTER}+", word), key=len, default="")
        if len(letters) < 4:
            return []
        edits = 1 if len(letters) < 8 else 2
        near = process.extract(letters, self._vocabulary, scorer=OSA.distance, score_cutoff=edits, limit=4)
        return [word.replace(letters, other, 1) for other, distance, _ in near if distance]


def _note(meant: dict[str, str], dropped: list[str]) -> str | None:
    parts = [f"read “{typed}” as “{other}”" for typed, other in meant.items()]
    if dropped:
        parts.append("left out " + ", ".join(f"“{word}”" for word in dropped))
    return f"These are near matches: the search {' and '.join(parts)}." if parts else None


def _is_digit(text: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return (text >= ord("0")) & (text <= ord("9"))


def _has_most_words(costs: Costs) -> NDArray[np.bool_]:
    """The models with the most words, then the fewest corrections, then the earliest words."""
    present = costs < ABSENT
    earliness = (1 << np.arange(len(costs), dtype=np.int64))[::-1] @ present
    score = (present.sum(axis=0) * 2 * MAX_WORDS - (costs == TYPO).sum(axis=0)) * (1 << MAX_WORDS) + earliness
    return np.asarray(score == score.max(initial=0))
