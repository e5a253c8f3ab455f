"""The Gradio page, its fragments, the JSON API and the MCP tools."""

from trainium_support.service.answers import Lookup

from .routes import routes as own_routes
from .server import Front


def site(lookup: Lookup) -> Front:
    from .gradio_app import gradio_app  # importing Gradio takes seconds, so a bad option is refused before it

    return Front(own_routes(lookup), gradio_app(lookup))
