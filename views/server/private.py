"""Keeps a team's own runs from the other web pages that its members have open."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_FOREIGN = "This server holds your own runs, so it answers only to names that it knows. Add this one with --allow-host."


class Private:
    """Gives no CORS permission, Gradio's included, and refuses a foreign name that was pointed at this address."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str]) -> None:
        self._app, self._hosts = app, {*_THIS_MACHINE, *filter(None, map(_name_in, hosts))}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        own_address, _ = scope.get("server") or ("", None)
        if _name_in(Headers(scope=scope).get("host", "")) not in (*self._hosts, own_address):
            return await JSONResponse({"detail": _FOREIGN}, 400)(scope, receive, send)

        async def without_permission(message: Message) -> None:
            if "headers" in message:
                kept = [each for each in message["headers"] if not each[0].lower().startswith(b"access-control-")]
                message = {**message, "headers": kept}
            await send(message)

        return await self._app(scope, receive, without_permission)


def _name_in(host: str) -> str | None:
    """Without its port. Someone may give the whole address of the page."""
    try:
        return urlsplit(host.strip() if "//" in host else f"//{host.strip()}").hostname
    except ValueError:
        return None
