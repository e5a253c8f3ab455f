"""The routes under /ui that the page's script fetches. They are not a public interface."""

import json
from collections.abc import AsyncIterator, Mapping
from functools import partial
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, StreamingResponse

from domain import changes, limits
from domain.errors import NotFound, Refusal, TooLarge
from domain.failures import classify
from domain.model_list import refuse_large
from domain.stacks import PARTS, StackChoice
from filters import Query, Row
from service import checklist, export, reports
from service.hub_lookups import deadline_in
from service.hub_search import search_hub
from service.lookup import Answer, Lookup
from views import tabs
from views.highlight import highlight
from views.rendering import macros
from views.table import rows_html
from views.waiting import answer_for, off_the_pool


def fragment_routes(lookup: Lookup) -> APIRouter:
    store = lookup.store
    routes = APIRouter(prefix="/ui")

    @routes.get("/page")
    async def page(request: Request) -> JSONResponse:
        build = partial(tabs.page, store.state, request.query_params)
        # A table takes a millisecond or two, less than handing it to a thread; reports read a whole stack.
        return JSONResponse(await to_thread.run_sync(build) if request.query_params.get("tab") else build())

    @routes.get("/detail")
    async def detail(request: Request) -> JSONResponse:
        params = request.query_params
        try:
            answer = await answer_for(lookup, params.get("model", ""), _choice(params))
            html = _script_diff(answer, params) if params.get("tab") == "compare" else _panel(answer)
        except Refusal as refusal:
            return JSONResponse({"html": macros("detail").refusal(refusal, isinstance(refusal, NotFound))})
        return JSONResponse({"html": html, "pending": answer.pending, "title": answer.row.model.id})

    @routes.get("/script")
    async def script(request: Request) -> JSONResponse:
        """Fetched after the panel is painted. As JSON, because parsing HTML would turn CRLF into LF."""
        params = request.query_params
        answer = await answer_for(lookup, params.get("model", ""), _choice(params))
        recipe = answer.recipe or answer.adapted
        text = answer.script(adapted=answer.recipe is None)
        html = await to_thread.run_sync(highlight, text)
        return JSONResponse({"html": html, "run.py": text, "all": recipe and recipe.everything})

    @routes.get("/hub")
    async def hub(request: Request) -> JSONResponse:
        found = await off_the_pool(partial(search_hub, lookup, Query.parse(request.query_params), deadline_in()))
        card = macros("table").from_hub
        exact = card("Found on the Hub", rows_html([found.exact] if found.exact else []), found.exact_problem)
        return JSONResponse({"exact": exact, "hub": card("More on the Hub", rows_html(found.rows), found.problem)})

    @routes.post("/check")
    async def check(request: Request) -> StreamingResponse:
        """The body is the list itself: it is read in memory and never stored."""
        refuse_large(int(request.headers.get("content-length", 0)))
        content = await _body(request, limits.LIST_BYTES)
        wanted = await to_thread.run_sync(checklist.read_models, store.state, content)
        report = checklist.begin(lookup, wanted, _choice(request.query_params))
        return StreamingResponse(_progress(lookup, report), media_type="text/event-stream")

    @routes.post("/explain")
    async def explain(request: Request) -> JSONResponse:
        text = (await _body(request, limits.REQUEST_BYTES)).decode(errors="replace")
        catalog = store.state.require().catalog
        stack, failure = catalog.stacks.choose(_choice(request.query_params)), classify(text)
        alike = await to_thread.run_sync(reports.failing_alike, catalog, stack, failure)
        return JSONResponse({"html": macros("overview").explained(failure, alike, stack)})

    return routes


def _choice(params: Mapping[str, str]) -> StackChoice:
    return Query.parse({part: params.get(part) for part in PARTS}).stack


def _panel(answer: Answer) -> Any:
    row, failure = answer.row, answer.failure
    alike = reports.failing_alike(row.estimator.catalog, row.stack, failure) if failure else []
    return macros("detail").panel(answer, [model for model in alike if model is not row.model])


def _script_diff(answer: Answer, params: Mapping[str, str]) -> Any:
    catalog, model = answer.row.estimator.catalog, answer.row.model
    pair = reports.stacks_to_compare(catalog, params.get("from", ""), params.get("to", ""), _choice(params))
    before, after = (model.run_on(stack) for stack in pair)
    lines = changes.script_diff(before, after) if before and before.script and after and after.script else None
    return macros("compare").script_diff([Row(answer.row.estimator, model, stack) for stack in pair], lines)


async def _body(request: Request, most: int) -> bytes:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > most:
            raise TooLarge(f"The text is larger than the limit of {most:,} bytes.")
    return bytes(content)


async def _progress(lookup: Lookup, report: checklist.Checklist) -> AsyncIterator[str]:
    def event(**data: object) -> str:
        return f"data: {json.dumps(data)}\n\n"

    steps = checklist.fill(lookup, report)
    yield event(done=0, total=len(report.wanted.ids))
    while done := await off_the_pool(lambda: next(steps, None)):
        yield event(done=done, total=len(report.wanted.ids))
    rows = rows_html(answer.row for answer in report.answers)
    yield event(html=macros("check").report(report, rows), csv=export.to_csv(checklist.COLUMNS, report.as_dicts()))
