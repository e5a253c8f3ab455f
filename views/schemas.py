"""The API's requests and answers. The MCP tools return the same answers."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from domain import ids, limits
from domain.changes import Change, Comparison
from domain.estimate import Verdict
from domain.failures import Failure
from domain.recipe import Recipe
from domain.results import checks_of
from filters import PAGE_SIZE, Listing
from service.lookup import Answer
from service.store import Source, State


class StackParams(BaseModel):
    compiler: str = Field("", description="A neuronx-cc version. `2.28` means the newest that starts with those parts.")
    library: str = Field("", description="Such as `transformers`.")
    library_version: str = Field("", description="May be shortened like `compiler`.")
    target: str = Field("", description="Such as `trn2`.")


class ViewParams(StackParams):
    view: str = Field("selected", description="`selected`, `trending`, `downloads` or `all`.")
    task: str = Field("", description="Rankings default to `text-generation`, the other views to `all`.")
    q: str = Field("", description="Part of a name, an id or a URL.")
    result: str = Field("", description="A result word, such as `PASS` or `UNTESTED`.")
    estimate: str = Field("", description="A verdict.")
    architecture: str = Field("", description="A `model_type`.")
    failure: str = Field("", description="A kind of failure.")
    sort: str = Field("", description="A row field, with `-` before it for descending.")


class PageParams(ViewParams):
    offset: int = Field(0, ge=0)
    limit: int = Field(PAGE_SIZE, ge=0, le=limits.PAGE_ROWS)


class ModelParams(StackParams):
    model: str = Field(description="A model id or URL.")


class RankedModelParams(ModelParams):
    view: str = Field("selected", description="With a ranking, `rank` is the model's place in it.")
    task: str = ""


class ScriptParams(ModelParams):
    adapted: bool = Field(False, description="A relative's script, adapted and untested.")


class CompareParams(StackParams):
    source: str = Field("", alias="from", description="A stack id. By default the one before `to`.")
    to: str = Field("", description="A stack id. By default the chosen stack.")


class Error(BaseModel):
    detail: str


class Sourced(BaseModel):
    source: Source = Field(description="With `sample`, every result is invented.")


class Status(Sourced):
    revision: str | None
    updated_at: datetime | None = Field(description="When the source last confirmed the results.")
    rankings_updated_at: datetime | None
    refreshing: bool
    rows: int
    rows_read: int
    rows_superseded: int
    rows_rejected: int
    problems: list[str]

    @classmethod
    def of(cls, state: State) -> Self:
        kept = state.estimator.catalog.row_count if state.estimator else 0
        read, usable = (len(state.loaded.results.table), len(state.loaded.results.runs)) if state.loaded else (0, 0)
        return cls(
            source=state.source,
            revision=state.loaded.revision if state.loaded else None,
            updated_at=datetime.fromtimestamp(state.loaded.checked_at, UTC) if state.loaded else None,
            rankings_updated_at=datetime.fromtimestamp(at, UTC) if (at := state.rankings_at) else None,
            refreshing=state.refreshing,
            rows=kept,
            rows_read=read,
            rows_superseded=usable - kept,
            rows_rejected=read - usable,
            problems=state.problems,
        )


class StackInfo(BaseModel):
    id: str
    compiler: str
    library: str
    library_version: str
    target: str
    sdk: str | None
    default: bool
    counts: dict[str, int]


class StackList(Sourced):
    stacks: list[StackInfo]

    @classmethod
    def of(cls, state: State) -> Self:
        catalog = state.require().catalog
        stacks = [
            StackInfo(id=s.id, sdk=s.sdk, default=s == catalog.stacks.default, counts=catalog.counts[s], **s._asdict())
            for s in catalog.stacks.all
        ]
        return cls(source=state.source, stacks=stacks)


class ModelRow(BaseModel):
    model_id: str
    result: str = Field(description="The dataset's own word, or UNTESTED. Only PASS is a pass.")
    cores: int | None
    wall_s: int | None
    hbm_peak_gb: float | None
    exclusion: str | None
    rank: int | None
    downloads: int | None
    task: str | None
    estimate_verdict: Verdict | None = Field(description="An estimate, for a model that was not run.")


class ModelPage(Sourced):
    total: int
    stack: str
    note: str | None = Field(description="Such as which words of the search were corrected or left out.")
    rows: list[ModelRow]

    @classmethod
    def of(cls, state: State, listing: Listing) -> Self:
        rows = [ModelRow(**row.as_dict()) for row in listing.page]
        not_loaded = state.not_loaded_for(ids.pasted(listing.query.q))
        note = f"{not_loaded} These rows are invented." if not_loaded else listing.note
        return cls(source=state.source, total=len(listing.matched), stack=listing.stack.id, note=note, rows=rows)


class Steps(BaseModel):
    instance: str | None = None
    container: str | None = None
    install: str | None = None
    sync: str | None = None
    run: str | None = None
    notes: list[str] = []

    @classmethod
    def of(cls, recipe: Recipe | None) -> Self:
        if recipe is None:
            return cls()
        return cls(
            instance=recipe.instance.name if recipe.instance else None,
            container=recipe.container,
            install=recipe.install,
            sync=recipe.sync,
            run=recipe.run,
            notes=recipe.notes,
        )


class FailureInfo(BaseModel):
    kind: str
    code: str | None
    line: str
    url: str | None

    @classmethod
    def of(cls, failure: Failure | None) -> Self | None:
        return cls(kind=failure.kind.name, code=failure.code, line=failure.line, url=failure.url) if failure else None


class EstimateInfo(BaseModel):
    verdict: Verdict
    reason: str
    cores: int | None
    evidence: list[str]
    instance: str | None
    pending: bool = Field(description="Facts that may refine this are being fetched; ask again in a second.")
    adapted_recipe: Steps | None = Field(description="Untested. Its script is `run.py?adapted=true`.")

    @classmethod
    def of(cls, answer: Answer) -> Self | None:
        estimate = answer.row.estimate
        if estimate is None:
            return None
        return cls(
            verdict=estimate.verdict,
            reason=answer.explanation or estimate.reason,
            pending=answer.pending,
            cores=answer.cores,
            evidence=[relative.model.id for relative in estimate.evidence],
            instance=answer.instance.name if answer.instance else None,
            adapted_recipe=Steps.of(answer.adapted) if answer.adapted else None,
        )


class HistoryEntry(BaseModel):
    stack: str
    result: str


class ModelDetail(ModelRow, Sourced):
    stack: str
    error: str | None
    versions: dict[str, str]
    recipe: Steps = Field(description="For the recorded run; every step is null without one.")
    history: list[HistoryEntry]
    failure: FailureInfo | None
    estimate: EstimateInfo | None
    checks: list[str] = Field(description="What the run's output was checked against.")
    gated: bool | None
    tested_at: datetime | None
    extra: dict[str, str] = Field(description="The row's values in columns that this app does not know.")

    @classmethod
    def of(cls, answer: Answer, rank: int | None = None) -> Self:
        row, recorded = answer.row, answer.row.recorded
        stacks = (stack for stack in row.estimator.catalog.stacks.all if stack in row.model.rows)
        return cls(
            **replace(row, rank=rank).as_dict(),
            source=answer.state.source,
            stack=row.stack.id,
            error=recorded.text("error") if recorded else None,
            versions=recorded.versions if recorded else {},
            recipe=Steps.of(answer.recipe),
            history=[HistoryEntry(stack=stack.id, result=row.model.result_on(stack)) for stack in stacks],
            failure=FailureInfo.of(answer.failure),
            estimate=EstimateInfo.of(answer),
            checks=[check.sentence for check in checks_of(row.run)] if row.run else [],
            gated=row.facts.gated if row.facts else None,
            tested_at=recorded.tested_at if recorded else None,
            extra=recorded.extras if recorded else {},
        )


class ModelChange(BaseModel):
    model_id: str
    before: str
    after: str
    cause: str | None
    failure: FailureInfo | None


class LargeChange(BaseModel):
    model_id: str
    measure: str
    before: float
    after: float


class PackageChange(BaseModel):
    package: str
    before: str | None
    after: str | None


class StackChanges(Sourced):
    model_config = ConfigDict(serialize_by_alias=True)

    from_stack: str = Field(serialization_alias="from")
    to: str
    packages: list[PackageChange]
    broken: list[ModelChange]
    fixed: list[ModelChange]
    added: list[ModelChange]
    dropped: list[ModelChange]
    changed: list[LargeChange]

    @classmethod
    def of(cls, state: State, comparison: Comparison) -> Self:
        def describe(changes: list[Change]) -> list[ModelChange]:
            return [
                ModelChange(
                    model_id=change.model.id,
                    before=change.model.result_on(comparison.source),
                    after=change.model.result_on(comparison.destination),
                    cause=change.cause,
                    failure=FailureInfo.of(change.failure),
                )
                for change in changes
            ]

        return cls(
            source=state.source,
            from_stack=comparison.source.id,
            to=comparison.destination.id,
            packages=[PackageChange(**package._asdict()) for package in comparison.packages],
            broken=describe(comparison.broken),
            fixed=describe(comparison.fixed),
            added=describe(comparison.added),
            dropped=describe(comparison.dropped),
            changed=[
                LargeChange(model_id=shift.model.id, measure=shift.measure, before=shift.before, after=shift.after)
                for shift in comparison.shifts
            ],
        )
