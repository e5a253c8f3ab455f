"""The answers of the POST routes. The tools and commands give the same, so this must not import FastAPI."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from trainium_support.domain.estimates import Verdict
from trainium_support.domain.readers import Failure, Match
from trainium_support.service.answers import reports
from trainium_support.service.loading.store import Source, State
from trainium_support.service.schemas.models import CheckInfo, FailureInfo, ServingInfo, Sourced, StackId
from trainium_support.service.schemas.plans import MemoryPlan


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

    @classmethod
    def of(cls, state: State | None, found: reports.Explanation) -> Self:
        return cls(
            source=state.source if state and found.stack else None,
            stack=found.stack.id if found.stack else None,
            failure=ExplainedFailure.about(found.failure),
            models=[model.id for model in found.models],
            elsewhere={stack.id: [model.id for model in models] for stack, models in found.elsewhere.items()},
        )


class PackageDifference(BaseModel):
    package: str
    yours: str
    tested: str


class StackMatch(Sourced):
    stack: str = Field(description="The id of the nearest tested set of versions.")
    exact: bool = Field(description="You have that compiler and library version, and no other chip or backend.")
    differences: list[PackageDifference] = Field(description="The listed packages of which another version was tested.")
    note: str

    @classmethod
    def of(cls, state: State, match: Match) -> Self:
        return cls(source=state.source, **reports.match_summary(match))


# The rest describe `reports.check_summary` for OpenAPI. A test keeps them in step with it.
class CheckedModel(BaseModel):
    model_config = ConfigDict(extra="allow")

    model_id: str
    result: str = Field(description="The dataset's own word, UNTESTED or NOT_FOUND. Only PASS is a pass.")
    cores: int | None
    estimate_verdict: Verdict | None
    estimate_cores: int | None
    instance: str | None
    note: str | None
    checks: list[CheckInfo] = Field(description="The five checks of its estimate. Empty if it has none.")
    serving: ServingInfo | None = None
    plan: MemoryPlan | None = Field(
        default=None, description="Only with `context` or `batch`. `instance` is then the plan's."
    )
    plan_error: str | None = Field(default=None, description="Why `plan` is null.")


class LargestInstance(BaseModel):
    instance: str
    cores: int
    model_id: str
    estimated: bool
    unsized: list[str] = Field(description="Models that this does not cover, and which may need more.")


class StackScore(BaseModel):
    stack: StackId
    passed: int
    failed: int


class ListEntry(BaseModel):
    line: int
    text: str


class LeftOut(ListEntry):
    reason: str
    sheet: str
    unclear: bool = Field(description="It may have been meant as a model, so it is in `unreadable` too.")


class CheckReport(Sourced):
    model_config = ConfigDict(extra="allow")

    revision: str | None
    stack: StackId
    all_pass: bool = Field(description="Every model passed the test, and nothing in the list was unreadable.")
    models: list[CheckedModel]
    largest_instance: LargestInstance | None
    stacks: list[StackScore] = Field(description="The list's test results with each set of versions, the best first.")
    in_doubt: dict[str, list[str]] = Field(
        description="By `stack`, the models that passed but whose output check did not agree."
    )
    unreadable: list[ListEntry] = Field(description="What may have been meant as a model, and was not checked.")
    left_out: list[LeftOut] = Field(
        description="What was not checked, and why: every unclear entry, and up to 100 others."
    )
    notes: list[str]
    problems: list[str]
    newer_stack: str | None = Field(
        description="The newest versions for the same library and chip, unless they are these."
    )
    left_out_count: int = Field(default=0, description="How many entries were left out in all.")
    all_fit: bool | None = Field(default=None, description="Only with `context` or `batch`: every plan has `cores`.")
