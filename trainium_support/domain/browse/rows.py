"""A model as one stack sees it: its one status, and the short reason beside it."""

from dataclasses import dataclass
from functools import cached_property

from trainium_support.domain.browse.status import ESTIMATED, Status, status_of
from trainium_support.domain.dataset import Model, ModelFacts, Run, Stack, doubt_about
from trainium_support.domain.dataset.results import why_in_doubt
from trainium_support.domain.estimates import Estimate, Estimator, hardware
from trainium_support.domain.estimates.scope import limit_in_exclusion
from trainium_support.domain.readers import Failure, failure_of
from trainium_support.domain.words import plural

_ONCE_MERGED = {
    "likely": "it is likely to run",
    "mixed": "it may or may not run",
    "unlikely": "it is unlikely to run",
    "out_of_scope": "it is still outside the tests' scope",
    "unknown": "there is still no estimate for it",
}


@dataclass(frozen=True)
class Row:
    estimator: Estimator
    model: Model
    stack: Stack
    rank: int | None = None

    @property
    def recorded(self) -> Run | None:
        """The dataset's row, which may be an exclusion."""
        return self.model.rows.get(self.stack)

    @property
    def run(self) -> Run | None:
        return self.model.run_on(self.stack)

    @property
    def facts(self) -> ModelFacts | None:
        return self.estimator.known.facts(self.model)

    @cached_property
    def estimate(self) -> Estimate | None:
        return None if self.run else self.estimator.judge(self.model, self.stack)

    @cached_property
    def merged(self) -> "Row | None":
        """For an adapter whose base is known: the model that merging the two gives."""
        model = self.estimator.merged(self.model)
        return Row(self.estimator, model, self.stack) if model else None

    @property
    def base(self) -> str | None:
        """What a script merges an adapter into: a Hub id, or a folder's absolute path."""
        return self.merged.facts.base if self.merged and self.merged.facts else None

    @property
    def outlook(self) -> Estimate | None:
        """The estimate for what would really be run, which for an adapter is the merged model."""
        return self.estimate and ((self.merged and self.merged.estimate) or self.estimate)

    @cached_property
    def failure(self) -> Failure | None:
        return failure_of(self.run) if self.run else None

    @cached_property
    def doubt(self) -> str | None:
        return doubt_about(self.run) if self.run else None

    @property
    def cores_needed(self) -> int | None:
        """Recorded for a pass, else those whose memory its weights take. A failed run shows no need."""
        if self.estimate:
            return self.estimate.size.needed
        return self.run.cores if self.run and self.run.passed else None

    @property
    def instance(self) -> hardware.Instance | None:
        """The smallest that it fits. Room for the weights is not enough: that takes a core count that works."""
        cores = self.outlook.size.cores if self.outlook else self.cores_needed
        return hardware.smallest_instance(self.stack.target, cores)

    @property
    def status(self) -> Status:
        """An exclusion gives way only to an estimate that has evidence."""
        if self.estimate is None or (self.recorded and self.estimate.verdict in ("out_of_scope", "unknown")):
            return status_of(self.recorded)
        return ESTIMATED[self.estimate.verdict]

    @property
    def reason(self) -> str | None:
        """None for a clean pass, whose figures speak for it."""
        if failure := self.failure:
            return failure.cause if failure.kind.name == "other" else f"{failure.kind.label}: {failure.cause}"
        if self.estimate is None:
            doubt = why_in_doubt(self.run) if self.run else None
            return doubt and f"{doubt[0].upper()}{doubt[1:]}."
        if self.merged and (merged := self.merged.estimate):
            on = f" on {plural(merged.size.cores, 'core')}" if merged.size.cores and merged.verdict == "likely" else ""
            return f"It is an adapter. Once merged, {_ONCE_MERGED[merged.verdict]}{on}."
        if self.recorded:
            why = self.recorded.why_excluded
            named = limit_in_exclusion(why)
            is_named = named and any(check.limit == named.name for check in self.estimate.checks)
            # The dataset gives one reason, which may not be the one that matters.
            says_more = (self.estimate.verdict != "unknown" and not is_named) or self.estimate.other_library_pass
            left_out = f"It was left out of the tests: {why.rstrip('.')}."
            return f"{self.estimate.basis} {left_out}" if says_more else left_out
        cores = self.estimate.size.cores
        needs = "It should fit on" if self.estimate.verdict == "likely" else "If it runs, it needs"
        return f"{self.estimate.basis} {needs} {plural(cores, 'core')}." if cores else self.estimate.basis
