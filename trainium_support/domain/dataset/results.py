"""One row of the dataset, and what it does and does not show."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from trainium_support.domain.dataset.stacks import DEFAULT_LIBRARY, Stack
from trainium_support.domain.workload import SHORT_PROMPT, Workload

PASS, FAIL, EXCLUDED, UNTESTED = "PASS", "FAIL", "EXCLUDED", "UNTESTED"

VERSION_COLUMNS = (
    *("neuronx_cc", "library_version", "transformers", "accelerate", "torch_neuronx"),
    *("torch", "nki", "python", "neuron_driver"),
)
TEXT_COLUMNS = (
    *("model_id", "result", "target", "library", "runner", "notes", "error", "exclusion"),
    *("cpu_match", "english", "run_py"),
)
COUNT_COLUMNS = ("neuron_cores", "tp", "wall_s")
MEMORY_COLUMNS = ("hbm_peak_gb", "hbm_capacity_gb")
KNOWN_COLUMNS = (*TEXT_COLUMNS, *VERSION_COLUMNS, *COUNT_COLUMNS, *MEMORY_COLUMNS, "tested_at")
_PATH = re.compile(r"\.{0,2}[/\\]|~|[A-Za-z]:[/\\]")


@dataclass(slots=True, eq=False)
class Run:
    """A model's row on one stack. Bulky and rare columns stay in `record` until they are asked for."""

    model_id: str
    stack: Stack
    result: str
    cores: int | None
    wall_s: int | None
    hbm_peak_gb: float | None
    record: Mapping[str, object]
    own: bool = False
    """Whether it is from the team's own files, and not from the dataset."""
    displaced: "Run | None" = None
    """The dataset's row for the same model and stack, beside an own run."""
    workload: Workload = SHORT_PROMPT
    place: str = ""
    """Where an own run is in its file, such as `line 3`."""

    @property
    def is_of_folder(self) -> bool:
        return self.own and bool(_PATH.match(self.model_id))

    @property
    def of_dataset(self) -> "Run | None":
        """What the dataset itself has for this model and stack."""
        return self.displaced if self.own else self

    @property
    def passed(self) -> bool:
        return self.result == PASS

    @property
    def clean_pass(self) -> bool:
        """A pass that its own output check did not put in doubt."""
        return self.passed and not doubt_about(self)

    @property
    def ran(self) -> bool:
        return self.result not in (EXCLUDED, UNTESTED)

    @property
    def failed(self) -> bool:
        return self.ran and not self.passed

    def text(self, column: str) -> str | None:
        value = self.record.get(column)
        return None if value is None or value == "" else str(value)

    @property
    def why_excluded(self) -> str:
        return self.text("exclusion") or "no reason was given"

    @property
    def script(self) -> str | None:
        return self.text("run_py")

    @property
    def may_run_remote_code(self) -> bool:
        """Whether its script lets a repository's own code run. The published one does, so a missing one may have."""
        return not self.script or bool(re.search(r"trust_remote_code\W{0,3}[=:]\s*(?!\s|False)", self.script))

    @property
    def tested_at(self) -> datetime | None:
        value = self.record.get("tested_at")
        return value if isinstance(value, datetime) else None

    @property
    def versions(self) -> dict[str, str]:
        """Every package version in the row. A column named after the row's library is one too."""
        columns = (*VERSION_COLUMNS, self.stack.library)
        return {column: value for column in columns if (value := self.text(column))}

    @property
    def extras(self) -> dict[str, str]:
        """The columns that this app has no special place for."""
        columns = (column for column in self.record if column not in (*KNOWN_COLUMNS, self.stack.library))
        return {column: value for column in columns if (value := self.text(column))}

    @property
    def precedence(self) -> tuple[bool, float]:
        """Of a model's rows on one stack, a run beats an exclusion, and then the later test wins."""
        return self.ran, self.tested_at.timestamp() if self.tested_at else float("-inf")

    def supersedes(self, other: "Run") -> bool:
        """With the same precedence, the failure does."""
        return (self.precedence, self.failed) >= (other.precedence, other.failed)


class Check(NamedTuple):
    sentence: str
    doubt: str | None = None
    """For a pass whose own output check did not agree: a label, for a badge or a column."""


_DIFFERED, _NOT_FLUENT, _NOT_VERIFIED = "output differed from CPU", "output not fluent", "output not verified"
_NOT_CHECKED = "output not checked"
_DOUBTS = {
    _DIFFERED: "its output differed from the output on a CPU",
    _NOT_FLUENT: "its output was not fluent English",
    _NOT_VERIFIED: "its output could not be verified",
    _NOT_CHECKED: "its output was not checked",
}
_MARKS = {
    "Y": re.compile(r"Y(?![\w/?])|(?i:y|yes|true|1|1\.0)\.?$"),
    "N": re.compile(r"(?i:n|no|false|0)(?![\w/])"),
    "~": re.compile("~"),
    "?": re.compile(r"\?"),
}
# By mark, and under "" for a value that has none.
_CPU_CHECKS = {
    "Y": Check("The output matched the same model's output on a CPU."),
    "~": Check("The output differed from a CPU's only where two tokens were almost equally likely."),
    "N": Check("The output did not match the same model's output on a CPU.", _DIFFERED),
    "?": Check("The comparison with a CPU's output gave no clear answer.", _NOT_VERIFIED),
    "": Check("The output may not have been compared with a CPU's."),
}
_ENGLISH_CHECKS = {
    "Y": Check("A small model judged the output to be fluent English. That does not show that it is correct."),
    "N": Check("A small model judged that the output was not fluent English.", _NOT_FLUENT),
    "?": Check("The check for fluent English gave no clear answer.", _NOT_VERIFIED),
    "": Check("The output was checked for fluent English."),
}


def checks_of(run: Run) -> list[Check]:
    """What was checked, from the row's own fields. A `cpu_match` that cannot be read as yes leaves a doubt."""
    checks = []
    cpu, english = run.text("cpu_match") or "", run.text("english") or ""
    if run.own and cpu[:1] in ("", "?") and "output was not checked" in (run.text("notes") or ""):  # as run.py says it
        why = f": {cpu[2:]}" if cpu[2:] else ""
        checks.append(Check(f"The output was not checked{why}.", _NOT_CHECKED))
    elif cpu:
        # The tests judge a split model's English instead, and what they then put in this column is not published.
        is_replaced = not run.own and _mark(english) == "Y"
        checks.append(_check(_CPU_CHECKS, _mark(cpu) or ("" if is_replaced else "?"), cpu))
    if english:
        checks.append(_check(_ENGLISH_CHECKS, _mark(english), english))
    if not checks:
        return [Check("The test result does not say whether the output was checked.")]
    if run.passed and not run.own and run.stack.library == DEFAULT_LIBRARY:
        checks.insert(0, Check("The model loaded and generated 32 tokens."))
    return checks


def doubt_about(run: Run) -> str | None:
    return next((check.doubt for check in checks_of(run) if check.doubt), None) if run.passed else None


def why_in_doubt(run: Run) -> str | None:
    """The doubt as a clause, to follow "It passed, but"."""
    return _DOUBTS.get(doubt_about(run) or "")


def _check(known: Mapping[str, Check], mark: str, value: str) -> Check:
    check = known.get(mark, known[""])
    return check if mark == "Y" else Check(f"{check.sentence} The test noted “{value}”.", check.doubt)


@lru_cache(maxsize=256)
def _mark(value: str) -> str:
    return next((mark for mark, pattern in _MARKS.items() if pattern.match(value)), "")
