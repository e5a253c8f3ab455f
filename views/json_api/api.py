"""The JSON API and the downloads under /api/v1."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi import Query as FromUrl

from trainium_support.domain.browse.columns import COLUMNS, values_of
from trainium_support.domain.outcomes import steps
from trainium_support.filters import Listing, select
from trainium_support.service.answers import Lookup, export
from trainium_support.service.schemas import models as schemas
from trainium_support.service.schemas.plans import MemoryPlan

from ..markup import links
from ..server.waiting import BULK, answer_for, state_of
from . import parameters
from .answers import changes_between, page_of, plan_for, script_in
from .badge import badge

PREFIX = "/api/v1"
_BEFORE_THE_STACK = 18
"""Programs read the CSV by position, so a row's newer fields go after the stack's."""


def _reply_of(media_type: str) -> type[Response]:
    """A class, because OpenAPI takes the media type from that."""
    return type("Reply", (Response,), {"media_type": media_type})


_Json, _Csv, _Script, _Svg = map(_reply_of, ("application/json", "text/csv", "text/x-python", "image/svg+xml"))
_Parquet = _reply_of("application/vnd.apache.parquet")


def api_routes(lookup: Lookup) -> APIRouter:
    refusals = {"4XX": "The request cannot be answered.", "503": "The results are not loaded."}
    routes = APIRouter(
        prefix=PREFIX,
        dependencies=[Depends(parameters.refuse_unused)],
        responses={status: {"model": schemas.Error, "description": text} for status, text in refusals.items()},
    )

    @routes.get("/status")
    async def status(request: Request) -> schemas.Status:
        """Where the results are from, how old they are, and what went wrong."""
        return schemas.Status.of(state_of(request, lookup))

    @routes.get("/stacks")
    async def stacks(request: Request) -> schemas.StackList:
        """Every set of versions with results, newest first: a chip, a compiler, a library and its version."""
        return schemas.StackList.of(state_of(request, lookup))

    @routes.get("/models", response_model=schemas.ModelPage)
    async def models(request: Request, params: Annotated[parameters.PageParams, FromUrl()]) -> Response:
        """One page of the models that match, each with its test result or estimate."""
        return _Json(await page_of(state_of(request, lookup), params.query()))

    @routes.get("/model")
    async def model(
        request: Request, params: Annotated[parameters.RankedModelParams, FromUrl()]
    ) -> schemas.ModelDetail:
        """One model's result or estimate, with the steps to run it."""
        state, query = state_of(request, lookup), params.query()
        outcome = await answer_for(lookup, state, params.question())
        return schemas.ModelDetail.of(state, outcome, select(state.require(), query).rank_of(outcome.row.model.id))

    @routes.get("/plan")
    async def plan(request: Request, params: Annotated[parameters.PlanParams, FromUrl()]) -> MemoryPlan:
        """Will it fit? Estimates the memory needed on each core, for each core count, at a context length and batch."""
        return await plan_for(lookup, state_of(request, lookup), params.question())

    @routes.get("/run.py", response_class=_Script)
    async def run_py(request: Request, params: Annotated[parameters.ScriptParams, FromUrl()]) -> Response:
        """The script that was tested, or an untested one. `context` or `batch` gives the plan's starter script."""
        outcome = await answer_for(lookup, state_of(request, lookup), params.question())
        if params.measure and outcome.trial:
            return _Script(steps.script_of(outcome.trial), headers=_download("run.py"))
        script = script_in(
            outcome, adapted=params.adapted, starter=params.starter or params.measure or params.names_workload
        )
        return _Script(script, headers=_download("run.py"))

    @routes.get("/compare", response_model=schemas.StackChanges)
    async def compare(request: Request, params: Annotated[parameters.CompareParams, FromUrl()]) -> Response:
        """The models that broke, or were fixed, added or dropped, between two sets of versions."""
        return _Json(
            await changes_between(state_of(request, lookup), params.source, params.to, params.query().versions)
        )

    @routes.get("/models.csv", response_class=_Csv)
    async def models_csv(request: Request, params: Annotated[parameters.ViewParams, FromUrl()]) -> Response:
        """All the models that match, as CSV."""
        estimator, query = state_of(request, lookup).require(), params.query()
        return await BULK.run(lambda: _sheet(select(estimator, query)))

    @routes.get("/results.parquet", response_class=_Parquet)
    async def results_parquet(request: Request) -> Response:
        """The whole dataset in one schema, with every column."""
        state = state_of(request, lookup)
        return _Parquet(await BULK.run(lambda: export.to_parquet(state)), headers=_download("results.parquet"))

    @routes.get("/badge.svg", response_class=_Svg)
    async def badge_svg(request: Request, params: Annotated[parameters.ModelParams, FromUrl()]) -> Response:
        """A badge for a model card. It shows test results only, never an estimate."""
        return _Svg(badge(state_of(request, lookup), params.model, params.query().versions))

    return routes


def _sheet(listing: Listing) -> Response:
    stack = {"stack": listing.stack.id, **listing.stack._asdict()}
    names = list(COLUMNS)
    names[_BEFORE_THE_STACK:_BEFORE_THE_STACK] = stack
    rows = (values_of(row) | stack for row in listing.rows(listing.matched))
    return _Csv(export.to_csv(names, rows), headers=_download(links.file_name("models", listing.stack)))


def _download(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
