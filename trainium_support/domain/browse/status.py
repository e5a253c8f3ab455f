"""The word that the table shows for a model, which its sort, its filter and its counts go by too."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from trainium_support.domain.dataset import Catalog, Stack
from trainium_support.domain.dataset.results import EXCLUDED, FAIL, PASS, UNTESTED, Run, doubt_about
from trainium_support.domain.words import shorten


class Status(NamedTuple):
    """Always a symbol and a word, never colour alone."""

    symbol: str
    word: str
    tone: str
    is_estimate: bool = False
    name: str = ""
    """As a parameter and in JSON. What was recorded is in capitals, so no word of the dataset reads as an estimate."""


_RECORDED = {
    PASS: Status("✓", "Pass", "pass", name=PASS),
    FAIL: Status("✕", "Fail", "fail", name=FAIL),
    EXCLUDED: Status("⊘", "Excluded", "none", name=EXCLUDED),
    UNTESTED: Status("○", "Not tested", "none", name=UNTESTED),
}
IN_DOUBT = Status("!", "Pass in doubt", "odd", name="PASS_IN_DOUBT")
ESTIMATED = {
    "likely": Status("≈", "Likely", "likely", True, "likely"),
    "mixed": Status("≈", "Mixed", "mixed", True, "mixed"),
    "unlikely": Status("≈", "Unlikely", "unlikely", True, "unlikely"),
    "out_of_scope": Status("≈", "Out of scope", "out_of_scope", True, "out_of_scope"),
    "unknown": Status("?", "Unknown", "unknown", True, "unknown"),
}


def status_of_result(result: str) -> Status:
    """A word never seen before is shown as it was recorded. In a parameter, a comma would split it."""
    return _RECORDED.get(result) or Status("!", shorten(result, 40), "odd", name=result.replace(",", ";"))


def status_of(run: Run | None) -> Status:
    """What was recorded, with no estimate."""
    status = IN_DOUBT if run and doubt_about(run) else status_of_result(run.result if run else UNTESTED)
    return status._replace(word=f"{status.word} (own run)") if run and run.own else status


def dataset_says(run: Run | None) -> str | None:
    """For where an own run hides another result."""
    hidden = run and run.displaced
    return f"published: {status_of(hidden).word}" if run and hidden and hidden.result != run.result else None


def counts_on(catalog: Catalog, stack: Stack) -> Counter[str]:
    """By result, with the passes in doubt apart."""
    doubts = len(catalog.in_doubt(stack))
    return catalog.counts[stack] + Counter({PASS: -doubts, IN_DOUBT.name: doubts})


def statuses(catalog: Catalog) -> dict[str, Status]:
    """All that a row can have, by name and in the order of a sort: runs, then estimates, then the rest."""
    return _statuses(catalog.results)


@lru_cache(maxsize=4)
def _statuses(results: tuple[str, ...]) -> dict[str, Status]:
    passed, *failed, excluded, untested = map(status_of_result, results)
    return {each.name: each for each in (passed, IN_DOUBT, *failed, *ESTIMATED.values(), excluded, untested)}


def status_named(name: str) -> Status:
    return IN_DOUBT if name == IN_DOUBT.name else ESTIMATED.get(name) or status_of_result(name)
