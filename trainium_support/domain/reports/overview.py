"""A stack's runs, grouped by architecture and by cause of failure."""

from collections import Counter, defaultdict
from typing import NamedTuple

from trainium_support.domain.dataset import Catalog, Model, Stack
from trainium_support.domain.dataset.results import EXCLUDED, PASS, UNTESTED
from trainium_support.domain.readers.failures import Failure, Kind, failure_of

UNKNOWN_ARCHITECTURE = "unknown"


class Tally(NamedTuple):
    passed: int
    ran: int


class Cause(NamedTuple):
    kind: Kind
    models: list[Model]
    downloads: int


def tally(counts: Counter[str]) -> Tally:
    return Tally(counts[PASS], counts.total() - counts[EXCLUDED] - counts[UNTESTED])


def architecture_of(model: Model) -> str:
    return (model.facts and model.facts.model_type) or UNKNOWN_ARCHITECTURE


def by_architecture(catalog: Catalog, stack: Stack) -> list[tuple[str, Tally]]:
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for model, run in catalog.runs_on(stack):
        groups[architecture_of(model)][run.result] += 1
    return sorted(((name, tally(counts)) for name, counts in groups.items()), key=lambda item: -item[1].ran)


def failures_on(catalog: Catalog, stack: Stack) -> list[tuple[Model, Failure]]:
    def classify_all() -> list[tuple[Model, Failure]]:
        return [(model, failure) for model, run in catalog.runs_on(stack) if (failure := failure_of(run))]

    return catalog.remember(("failures", stack), classify_all)


def causes(failures: list[tuple[Model, Failure]]) -> list[Cause]:
    """Ordered by the downloads that they block."""
    groups: dict[Kind, list[Model]] = defaultdict(list)
    for model, failure in failures:
        groups[failure.kind].append(model)
    found = [Cause(kind, models, sum(model.downloads or 0 for model in models)) for kind, models in groups.items()]
    return sorted(found, key=lambda cause: (-cause.downloads, -len(cause.models)))
