"""Our own routes as one app: the API, the fragments and the scripts."""

from functools import partial

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse

from trainium_support.domain.browse.query import STACK_PARAMETERS
from trainium_support.domain.errors import BadInput, Busy, NotFound, NotLoaded, Refusal, TooLarge
from trainium_support.service.answers.lookup import Lookup, sample_stands_in

from .json_api.api import PREFIX, api_routes
from .json_api.posts import post_routes
from .screens.assets import asset_routes
from .screens.fragments import Keystrokes, fragment_routes
from .server.middleware import Conditional, WhileConnected
from .server.waiting import state_of


def routes(lookup: Lookup) -> FastAPI:
    app = FastAPI(
        title="trainium-support",
        summary="Does this Hugging Face model run on AWS Trainium, and how do I run it?",
        version="1",
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,  # Swagger's page loads from another host
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={Refusal: partial(_refuse, lookup), RequestValidationError: _refuse_parameters},
    )
    app.include_router(fragment_routes(lookup), include_in_schema=False)
    app.include_router(asset_routes(), include_in_schema=False)
    api = api_routes(lookup)
    api.include_router(post_routes(lookup))
    app.include_router(api)
    app.add_middleware(Conditional)
    app.add_middleware(GZipMiddleware, compresslevel=3)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=["*"],
        allow_methods=["GET", "HEAD", "POST"],
        allow_headers=["If-None-Match", "Content-Type"],
        expose_headers=["ETag", "Content-Disposition", "Retry-After"],
    )
    app.add_middleware(WhileConnected)
    app.add_middleware(Keystrokes, lookup=lookup)
    return app


async def _refuse(lookup: Lookup, request: Request, refusal: Refusal) -> JSONResponse:
    if isinstance(refusal, Busy):
        return JSONResponse({"detail": str(refusal)}, 503, {"Retry-After": str(Busy.SECONDS)})
    names_a_stack = request.query_params.keys() & STACK_PARAMETERS
    if type(refusal) is BadInput and names_a_stack and sample_stands_in(state_of(request, lookup)):
        refusal = NotLoaded("The results are not loaded yet, so their versions are not known. Try again later.")
    status = 404 if isinstance(refusal, NotFound) else 503 if isinstance(refusal, NotLoaded) else 400
    if isinstance(refusal, TooLarge) and request.method == "POST":
        status = 413
    return JSONResponse({"detail": str(refusal)}, status)


async def _refuse_parameters(_: Request, error: RequestValidationError) -> JSONResponse:
    return JSONResponse({"detail": " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())}, 400)
