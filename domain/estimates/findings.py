"""The five checks that make up an estimate, and what one of them found."""

from typing import Literal, NamedTuple

CheckName = Literal["format", "library", "size", "sharding", "relatives"]
CheckState = Literal["yes", "no", "unknown"]

QUESTIONS: dict[CheckName, str] = {
    "format": "Are these whole, unquantized weights?",
    "library": "Can the stack's library load it without remote code, for a task that the sweep tests?",
    "size": "Do its weights fit in the sweep's 16 cores? If not, in which instance?",
    "sharding": "If it needs several cores, can that library version split it that many ways?",
    "relatives": "How did it, its base or its architecture fare in recorded runs?",
}


class Finding(NamedTuple):
    name: CheckName
    state: CheckState
    text: str
    brief: str = ""
    """A `no` in two or three words, for a table."""
    advice: str | None = None
    limit: str | None = None
    """The name of the limit that a `no` of the first three checks has met."""
