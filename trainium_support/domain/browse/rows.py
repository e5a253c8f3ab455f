"""What is known of one model, with one set of versions and one workload. Each part is worked out when first read."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from trainium_support.domain.browse.status import ESTIMATED, Status, status_of
from trainium_support.domain.dataset import Model, ModelFacts, Run, Stack, doubt_about, kinds
from trainium_support.domain.dataset.facts import GENERATING_TASKS
from trainium_support.domain.dataset.kinds import Kind
from trainium_support.domain.dataset.results import UNTESTED, why_in_doubt
from trainium_support.domain.estimates import Estimate, Estimator, hardware, releases
from trainium_support.domain.estimates.findings import Finding
from trainium_support.domain.estimates.plan import Plan, plan_for
from trainium_support.domain.estimates.planner import COUNTS, Fits, Planner
from trainium_support.domain.estimates.recognise import kind_of
from trainium_support.domain.estimates.scope import limit_in_exclusion
from trainium_support.domain.readers import Failure, failure_of
from trainium_support.domain.words import plural
from trainium_support.domain.workload import SHORT_PROMPT, Workload

_ONCE_MERGED = {
    "likely": "it is likely to run",
    "mixed": "it may or may not run",
    "unlikely": "it is unlikely to run",
    "out_of_scope": "it is still outside the tests' scope",
    "unknown": "there is still no estimate for it",
}


class Folder(NamedTuple):
    """Where a model lies on the user's own disk, and what reading it found."""

    path: str
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    """Checks that the Hub's kind of facts cannot make. Each takes the place of the estimate's own."""
    weightless: bool = False
    """It has a config.json but no weights yet, which is enough for a plan and a dry run."""
    on_base: "tuple[Model, Folder] | None" = None
    """For an adapter whose base is a folder too: the merged model, and that folder."""

    @property
    def is_damaged(self) -> bool:
        return any(finding.state == "no" for finding in self.findings)


