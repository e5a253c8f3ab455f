"""The POST routes under /api/v1. A body is the file itself: it is read in memory and never stored."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from anyio.from_thread import check_cancelled
from fastapi import APIRouter, Request, Response
from fastapi import Query as FromUrl
from fastapi.responses import JSONResponse

from trainium_support.domain.dataset import StackChoice
from trainium_support.domain.readers import environment, failure_in
from trainium_support.service.answers import Checklist, Lookup, checklist, reports
from trainium_support.service.loading import State
from trainium_support.service.schemas.fleet import Fleet, Terms
from trainium_support.service.schemas.posts import CheckReport, Explanation, StackMatch

from ..server.uploads import UPLOADS, read_upload
from ..server.waiting import BULK, LISTS, R, on_hub_thread, state_of
from .parameters import CheckParams, FleetParams, StackParams


def post_routes(lookup: Lookup) -> APIRouter:
    routes = APIRouter()

    @routes.post("/explain", openapi_extra=_body("explain", "An error, or a whole log."))
    async def explain(request: Request, params: Annotated[StackParams, FromUrl()]) -> Explanation:
        """The cause of the failure in a log, what to do about it, and the models that failed the same way."""
        return await explain_log(
            state_of(request, lookup), await read_upload(request, "explain"), params.query().versions
        )

    @routes.post("/match", openapi_extra=_body("match", "The output of pip list, pip freeze or the like."))
    async def match(request: Request) -> StackMatch:
        """The tested versions nearest to a list of installed packages, and what differs."""
        return await match_packages(state_of(request, lookup), await read_upload(request, "match"))

    @routes.post("/check", openapi_extra=_body("check", "A list of models."), response_model=CheckReport)
    async def check(request: Request, params: Annotated[CheckParams, FromUrl()]) -> JSONResponse:
        """Each listed model's test result or estimate, as `trainium-support check --json` prints it."""
        content, state = await read_upload(request, "check"), state_of(request, lookup)
        return JSONResponse(await check_list(lookup, await begin_list(lookup, state, content, params)))

    @routes.post("/plan", openapi_extra=_body("check", "A list of models."), response_model=Fleet)
    async def plan(request: Request, params: Annotated[FleetParams, FromUrl()]) -> Response:
        """The instances to rent for a list of models, each with its context, batch and replicas."""
        content, state = await read_upload(request, "check"), state_of(request, lookup)
        return Response(await plan_fleet(lookup, state, content, params), media_type="application/json")

    return routes


async def explain_log(state: State, content: bytes, choice: StackChoice) -> Explanation:
    return Explanation.of(state, await BULK.run(lambda: reports.explanation(state, choice, failure_in(content))))


async def match_packages(state: State, content: bytes) -> StackMatch:
    match = await BULK.run(partial(environment.match, content, state.require().catalog))
    return StackMatch(**dict(match), source=state.source)


async def begin_list(
    lookup: Lookup,
    state: State,
    content: bytes,
    params: CheckParams,
    *,
    every_row: bool = False,
    terms: Terms | None = None,
) -> Checklist:
    """Whatever can be refused is refused here, before a reply has begun. `terms` are a fleet's."""

    def begin() -> Checklist:
        stack = terms.stack if terms else state.require().catalog.stacks.choose(params.query().versions)
        wanted = checklist.read_models(state, content, params.column, stop=check_cancelled)
        with_plans = params.names_workload or terms is not None
        report = Checklist(state, stack, wanted, params.workload(), with_plans, every_row=every_row)
        checklist.begin(lookup, report)
        return report

    report = await BULK.run(begin)
    LISTS.admit()
    return report


async def check_list(lookup: Lookup, report: Checklist) -> dict[str, Any]:
    return await _filled(lookup, report, lambda: CheckReport.of(report).as_json())


async def plan_fleet(lookup: Lookup, state: State, content: bytes, params: FleetParams) -> str:
    terms = Terms.parse(state.require().catalog.stacks, params.query().versions, params.instance, params.price)
    report = await begin_list(lookup, state, content, params, every_row=True, terms=terms)
    return await _filled(lookup, report, lambda: Fleet.of(report, terms).model_dump_json())


async def _filled(lookup: Lookup, report: Checklist, finish: Callable[[], R]) -> R:
    async with LISTS.turn():
        steps = checklist.fill(lookup, report, stop=check_cancelled)
        while await on_hub_thread(lambda: next(steps, None)):  # a step at a time, so that it stops when cancelled
            pass
        return await on_hub_thread(finish)


def _body(route: str, description: str) -> dict[str, Any]:
    """For OpenAPI. Declared as a parameter, FastAPI would read the body with no limit."""
    content = {
        "text/plain": {"schema": {"type": "string"}},
        "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
    }
    description += f" At most {UPLOADS[route][1]:,} bytes."
    return {"requestBody": {"required": True, "description": description, "content": content}}
