"""The five checks that make up an estimate, and what one of them found."""

from dataclasses import dataclass
from typing import Literal

CheckName = Literal["format", "library", "size", "sharding", "relatives"]
CheckState = Literal["yes", "no", "unknown"]

TITLES: dict[CheckName, str] = {
    "format": "Format",
    "library": "Library and task",
    "size": "Size",
    "sharding": "Splitting",
    "relatives": "Similar models",
}
QUESTIONS: dict[CheckName, str] = {
    "format": "Is it a whole model, and not an adapter or a quantized copy?",
    "library": "Can this version of the library load it without trust_remote_code, and do the tests cover its task?",
    "size": "Do its weights fit on the 16 cores that the tests use at most? If not, which instance holds them?",
    "sharding": "If it needs several cores, can this version of the library split it across them?",
    "relatives": "Did it pass with other versions? If it was never tested, did its base model or similar models pass?",
}


@dataclass(frozen=True)
class Check:
    name: CheckName
    state: CheckState
    text: str


@dataclass(frozen=True)
class Finding(Check):
    brief: str = ""
    """A short sentence for a table, where this finding can decide the estimate."""
    advice: str | None = None
    limit: str | None = None
    """The name of the limit that a `no` of the first three checks has met."""
    quotes_exclusion: bool = False
    """Its text has the dataset's reason for leaving the model out."""
