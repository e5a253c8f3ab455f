"""The first response: Gradio's page with our rows and panel already in it, so that nothing waits for its front end."""

import re
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache
from markupsafe import Markup
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from trainium_support.domain import limits
from trainium_support.domain.browse.query import STACK_PARAMETERS
from trainium_support.domain.errors import Busy, over_limit
from trainium_support.domain.workload import Workload
from trainium_support.service.answers import Lookup

from ..markup import links
from ..markup.rendering import macros, templates
from ..screens import assets, frame, tabs
from ..screens.details import detail_reply
from ..screens.fragments import page_reply
from ..server.middleware import whole_reply
from ..server.uploads import UPLOADS

TITLE = "Does it run on Trainium?"
DESCRIPTION = "Find a Hugging Face model, see whether it runs on AWS Trainium, and copy the commands that run it."
_HUB_SECONDS = 1.0
# What Gradio builds its own address from.
_ADDRESS_HEADERS = ("host", "x-forwarded-host", "x-forwarded-proto", "x-gradio-server")
# Its tags would preview every link as "Gradio", and its manifest is at the host's root even under a path prefix.
_REPLACED = re.compile(r'<meta\s[^>]*>|<link rel="manifest"[^>]*>|<base [^>]*>|<style>.*?</style>', re.DOTALL)
_FRONT_END = re.compile(r'<script type="module"[^>]*></script>|<link rel="stylesheet"[^>]*>')


@dataclass
class FirstPaint:
    app: ASGIApp
    lookup: Lookup
    _gradio: LRUCache[tuple[str | None, ...], Markup] = field(default_factory=lambda: LRUCache(8))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if scope["type"] != "http" or path != "/" or scope["method"] not in ("GET", "HEAD"):
            return await self.app(scope, receive, send)
        request, state = Request(scope), self.lookup.store.state
        params = {name: value for name, value in request.query_params.items() if name in links.PAGE_PARAMETERS}
        try:
            page = await page_reply(state, params | {"since": "none"})
        except Busy:  # the script will ask again
            page = {"parts": {"message": macros("frame").loading("")}, "show": "message", "busy": True}
        detail = await detail_reply(self.lookup, state, params, _HUB_SECONDS) if params.get("model") else {}
        html = _document(params, page, detail, await self._gradio_part(request, receive))
        reply = HTMLResponse(html, headers={"Cache-Control": "no-cache"})
        return await GZipMiddleware(reply, compresslevel=3)(scope, receive, send)

    async def _gradio_part(self, request: Request, receive: Receive) -> Markup:
        """The scripts and the element that start Gradio, from its own page."""
        name = (request.url.scheme, *map(request.headers.get, _ADDRESS_HEADERS))
        if name not in self._gradio:
            headers = [(key, value) for key, value in request.scope["headers"] if key.decode() in _ADDRESS_HEADERS]
            page = (await whole_reply(self.app, {**request.scope, "query_string": b"", "headers": headers}, receive))[1]
            head, _, body = page.decode().partition("<head>")[2].rpartition("</head>")
            body = body.partition(">")[2].rpartition("</body>")[0]
            body = body.replace('control_page_title="true"', 'control_page_title="false"')  # it names the model
            head = _FRONT_END.sub(r"<template data-later>\g<0></template>", _REPLACED.sub("", head))
            self._gradio[name] = Markup(head + body)
        return self._gradio[name]


def _document(params: dict[str, str], page: dict[str, Any], detail: dict[str, Any], gradio: Markup) -> str:
    parts = page.pop("parts") | {"key": frame.key()}
    first = {
        "page": page,
        "detail": {"pending": detail.get("pending"), "texts": detail.get("texts")},
        "title": TITLE,
        "parameters": links.PAGE_PARAMETERS,
        "stack": STACK_PARAMETERS,
        "workload": Workload._fields,
        "sections": list(tabs.SECTIONS),
        "limits": {
            form: {"bytes": most, "message": str(over_limit(what, most))} for form, (what, most) in UPLOADS.items()
        },
    }
    return templates.get_template("shell.html").render(
        site=TITLE,
        title=detail.get("title", TITLE),
        description=detail.get("summary", DESCRIPTION),
        assets=assets,
        part=lambda name: Markup(parts.get(name, "")),
        frames={tab: macros(tab.template).frame for tab in tabs.ALL},
        with_panel=" ".join(tab.name for tab in tabs.ALL if tab.has_panel),
        with_pickers=" ".join(tab.name for tab in tabs.ALL if tab.has_pickers),
        show=page["show"],
        detail=detail.get("html", ""),
        params=params,
        usual=Workload(),
        limits=limits,
        first=first,
        gradio=gradio,
    )
