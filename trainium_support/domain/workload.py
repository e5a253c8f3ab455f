"""The context length and batch that someone wants to run."""

import re
from typing import NamedTuple

from trainium_support.domain import limits
from trainium_support.domain.errors import BadInput

# “32.768” and “1.000” are left out: they are thousands in some countries and fractions in others.
_NUMBER = r"(\d{1,3}(?:[, '\u2019_]\d{3}){1,3}|\d{1,12})(?:[.,]00?)? ?([km]?)"
_PARTS = {
    "context": (rf"{_NUMBER}(?: ?tokens?)?", limits.CONTEXT_TOKENS, "32768 or 32k"),
    "batch": (rf"[x×]? ?{_NUMBER} ?[x×]?", limits.BATCH_PROMPTS, "8"),
    "replicas": (rf"[x×]? ?{_NUMBER} ?(?:[x×]|replicas?)?", limits.FLEET_REPLICAS, "2"),
}
"""How each is written, its limit, and an example."""
_UNITS = {"": 1, "k": 2**10, "m": 2**20}


class Workload(NamedTuple):
    """By default, about what the recorded tests ran."""

    context: int = 1024
    batch: int = 1

    @classmethod
    def parse(cls, context: object, batch: object) -> "Workload":
        """A value that is None or empty keeps its default."""
        texts = {
            name: "" if value is None else str(value).strip()
            for name, value in (("context", context), ("batch", batch))
        }
        return cls(**{name: read_count(name, text) for name, text in texts.items() if text})

    def covers(self, other: "Workload") -> bool:
        return self.context >= other.context and self.batch >= other.batch

    @property
    def label(self) -> str:
        return f"{self.context:,} token{'s' if self.context > 1 else ''} and a batch of {self.batch:,}"

    @property
    def unusual(self) -> dict[str, int]:
        """The values that an address or a command has to name."""
        return {name: value for name, value in self._asdict().items() if value != self._field_defaults[name]}

    @property
    def phrase(self) -> str:
        return "one short prompt" if self == SHORT_PROMPT else self.label


SHORT_PROMPT = Workload()


def read_count(name: str, text: str) -> int:
    """A context, a batch or a number of replicas, as people and spreadsheets write it."""
    pattern, most, example = _PARTS[name]
    found = re.fullmatch(pattern, " ".join(text.split()), re.ASCII | re.IGNORECASE)
    count = int(re.sub(r"\D", "", found[1])) * _UNITS[found[2].lower()] if found else 0
    if not 1 <= count <= most:
        raise BadInput(f"The {name} must be a whole number from 1 to {most:,}, such as {example}, not “{text[:40]}”.")
    return count
