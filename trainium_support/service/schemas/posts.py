"""The answers of the POST routes. The tools and commands give the same, so this must not import FastAPI."""

from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, Field

from trainium_support.domain.dataset.speed import Speed, speed_of
from trainium_support.domain.dataset.stacks import StackId
from trainium_support.domain.errors import Refusal
from trainium_support.domain.estimates.findings import Check
from trainium_support.domain.readers import Failure, Match
from trainium_support.domain.readers.model_list.report import Entry, Unread
from trainium_support.domain.recipes.serving import Serving
from trainium_support.service.answers import Checklist, reports
from trainium_support.service.answers.list_report import Checked, Need, StackScore
from trainium_support.service.loading.store import Source, State
from trainium_support.service.schemas.models import FailureInfo, ModelRow, Sourced
from trainium_support.service.schemas.plans import MemoryPlan

_MOST_SKIPPED = 100


class ExplainedFailure(FailureInfo):
    label: str
    explanation: str = Field(description="What happened, and what to do next.")

    @classmethod
    def about(cls, failure: Failure) -> Self:
        fields = dict(FailureInfo.of(failure) or {})
        return cls(**fields | {"label": failure.kind.label, "explanation": failure.kind.explanation})


class Explanation(BaseModel):
    source: Source | None = Field(description="With `sample`, `models` is invented. Null if no results are loaded.")
    stack: str | None = Field(description="The versions that `models` is for. Null if no results are loaded.")
    failure: ExplainedFailure
    models: list[str] = Field(description="The models that failed the same way with these versions.")
    elsewhere: dict[str, list[str]] = Field(
        {}, description="The models that failed the same way with other versions, by `stack`."
    )
    own_runs: dict[str, list[str]] = Field(
        {},
        exclude_if=lambda own: not own,
        description="The models that failed the same way in your own runs, by `stack`. The other lists are published.",
    )

    @classmethod
    def of(cls, state: State | None, found: reports.Explanation) -> Self:
        return cls(
            source=state.source if state and found.stack else None,
            stack=found.stack.id if found.stack else None,
            failure=ExplainedFailure.about(found.failure),
            models=[model.id for model in found.models],
            elsewhere={stack.id: [model.id for model in models] for stack, models in found.elsewhere.items()},
            own_runs={stack.id: [model.id for model in models] for stack, models in found.own.items()},
        )


class StackMatch(Match, Sourced):
    pass


class CheckedModel(ModelRow):
    rank: None = Field(default=None, exclude=True)
    result: str = Field(description="The dataset's own word, UNTESTED or NOT_FOUND. Only PASS is a pass.")
    estimate_cores: int | None
    note: str | None
    context: int = Field(description="From its row, else from the parameter, else that of one short prompt.")
    batch: int = Field(description="For each replica. It is found as `context` is.")
    replicas: int = Field(description="Its `cores`, `instance` and `plan` are for one of them.")
    checks: list[Check] = Field(description="The five checks of its estimate. Empty if it has none.")
    serving: Serving | None
    speed: Speed | None
    plan: MemoryPlan | None = Field(default=None, description="Only with `context` or `batch`, in any row too.")
    plan_error: str | None = Field(default=None, description="Why `plan` is null.")

    @classmethod
    def of(cls, report: Checklist, checked: Checked) -> Self:
        outcome, values = checked.outcome, checked.as_dict()
        values["checks"] = outcome.row.estimate.checks if outcome and outcome.row.estimate else []
        if report.with_plans:
            values |= {"plan": None, "plan_error": None if outcome else values["note"]}
            try:
                values["plan"] = outcome and MemoryPlan.of(report.state, outcome)
            except Refusal as refusal:  # it must not spoil the rest of the list
                values["plan_error"] = str(refusal)
        return cls(
            **values, serving=outcome.serving if outcome else None, speed=speed_of(outcome.row.run if outcome else None)
        )


@dataclass(frozen=True)
class LeftOut(Unread):
    unclear: bool = False
    """It may have been meant as a model, so it is in `unreadable` too."""

    @classmethod
    def of(cls, entry: Unread, *, unclear: bool) -> Self:
        return cls(entry.line, entry.text, entry.reason or "no model id can be read from it", entry.sheet, unclear)


class CheckReport(Sourced):
    revision: str | None
    stack: StackId
    all_pass: bool = Field(
        description="Every model passed the test, none in doubt, and nothing in the list was unreadable."
    )
    models: list[CheckedModel]
    largest_instance: Need | None
    stacks: list[StackScore] = Field(description="The list's test results with each set of versions, the best first.")
    in_doubt: dict[str, list[str]] = Field(
        description="By `stack`, the models that passed but whose output check did not agree."
    )
    unreadable: list[Entry] = Field(description="What may have been meant as a model, and was not checked.")
    left_out: list[LeftOut] = Field(
        description="What was not checked, and why: every unclear entry, and up to 100 others."
    )
    left_out_count: int = Field(description="How many entries were left out in all.")
    notes: list[str]
    problems: list[str]
    all_fit: bool | None = Field(default=None, description="Only with `context` or `batch`: every plan has `cores`.")
    newer_stack: StackId | None = Field(
        description="The newest versions for the same library and chip, unless they are these."
    )

    @classmethod
    def of(cls, report: Checklist) -> Self:
        state, wanted, scores = report.state, report.wanted, report.scores
        models = [CheckedModel.of(report, checked) for checked in report.models]
        left_out = [LeftOut.of(entry, unclear=True) for entry in wanted.unread]
        left_out += [LeftOut.of(entry, unclear=False) for entry in wanted.skipped[:_MOST_SKIPPED]]
        found = cls(
            source=state.source,
            revision=state.loaded.revision if state.loaded else None,
            stack=report.stack,
            all_pass=report.all_pass,
            models=models,
            largest_instance=report.need,
            stacks=scores,
            in_doubt={score.stack.id: names for score in scores if (names := report.in_doubt(score.stack))},
            unreadable=list(wanted.unread),
            left_out=left_out,
            left_out_count=len(wanted.unread) + len(wanted.skipped),
            notes=wanted.notes,
            problems=state.problems,
            newer_stack=reports.newer_stack(state.require().catalog, report.stack),
        )
        if report.with_plans:
            found.all_fit = not wanted.unread and all(model.plan and model.plan.cores for model in models)
        return found

    def as_json(self) -> dict[str, Any]:
        """Without the keys that were not asked for."""
        return self.model_dump(mode="json", exclude_unset=True)