@dataclass(frozen=True)
class Row:
    estimator: Estimator
    model: Model
    stack: Stack
    rank: int | None = None
    workload: Workload = SHORT_PROMPT
    folder: Folder | None = None
    private: bool = False
    """Only the user's own token shows it."""
    chip: str | None = None
    """One that has no results, to plan for in place of the stack's."""

    @cached_property
    def recorded(self) -> Run | None:
        """The own run that speaks for this workload, else the dataset's row, which may be an exclusion."""
        return self.model.row_for(self.stack, self.workload)

    @property
    def run(self) -> Run | None:
        return self.recorded if self.recorded and self.recorded.ran else None

    @property
    def result(self) -> str:
        return self.recorded.result if self.recorded else UNTESTED

    @property
    def larger_failure(self) -> Run | None:
        """The team's latest failure at a workload that this question stays below, unless it failed here too."""
        if self.run and self.run.own and self.run.failed:
            return None
        return next((run for run in self.model.own.get(self.stack, ()) if run.failed), None)

    @property
    def smaller_pass(self) -> Run | None:
        """Where it failed only at this size: the pass that answers for one short prompt."""
        short = self.model.run_on(self.stack)
        return short if short and short.passed and self.run and self.run.failed else None

    @property
    def facts(self) -> ModelFacts | None:
        return self.estimator.known.facts(self.model)

    @cached_property
    def estimate(self) -> Estimate | None:
        if self.run:
            return None
        estimate = self.estimator.judge(self.model, self.stack)
        for finding in self.folder.findings if self.folder else ():
            estimate = estimate.overruled_by(finding)
        return estimate

    @property
    def was_tested(self) -> bool:
        """With these versions, or it passed with its own library. Then the answer is no estimate."""
        return self.estimate is None or self.estimate.other_library_pass is not None

    @cached_property
    def merged(self) -> "Row | None":
        """For an adapter whose base is known: the model that merging the two gives."""
        if self.folder and self.folder.is_damaged:
            return None
        model, folder = (self.folder and self.folder.on_base) or (self.estimator.merged(self.model), None)
        return replace(self, model=model, folder=folder) if model else None

    @property
    def base(self) -> str | None:
        """What a script merges an adapter into: a Hub id, or a folder's absolute path."""
        if self.merged and self.merged.folder:
            return self.merged.folder.path
        return self.merged.facts.base if self.merged and self.merged.facts else None

    @property
    def outlook(self) -> Estimate | None:
        """The estimate for what would really be run, which for an adapter is the merged model."""
        return self.estimate and ((self.merged and self.merged.estimate) or self.estimate)

    @cached_property
    def failure(self) -> Failure | None:
        return failure_of(self.run) if self.run else None

    @property
    def failures(self) -> list[Failure]:
        """The published one and the team's, whichever answers. The counts of failures lead to these."""
        return [failure for run in self.model.failed_runs(self.stack) if (failure := failure_of(run))]

    @cached_property
    def doubt(self) -> str | None:
        return doubt_about(self.run) if self.run else None

    @cached_property
    def planner(self) -> Planner:
        row = self.merged if self.merged and self.merged.folder else self  # it follows a base on the Hub by itself
        return self.estimator.planner(row.model, self.stack._replace(target=self.target))

    @cached_property
    def plan(self) -> Plan:
        return plan_for(self.planner, self.workload)

    @property
    def target(self) -> str:
        return self.chip or self.stack.target

    @property
    def sized_by(self) -> Literal["run", "estimate", "plan"]:
        """A run speaks for its own workload and any smaller, and so does an estimate that rests on the tests."""
        if self.chip:
            return "plan"
        if self.run:
            return "run" if self.run.workload.covers(self.model.to_cover(self.workload)) else "plan"
        if self.uses_one_core and self.workload != SHORT_PROMPT:  # its limit may be below a short prompt's
            return "plan"
        return "estimate" if SHORT_PROMPT.covers(self.workload) else "plan"

    @property
    def needs_plan(self) -> bool:
        """A failed run does not show what its workload needs, so the next try goes by the plan too."""
        return self.sized_by == "plan" or bool(self.failure and not SHORT_PROMPT.covers(self.workload))

    @cached_property
    def cores(self) -> int | None:
        """A count that holds the workload. A failed run shows only what it was given."""
        if self.sized_by == "plan" or (self.uses_one_core and not self.run):
            return self.planner.fewest(self.workload)
        if self.outlook:
            return self.outlook.cores
        return self.run.cores if self.run and self.run.passed else None

    def fits_within(self, cores: int = COUNTS[-1]) -> set[Fits]:
        """What its plan says of the counts up to `cores`, without the rest of the plan."""
        if self.planner.is_too_long(self.workload):
            return {"no"}
        return {self.planner.fit(count, self.workload).fits for count in COUNTS if count <= cores}

    @property
    def lacks_room(self) -> bool:
        """The workload is beyond what was run, and no core count is known to hold it."""
        return self.sized_by == "plan" and self.cores is None

    @property
    def support(self) -> releases.Support | None:
        """What this version of Transformers has for the architecture that would be run."""
        facts = (self.merged or self).facts
        return releases.support(self.stack.library_version, facts.model_type or "") if facts else None

    @cached_property
    def kind(self) -> Kind | None:
        """Of what would be run. Where the Hub does not say, its relatives may show that it generates text."""
        row = self.merged or self
        kind = kind_of(row.facts, self.stack.library_version)
        if kind or row.facts is None or row.facts.task or row.facts.model_class:
            return kind
        relatives = (row.estimate or self.estimator.judge(row.model, self.stack)).evidence
        return kinds.TEXT if any(relative.model.task in GENERATING_TASKS for relative in relatives) else None

    @property
    def uses_one_core(self) -> bool:
        """The script for its kind does. No estimate sizes such a model, so its plan does."""
        return self.kind is not None and self.kind.runs != "generates"

    @property
    def instance(self) -> hardware.Instance | None:
        return hardware.smallest_instance(self.target, self.cores)

    @property
    def need(self) -> str:
        """In a few words for a table: its cores and instance, or why it has none."""
        if self.cores and self.estimate and self.facts and self.facts.original and not self.merged:
            return f"{plural(self.cores, 'core')} for its original"  # a quantized copy has no plan of its own
        if self.cores:
            return ", ".join(filter(None, [plural(self.cores, "core"), self.instance and self.instance.name]))
        if self.planner.is_too_long(self.workload):
            return "Context too long"
        fits = self.fits_within()
        return "Too big" if fits == {"no"} else "A tight fit" if fits == {"no", "tight"} else "Fit not known"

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
            cores = merged.cores if merged.verdict == "likely" and self.sized_by == "estimate" else None
            on = f" on {plural(cores, 'core')}" if cores else ""
            return f"It is an adapter. Once merged, {_ONCE_MERGED[merged.verdict]}{on}."
        if self.recorded:
            why = self.recorded.why_excluded
            named = limit_in_exclusion(why)
            is_named = named and any(check.limit == named.name for check in self.estimate.checks)
            # The dataset gives one reason, which may not be the one that matters.
            says_more = (self.estimate.verdict != "unknown" and not is_named) or self.estimate.other_library_pass
            left_out = f"It was left out of the tests: {why.rstrip('.')}."
            return f"{self.estimate.basis} {left_out}" if says_more else left_out
        cores = self.estimate.cores if self.sized_by == "estimate" else None  # it is for one short prompt
        needs = "It should fit on" if self.estimate.verdict == "likely" else "If it runs, it needs"
        return f"{self.estimate.basis} {needs} {plural(cores, 'core')}." if cores else self.estimate.basis
