"""What stands between the network and the routes."""

import asyncio
import hashlib
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl

from anyio import CancelScope, to_thread
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trainium_support.domain import limits

_OURS = ("/api/v1/", "/ui/")
_LARGE = 200_000
_MCP = "/gradio_api/mcp"
_NOT_FOUND = JSONResponse({"detail": "Not found."}, 404)
# Gradio's other routes read files, take uploads and fetch addresses. They are on even when an app does not use them.
_GRADIO = re.compile(
    r"/|/(config/?|theme\.css|favicon\.ico|robots\.txt|manifest\.json)|/(assets|static)(/[\w-][\w.-]*)+"
    r"|/gradio_api/(info/?|app_id/?|queue/(join|data)|heartbeat/[\w-]+|(run|api)/\w+/?|call/[\w/-]+|mcp(/[\w/]*)?)"
)


@dataclass
class Front:
    """Sends a request to our routes or to those of Gradio's that the app needs, and refuses the rest."""

    ours: ASGIApp
    gradio: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.gradio(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        if scope["path"] == _MCP:  # a redirect to the slash would be to http://, where TLS ends at a proxy
            scope = {**scope, "path": f"{_MCP}/", "raw_path": f"{_MCP}/".encode()}
        app: ASGIApp = _NOT_FOUND
        if scope["path"].startswith(_OURS):
            app = self.ours
        elif _GRADIO.fullmatch(scope["path"]) and not _has_deep_link(scope):
            app = _refusal_of_body(Headers(scope=scope)) or self.gradio
        return await app(scope, receive, send)


def _has_deep_link(scope: Scope) -> bool:
    """Gradio would look for a file of that name."""
    return any(name == "deep_link" for name, _ in parse_qsl(scope["query_string"].decode("latin-1")))


def _refusal_of_body(headers: Headers) -> JSONResponse | None:
    if "transfer-encoding" in headers:
        return JSONResponse({"detail": "Send the request with a Content-Length header."}, 411)
    if int(headers.get("content-length", 0)) > limits.REQUEST_BYTES:
        return JSONResponse({"detail": f"The request is larger than the limit of {limits.REQUEST_BYTES:,} bytes."}, 413)
    return None


@dataclass
class WhileConnected:
    """Drops a request when its client leaves, so that it gives up its place in a lane and starts no more work."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        body: asyncio.Queue[Message] = asyncio.Queue(1)  # so no more is taken in than the route asks for

        async def listen() -> None:
            while (message := await receive())["type"] != "http.disconnect":
                await body.put(message)
            request.cancel()

        with CancelScope() as request:
            listener = asyncio.create_task(listen())
            try:
                await self.app(scope, body.get, send)
            finally:
                listener.cancel()
        return None


async def whole_reply(app: ASGIApp, scope: Scope, receive: Receive) -> tuple[Message, bytes]:
    """The first message and the body of what an app answers to a GET."""
    messages: list[Message] = []

    async def collect(message: Message) -> None:
        messages.append(message)

    await app({**scope, "method": "GET"}, receive, collect)
    return messages[0], b"".join(message.get("body", b"") for message in messages)


@dataclass
class Conditional:
    """ETags for GET, and HEAD. The tag is weak because compression comes after it."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") not in ("GET", "HEAD"):
            return await self.app(scope, receive, send)
        start, body = await whole_reply(self.app, scope, receive)  # the server drops the body of a HEAD
        headers = MutableHeaders(scope=start)
        headers["X-Content-Type-Options"] = "nosniff"
        headers.setdefault("Cache-Control", "no-cache")
        if start["status"] == 200:
            digest = await to_thread.run_sync(hashlib.sha256, body) if len(body) > _LARGE else hashlib.sha256(body)
            tag = f'"{digest.hexdigest()[:32]}"'
            headers["ETag"] = f"W/{tag}"
            held = Headers(scope=scope).get("if-none-match", "")
            if tag in held or held == "*":
                start["status"], body = 304, b""
                del headers["Content-Length"]
        await send(start)
        return await send({"type": "http.response.body", "body": body})
