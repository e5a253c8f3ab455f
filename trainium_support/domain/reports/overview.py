"""A stack's runs, grouped by architecture and by cause of failure."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from trainium_support.domain.dataset import Catalog, Model, Run, Stack
from trainium_support.domain.dataset.results import EXCLUDED, PASS, UNTESTED
from trainium_support.domain.readers.failures import Failure, Kind, failure_of

UNKNOWN_ARCHITECTURE = "unknown"


class Tally(NamedTuple):
    passed: int
    ran: int


class Failed(NamedTuple):
    model: Model
    failure: Failure
    own: bool
    """Whether it was in the team's own run."""


class Cause(NamedTuple):
    kind: Kind
    models: list[Model]
    downloads: int


def tally(counts: Counter[str]) -> Tally:
    return Tally(counts[PASS], counts.total() - counts[EXCLUDED] - counts[UNTESTED])


def architecture_of(model: Model) -> str:
    return (model.facts and model.facts.model_type) or UNKNOWN_ARCHITECTURE


def by_architecture(runs: Iterable[tuple[Model, Run]]) -> list[tuple[str, Tally]]:
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for model, run in runs:
        groups[architecture_of(model)][run.result] += 1
    return sorted(((name, tally(counts)) for name, counts in groups.items()), key=lambda item: -item[1].ran)


def failures_on(catalog: Catalog, stack: Stack) -> list[Failed]:
    """The published ones, whatever the team's runs say, and then the team's."""

    def classify_all() -> list[Failed]:
        models = dict.fromkeys([*(model for model, _ in catalog.runs_on(stack)), *catalog.with_own_runs(stack)])
        runs = ((model, run) for model in models for run in model.failed_runs(stack))
        found = [Failed(model, failure, run.own) for model, run in runs if (failure := failure_of(run))]
        return sorted(found, key=lambda failed: failed.own)

    return catalog.remember(("failures", stack), classify_all)


def causes(failures: Iterable[Failed]) -> list[Cause]:
    """Ordered by the downloads that they block."""
    groups: dict[Kind, dict[Model, int]] = defaultdict(dict)
    for model, failure, _ in failures:
        groups[failure.kind][model] = model.downloads or 0
    found = [Cause(kind, list(models), sum(models.values())) for kind, models in groups.items()]
    return sorted(found, key=lambda cause: (-cause.downloads, -len(cause.models)))
