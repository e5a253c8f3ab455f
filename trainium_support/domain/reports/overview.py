"""A stack's runs, grouped by cause of failure."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from trainium_support.domain.dataset import Catalog, Model, Stack
from trainium_support.domain.readers.failures import Failure, Kind, failure_of

UNKNOWN_ARCHITECTURE = "unknown"


class Failed(NamedTuple):
    model: Model
    failure: Failure
    own: bool
    """Whether it was in the team's own run."""


class Cause(NamedTuple):
    kind: Kind
    own: bool
    models: int
    downloads: int


def architecture_of(model: Model) -> str:
    return (model.facts and model.facts.model_type) or UNKNOWN_ARCHITECTURE


def failures_on(catalog: Catalog, stack: Stack) -> list[Failed]:
    """The published ones, whatever the team's runs say, and then the team's."""

    def classify_all() -> list[Failed]:
        models = dict.fromkeys([*(model for model, _ in catalog.runs_on(stack)), *catalog.with_own_runs(stack)])
        runs = ((model, run) for model in models for run in model.failed_runs(stack))
        found = [Failed(model, failure, run.own) for model, run in runs if (failure := failure_of(run))]
        return sorted(found, key=lambda failed: failed.own)

    return catalog.remember(("failures", stack), classify_all)


def causes(failures: Iterable[Failed]) -> list[Cause]:
    """The team's first and apart, so that the published figures stay as they are. Then by the downloads blocked."""
    groups: dict[tuple[Kind, bool], dict[Model, int]] = defaultdict(dict)
    for model, failure, own in failures:
        groups[failure.kind, own][model] = model.downloads or 0
    found = [Cause(*group, len(models), sum(models.values())) for group, models in groups.items()]
    return sorted(found, key=lambda cause: (cause.own, cause.downloads, cause.models), reverse=True)
