"""The POST routes under /api/v1. A body is the file itself: it is read in memory and never stored."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Request
from fastapi import Query as FromUrl
from fastapi.responses import JSONResponse
from pydantic import Field
from starlette.requests import ClientDisconnect

from domain import environment, limits
from domain.errors import BadInput, TooLarge
from domain.failures import failure_in
from domain.stacks import StackChoice
from filters import Query
from service import checklist, reports
from service.lookup import Lookup
from service.store import State
from views import schemas
from views.post_schemas import CheckReport, Explanation, StackMatch
from views.waiting import off_the_pool

_LOOKUP_SECONDS = 20.0
_THOROUGH_MODELS = 100
_LARGE_BODIES = CapacityLimiter(1)
R = TypeVar("R")


class ChosenStack(schemas.StackParams):
    sdk: str = Field("", description="A Neuron SDK release, such as `2.33`.")

    @property
    def choice(self) -> StackChoice:
        return Query.parse(self.model_dump()).stack


def post_routes(lookup: Lookup) -> APIRouter:
    store = lookup.store
    routes = APIRouter()

    @routes.post("/explain", openapi_extra=_body("An error, or a whole log.", limits.LOG_BYTES))
    async def explain(request: Request, params: Annotated[ChosenStack, FromUrl()]) -> Explanation:
        """The cause of the failure in a log, what to do about it, and the models that failed alike."""
        return await explain_log(store.state, await read_body(request, limits.LOG_BYTES, "log"), params.choice)

    @routes.post("/match", openapi_extra=_body("The output of pip list, pip freeze or the like.", limits.LIST_BYTES))
    async def match(request: Request) -> StackMatch:
        """The tested stack nearest to a listing of packages, and what differs."""
        return await match_listing(store.state, await read_body(request, limits.LIST_BYTES, "listing"))

    @routes.post("/check", openapi_extra=_body("A list of models.", limits.LIST_BYTES), response_model=CheckReport)
    async def check(request: Request, params: Annotated[ChosenStack, FromUrl()]) -> JSONResponse:
        """Each listed model's result on a stack, as `trainium-support check --json` prints it."""
        content = await read_body(request, limits.LIST_BYTES, "list")
        return JSONResponse(await check_list(lookup, content, params.choice))

    return routes


async def explain_log(state: State, content: bytes, choice: StackChoice) -> Explanation:
    found = await to_thread.run_sync(reports.explanation, state, choice, await _parse(failure_in, content))
    return Explanation.of(state, found)


async def match_listing(state: State, content: bytes) -> StackMatch:
    return StackMatch.of(state, await _parse(partial(environment.match, catalog=state.require().catalog), content))


async def check_list(lookup: Lookup, content: bytes, choice: StackChoice) -> dict[str, Any]:
    wanted = await _parse(partial(checklist.read_models, lookup.store.state), content)
    report = await to_thread.run_sync(checklist.begin, lookup, wanted, choice)
    # One long list must not spend every visitor's Hub budget on refining its estimates.
    steps = checklist.fill(
        reports.Hurried(lookup, _LOOKUP_SECONDS), report, thorough=len(wanted.ids) <= _THOROUGH_MODELS
    )
    await off_the_pool(partial(list, steps))
    return await to_thread.run_sync(reports.check_summary, report)


async def read_body(request: Request, most: int, what: str) -> bytes:
    """`what` names the body in a refusal."""
    too_large = TooLarge(f"The {what} is larger than the limit of {most / 1e6:g} MB.")
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise BadInput(f"Send the {what} itself as the body, not a form. With curl, use --data-binary @FILE.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    content = bytearray()
    try:
        async for chunk in request.stream():
            content += chunk
            if len(content) > most:
                raise too_large
    except ClientDisconnect:
        raise BadInput(f"The {what} was cut short. Send it again.") from None
    return bytes(content)


async def _parse(parse: Callable[[bytes], R], content: bytes) -> R:
    """Large bodies take turns, as each needs a core and several times its size in memory."""
    is_large = len(content) > limits.REQUEST_BYTES
    return await to_thread.run_sync(parse, content, limiter=_LARGE_BODIES if is_large else None)


def _body(description: str, most: int) -> dict[str, Any]:
    """For OpenAPI. Declared as a parameter, FastAPI would read the body with no limit."""
    content = {
        "text/plain": {"schema": {"type": "string"}},
        "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
    }
    return {
        "requestBody": {"required": True, "description": f"{description} At most {most:,} bytes.", "content": content}
    }
