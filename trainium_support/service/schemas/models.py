"""The API's answers. The MCP tools return the same ones."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, create_model

from trainium_support.domain import ids
from trainium_support.domain.browse.columns import COLUMNS, values_of
from trainium_support.domain.browse.status import counts_on
from trainium_support.domain.dataset.results import UNTESTED, Run, checks_of, doubt_about
from trainium_support.domain.dataset.speed import Speed, speed_of
from trainium_support.domain.dataset.stacks import StackId
from trainium_support.domain.estimates import Verdict, hardware
from trainium_support.domain.estimates.findings import Check
from trainium_support.domain.estimates.leads import Lead
from trainium_support.domain.outcomes import Outcome, Way, sentences, steps
from trainium_support.domain.readers import Failure
from trainium_support.domain.recipes.recipe import ScriptKind
from trainium_support.domain.recipes.serving import Serving
from trainium_support.domain.reports.changes import Change, Comparison, PackageChange
from trainium_support.filters import Listing
from trainium_support.service.loading.store import Source, State

_CHANGE_LISTS = ("broken", "fixed", "added", "dropped", "doubted")
_ROW_FIELDS: dict[str, Any] = {name: (each.kind, Field(description=each.description)) for name, each in COLUMNS.items()}


class Error(BaseModel):
    detail: str


class Sourced(BaseModel):
    source: Source = Field(description="With `sample`, every result is invented.")


class Status(Sourced):
    revision: str | None
    updated_at: datetime | None = Field(description="When the source last confirmed the results.")
    rankings_updated_at: datetime | None
    refreshing: bool = Field(description="True until the results and the Hub's details have arrived or failed.")
    rows: int
    rows_read: int = Field(description="The sum of `rows`, `rows_superseded` and `rows_rejected`.")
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
    counts: dict[str, int] = Field(description="By result. Passes in doubt are counted apart, as PASS_IN_DOUBT.")


class StackList(Sourced):
    stacks: list[StackInfo]

    @classmethod
    def of(cls, state: State) -> Self:
        catalog = state.require().catalog
        stacks = [
            StackInfo(
                id=s.id, sdk=s.sdk, default=s == catalog.stacks.default, counts=counts_on(catalog, s), **s._asdict()
            )
            for s in catalog.stacks.all
        ]
        return cls(source=state.source, stacks=stacks)


class ModelRow(create_model("Row", **_ROW_FIELDS)):  # type: ignore[misc]
    pass


class ModelPage(Sourced):
    total: int
    stack: StackId
    note: str | None = Field(
        description="A remark to show, such as a corrected word, or how many models lack a value that a filter needs."
    )
    unknown_fit: int = Field(description="How many the `instance` filter left out because their need is not known.")
    rows: list[ModelRow]

    @classmethod
    def of(cls, state: State, listing: Listing) -> Self:
        rows = [ModelRow(**values_of(row)) for row in listing.page]
        not_loaded = state.not_loaded_for(ids.pasted(listing.query.q))
        remark = f"{not_loaded} These rows are invented." if not_loaded else listing.note
        note = " ".join(filter(None, [remark, listing.unknown_note])) or None
        total, unknown = len(listing.matched), len(listing.unknown_fit)
        return cls(source=state.source, total=total, stack=listing.stack, note=note, rows=rows, unknown_fit=unknown)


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
    stack: StackId | None = Field(default=None, description="The versions that these steps set up.")

    @classmethod
    def of(cls, way: Way) -> Self:
        recipe = steps.recipe_of(way)
        return cls(
            instance=recipe.machine.instance.name if recipe.machine.instance else None,
            container=recipe.machine.container,
            environment=recipe.machine.environment,
            install=recipe.install,
            sync=recipe.sync,
            run=recipe.run,
            notes=list(filter(None, dict.fromkeys([*recipe.notes, steps.note_on(way, recipe)]))),
            script=recipe.kind if recipe.script else None,
            stack=way.run.stack,
        )


class FailureInfo(BaseModel):
    kind: str
    code: str | None
    line: str
    url: str | None = Field(description="AWS's page about the compiler's `code`, if it has one.")

    @classmethod
    def of(cls, failure: Failure | None) -> Self | None:
        return cls(kind=failure.kind.name, code=failure.code, line=failure.line, url=failure.url) if failure else None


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
    checks: list[Check]
    once_merged: Verdict | None = Field(
        default=None, description="For an adapter: `verdict` once it is merged into its base model."
    )

    @classmethod
    def of(cls, outcome: Outcome) -> Self | None:
        row = outcome.row
        if not (row.estimate and row.outlook):
            return None
        holder = hardware.smallest_instance(row.stack.target, row.outlook.needed)
        return cls(
            verdict=row.estimate.verdict,
            reason=sentences.explanation(outcome, row.estimate),
            pending=outcome.pending,
            cores=row.cores,
            evidence=[relative.model.id for relative in row.estimate.evidence],
            instance=holder.name if holder else None,
            adapted_recipe=Steps.of(outcome.here) if outcome.here else None,
            checks=list(row.estimate.checks),
            once_merged=row.outlook.verdict if row.merged else None,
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
        return cls(stack=run.stack, result=run.result, doubt=doubt_about(run), own_run=run.own, dataset_result=hidden)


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
    headline: str = Field(description="The answer in a few words, as the page gives it.")
    leads: list[Lead] = Field(description="Other versions or models to try.")
    serving: Serving | None
    speed: Speed | None
    failure_key: str | None = Field(
        default=None, description="Give it to `models` as `error` to list the models that fail the same way."
    )

    @classmethod
    def of(cls, state: State, outcome: Outcome, rank: int | None = None) -> Self:
        row, recorded = outcome.row, outcome.row.recorded
        rows = (row.model.rows[stack] for stack in row.estimator.catalog.stacks.all if stack in row.model.rows)
        return cls(
            **values_of(replace(row, rank=rank)),
            source=state.source,
            stack=row.stack,
            error=recorded.text("error") if recorded else None,
            versions=recorded.versions if recorded else {},
            recipe=Steps.of(outcome.here) if outcome.here and row.run else Steps(),
            history=list(map(HistoryEntry.of, rows)),
            failure=FailureInfo.of(row.failure),
            estimate=EstimateInfo.of(outcome),
            checks=[check.sentence for check in checks_of(row.run)] if row.run else [],
            tested_at=row.run.tested_at if row.run else None,
            extra=recorded.extras if recorded else {},
            headline=sentences.headline(outcome),
            failure_key=row.failure.key if row.failure else None,
            leads=outcome.leads,
            serving=outcome.serving,
            speed=speed_of(row.run),
        )


class ModelChange(BaseModel):
    model_id: str
    before: str
    after: str
    cause: str | None
    failure: FailureInfo | None
    own_run: bool = Field(default=False, exclude_if=lambda own: not own, description="Either result is your own run.")
    dataset_before: str | None = Field(default=None, exclude_if=lambda result: result is None)
    dataset_after: str | None = Field(default=None, exclude_if=lambda result: result is None)


class LargeChange(BaseModel):
    model_id: str
    measure: str
    before: float
    after: float
    own_run: bool = Field(default=False, exclude_if=lambda own: not own, description="Either result is your own run.")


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
            before, after = change.before, change.after
            return ModelChange(
                model_id=change.model.id,
                before=before.result if before else UNTESTED,
                after=after.result if after else UNTESTED,
                cause=change.cause,
                failure=FailureInfo.of(change.failure),
                own_run=change.own_run,
                dataset_before=before.displaced.result if before and before.displaced else None,
                dataset_after=after.displaced.result if after and after.displaced else None,
            )

        lists: dict[str, Any] = {name: list(map(describe, getattr(comparison, name))) for name in _CHANGE_LISTS}
        note = comparison.caution
        if note and (pair := comparison.compiler_alone):
            note += f" To see the compiler's part alone, compare {pair[0].id} with {pair[1].id}."
        return cls(
            source=state.source,
            from_stack=comparison.source.id,
            to=comparison.destination.id,
            packages=comparison.packages,
            changed=[
                LargeChange(model_id=shift.model.id, own_run=comparison.is_by_own_run(shift.model), **shift._asdict())
                for shift in comparison.shifts
            ],
            note=note,
            **lists,
        )
