"""The API's answers. The MCP tools return the same ones."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, create_model

from trainium_support.domain import ids
from trainium_support.domain.browse.columns import COLUMNS, values_of
from trainium_support.domain.dataset.results import Run, checks_of, doubt_about
from trainium_support.domain.estimates import Verdict, hardware
from trainium_support.domain.estimates.findings import CheckName, CheckState
from trainium_support.domain.readers import Failure
from trainium_support.domain.recipes import Offer
from trainium_support.domain.recipes.recipe import Recipe, ScriptKind
from trainium_support.domain.reports.changes import Change, Comparison
from trainium_support.filters import Listing
from trainium_support.service.answers import Answer
from trainium_support.service.loading.store import Source, State

_CHANGE_LISTS = ("broken", "fixed", "added", "dropped", "doubted")
_FIRST_RELEASE_COLUMNS = 10
"""Programs build rows from these alone, so every later column has a default."""
_ROW_FIELDS: dict[str, Any] = {
    column.name: (column.kind, Field(... if place < _FIRST_RELEASE_COLUMNS else None, description=column.description))
    for place, column in enumerate(COLUMNS.values())
}
StackId = Annotated[str, Field(description="A set of versions, written target/compiler/library/library_version.")]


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
        kept = state.estimator.catalog.dataset.row_count if state.estimator else 0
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


class ModelRow(create_model("Row", **_ROW_FIELDS)):  # type: ignore[misc]
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)  # an answer always has them


class ModelPage(Sourced):
    total: int
    stack: StackId
    note: str | None = Field(description="A remark to show, such as which words of the search were corrected.")
    rows: list[ModelRow]

    @classmethod
    def of(cls, state: State, listing: Listing) -> Self:
        rows = [ModelRow(**values_of(row)) for row in listing.page]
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
    environment: str | None = Field(default=None, description="Without a container: the machine image's environment.")
    script: ScriptKind | None = Field(
        default=None, description="Where its run.py is from. Only `recorded` was tested on Trainium."
    )
    stack: str | None = Field(default=None, description="The versions that these steps set up.")

    @classmethod
    def of(cls, recipe: Recipe | None, offer: Offer | None = None) -> Self:
        if recipe is None:
            return cls()
        return cls(
            **{name: getattr(recipe, name) for name in ("container", "environment", "install", "sync", "run")},
            instance=recipe.instance.name if recipe.instance else None,
            notes=list(dict.fromkeys([*recipe.notes, *([offer.note] if offer and offer.note else [])])),
            script=recipe.kind if recipe.script else None,
            stack=offer.run.stack.id if offer else None,
        )


class FailureInfo(BaseModel):
    kind: str
    code: str | None
    line: str
    url: str | None

    @classmethod
    def of(cls, failure: Failure | None) -> Self | None:
        return cls(kind=failure.kind.name, code=failure.code, line=failure.line, url=failure.url) if failure else None


class CheckInfo(BaseModel):
    name: CheckName
    state: CheckState
    text: str


class LeadInfo(BaseModel):
    text: str
    model_id: str | None
    stack: str | None


class ServingInfo(BaseModel):
    engine: str
    validated: bool = Field(description="True if AWS validated this very model, false if only its architecture.")
    targets: list[str]
    sdk: str
    url: str


class EstimateInfo(BaseModel):
    verdict: Verdict
    reason: str
    cores: int | None
    evidence: list[str]
    instance: str | None = Field(description="The smallest instance type that holds its weights; null if none does.")
    pending: bool = Field(description="Details that may refine this are being fetched; ask again in a second.")
    adapted_recipe: Steps | None = Field(
        description="Steps that were not tested with these versions. Their script is `run.py?adapted=true`."
    )
    checks: list[CheckInfo] = []
    once_merged: Verdict | None = Field(
        default=None, description="For an adapter: `verdict` once it is merged into its base model."
    )

    @classmethod
    def of(cls, answer: Answer) -> Self | None:
        estimate = answer.row.estimate
        if estimate is None:
            return None
        holder = hardware.smallest_instance(answer.row.stack.target, (answer.size or estimate.size).needed)
        return cls(
            verdict=estimate.verdict,
            reason=answer.explanation or estimate.reason,
            pending=answer.pending,
            cores=answer.cores,
            evidence=[relative.model.id for relative in estimate.evidence],
            instance=holder.name if holder else None,
            adapted_recipe=Steps.of(answer.adapted, answer.offer) if answer.adapted else None,
            checks=[CheckInfo(**check._asdict()) for check in estimate.checks],
            once_merged=answer.merged.verdict if answer.merged else None,
        )


class HistoryEntry(BaseModel):
    stack: StackId
    result: str
    doubt: str | None = Field(default=None, exclude_if=lambda doubt: doubt is None)
    own_run: bool = Field(default=False, exclude_if=lambda own: not own)
    dataset_result: str | None = Field(default=None, exclude_if=lambda result: result is None)

    @classmethod
    def of(cls, run: Run) -> Self:
        hidden = run.displaced.result if run.displaced else None
        return cls(
            stack=run.stack.id, result=run.result, doubt=doubt_about(run), own_run=run.own, dataset_result=hidden
        )


class ModelDetail(ModelRow, Sourced):
    stack: StackId
    error: str | None
    versions: dict[str, str]
    recipe: Steps = Field(description="The steps to repeat the test. Each is null if the model was not tested.")
    history: list[HistoryEntry]
    failure: FailureInfo | None
    estimate: EstimateInfo | None
    checks: list[str] = Field(description="What the run's output was checked against.")
    tested_at: datetime | None = Field(description="Null for a model that was not run.")
    extra: dict[str, str] = Field(description="The row's values in columns that this app does not know.")
    headline: str = Field("", description="The answer in a few words, as the page gives it.")
    leads: list[LeadInfo] = Field([], description="Other versions or models to try.")
    serving: ServingInfo | None = None
    failure_key: str | None = Field(
        default=None, description="Give it to `models` as `error` to list the models that fail the same way."
    )

    @classmethod
    def of(cls, answer: Answer, rank: int | None = None) -> Self:
        row, recorded = answer.row, answer.row.recorded
        rows = (row.model.rows[stack] for stack in row.estimator.catalog.stacks.all if stack in row.model.rows)
        return cls(
            **values_of(replace(row, rank=rank)),
            source=answer.state.source,
            stack=row.stack.id,
            error=recorded.text("error") if recorded else None,
            versions=recorded.versions if recorded else {},
            recipe=Steps.of(answer.recipe, answer.offer),
            history=list(map(HistoryEntry.of, rows)),
            failure=FailureInfo.of(answer.failure),
            estimate=EstimateInfo.of(answer),
            checks=[check.sentence for check in checks_of(row.run)] if row.run else [],
            tested_at=row.run.tested_at if row.run else None,
            extra=recorded.extras if recorded else {},
            headline=answer.headline,
            failure_key=answer.failure.key if answer.failure else None,
            leads=[
                LeadInfo(text=a.text, model_id=a.model_id, stack=a.stack.id if a.stack else None) for a in answer.leads
            ],
            serving=ServingInfo(**answer.serving._asdict()) if answer.serving else None,
        )


class ModelChange(BaseModel):
    model_id: str
    before: str
    after: str
    cause: str | None
    failure: FailureInfo | None
    own_run: bool = Field(default=False, exclude_if=lambda own: not own, description="Either result is your own run.")


class LargeChange(BaseModel):
    model_id: str
    measure: str
    before: float
    after: float
    own_run: bool = Field(default=False, exclude_if=lambda own: not own, description="Either result is your own run.")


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
    doubted: list[ModelChange] = Field(
        [], description="Models that pass with both, with an output check that did not agree."
    )
    note: str | None = Field(default=None, description="Set where both the compiler and the library changed.")

    @classmethod
    def of(cls, state: State, comparison: Comparison) -> Self:
        def describe(change: Change) -> ModelChange:
            before, after = map(change.model.result_on, (comparison.source, comparison.destination))
            failure = FailureInfo.of(change.failure)
            own = change.own_run
            return ModelChange(
                model_id=change.model.id, before=before, after=after, cause=change.cause, failure=failure, own_run=own
            )

        lists: dict[str, Any] = {name: list(map(describe, getattr(comparison, name))) for name in _CHANGE_LISTS}
        note = comparison.caution
        if note and (pair := comparison.compiler_alone):
            note += f" To see the compiler's part alone, compare {pair[0].id} with {pair[1].id}."
        return cls(
            source=state.source,
            from_stack=comparison.source.id,
            to=comparison.destination.id,
            packages=[PackageChange(**package._asdict()) for package in comparison.packages],
            changed=[
                LargeChange(model_id=shift.model.id, own_run=comparison.is_by_own_run(shift.model), **shift._asdict())
                for shift in comparison.shifts
            ],
            note=note,
            **lists,
        )
