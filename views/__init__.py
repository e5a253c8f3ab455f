"""The Gradio page, its fragments, the JSON API and the MCP tools."""

from starlette.types import ASGIApp

from trainium_support.service.answers import Lookup
from trainium_support.settings import Settings

from .routes import routes as own_routes
from .server.middleware import Front
from .server.private import Private
from .server.protocol import BoundedProtocol

__all__ = ["BoundedProtocol", "site"]


def site(lookup: Lookup, settings: Settings) -> ASGIApp:
    from .gradio_app.page import gradio_app  # importing Gradio takes seconds, so a bad option is refused before it

    front = Front(own_routes(lookup), gradio_app(lookup))
    return Private(front, [settings.host, *settings.allow_host]) if settings.runs else front
