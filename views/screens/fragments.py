"""The routes under /ui that the page's script fetches. They are not a public interface."""

import json
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from anyio.from_thread import check_cancelled
from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic_core import to_json
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from trainium_support.domain.browse.query import Query
from trainium_support.domain.errors import BadInput, Busy
from trainium_support.service.answers import checklist, export
from trainium_support.service.answers.hub_lookups import deadline_in
from trainium_support.service.answers.hub_search import search_hub
from trainium_support.service.answers.list_report import COLUMNS, Checklist
from trainium_support.service.answers.lookup import Lookup
from trainium_support.service.loading import State
from trainium_support.service.schemas.plans import MemoryPlan

from ..json_api.parameters import CheckParams
from ..json_api.posts import begin_list
from ..markup import links
from ..markup.highlight import highlight
from ..server.middleware import WhileConnected
from ..server.uploads import read_upload
from ..server.waiting import BULK, LISTS, REPORTS, answer_for, in_lane, lane_for, on_hub_thread, state_of
from . import controls, pasted, plan, steps, tabs
from .details import basis_of, detail_reply, details_ahead, question_in, stack_choice
from .table import hub_parts

_GZIP = 16 + zlib.MAX_WBITS
_POLL_SECONDS = 1.0
"""The script asks again while an answer is pending, so a slow Hub need not keep the panel blank."""


async def page_reply(state: State, params: Mapping[str, str]) -> dict[str, Any]:
    return await _PageRequest(state, params).reply()


class _PageRequest:
    def __init__(self, state: State, params: Mapping[str, str]) -> None:
        self._state, self._params = state, params
        self._query: Query | None = None
        with suppress(BadInput):  # the page says what is wrong
            self._query = Query.parse(controls.usable(params))
        self.lane = None if self._query is None else REPORTS if params.get("tab") else lane_for(self._query)

    async def reply(self) -> dict[str, Any]:
        build = partial(tabs.page, self._state, self._params, self._query)
        return await in_lane(self.lane, build) | {"basis": basis_of(self._state)}


@dataclass
class Keystrokes:
    """Answers /ui/page ahead of the framework, whose routing and middleware would be a third of its cost."""

    app: ASGIApp
    lookup: Lookup

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/ui/page" or scope["method"] != "GET":
            return await self.app(scope, receive, send)
        request = _PageRequest(self.lookup.store.state, dict(parse_qsl(scope["query_string"].decode("latin-1"))))
        answer = partial(_send_page, request)
        # One that waits in no lane is answered before its client could leave.
        return await (WhileConnected(answer) if request.lane else answer)(scope, receive, send)


async def _send_page(request: _PageRequest, scope: Scope, receive: Receive, send: Send) -> None:
    status, headers = 200, {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    try:
        body = to_json(await request.reply())
    except Busy as busy:
        body, status, headers["Retry-After"] = to_json({"detail": str(busy)}), 503, str(Busy.SECONDS)
    if "gzip" in Headers(scope=scope).get("accept-encoding", ""):
        body, headers["Content-Encoding"] = zlib.compress(body, 1, _GZIP), "gzip"
    await Response(body, status, headers, "application/json")(scope, receive, send)


def fragment_routes(lookup: Lookup) -> APIRouter:
    routes = APIRouter(prefix="/ui")

    @routes.get("/detail")
    async def detail(request: Request) -> JSONResponse:
        return JSONResponse(await detail_reply(lookup, state_of(request, lookup), request.query_params, _POLL_SECONDS))

    @routes.get("/details")
    async def details(request: Request) -> Response:
        params = request.query_params
        reply = await details_ahead(lookup, state_of(request, lookup), params.getlist("model"), params)
        return Response(to_json(reply), media_type="application/json")

    @routes.get("/plan")
    async def memory_plan(request: Request) -> JSONResponse:
        """Fetched after the panel is painted, since it may have to wait for the model's config.json."""
        params, state = request.query_params, state_of(request, lookup)
        outcome = await answer_for(lookup, state, question_in(params), wait=_POLL_SECONDS, plan=True)
        found = None if outcome.pending else MemoryPlan.of(state, outcome)
        reply = {"html": plan.body(outcome), "pending": outcome.pending, "summary": found and found.headline}
        return JSONResponse(reply | {"basis": basis_of(state, outcome)})

    @routes.get("/script")
    async def script(request: Request) -> JSONResponse:
        """Colouring is slow, so it follows the panel, which has the plain text."""
        outcome = await answer_for(lookup, state_of(request, lookup), question_in(request.query_params))
        text = steps.script_texts(outcome).get("run.py", "")
        return JSONResponse({"text": text, "html": await REPORTS.run(partial(highlight, text))})

    @routes.get("/hub")
    async def hub(request: Request) -> JSONResponse:
        query, state = Query.parse(controls.usable(request.query_params)), state_of(request, lookup)
        found = await on_hub_thread(partial(search_hub, lookup, state, query, deadline_in()))
        return JSONResponse(hub_parts(found) | {"basis": (basis_of(state)[0], lookup.hub_lookups.learned.token)})

    @routes.post("/check")
    async def check(request: Request) -> StreamingResponse:
        """The body is the list itself: it is read in memory and never stored."""
        content, asked = await read_upload(request, "check"), controls.usable(request.query_params)
        params = CheckParams(
            **vars(stack_choice(asked)), context=asked.get("context", ""), batch=asked.get("batch", "")
        )
        report = await begin_list(lookup, state_of(request, lookup), content, params, every_row=True)
        return StreamingResponse(_progress(lookup, report), media_type="text/event-stream")

    @routes.post("/explain")
    async def explain(request: Request) -> JSONResponse:
        catalog, content = state_of(request, lookup).require().catalog, await read_upload(request, "explain")
        stack = catalog.stacks.choose(stack_choice(request.query_params))
        return JSONResponse({"html": await BULK.run(partial(pasted.explained_log, content, catalog, stack))})

    @routes.post("/match")
    async def match(request: Request) -> JSONResponse:
        catalog, content = state_of(request, lookup).require().catalog, await read_upload(request, "match")
        return JSONResponse({"html": await BULK.run(partial(pasted.matched_packages, content, catalog))})

    return routes


async def _progress(lookup: Lookup, report: Checklist) -> AsyncIterator[str]:
    def event(**data: object) -> str:
        return f"data: {json.dumps(data)}\n\n"

    def finished() -> str:
        csv = export.to_csv(COLUMNS, report.as_dicts())
        return event(html=pasted.checked_list(report), csv=csv, name=links.file_name("checked-models", report.stack))

    steps, total = checklist.fill(lookup, report, stop=check_cancelled), len(report.to_look_up)
    async with LISTS.turn():
        yield event(done=0, total=total)
        while done := await on_hub_thread(lambda: next(steps, None)):
            yield event(done=done, total=total)
        yield await on_hub_thread(finished)
