"""The Gradio app: one HTML component that takes the page in, and the tools."""

import inspect
import json
from collections.abc import Callable
from typing import Any

import gradio as gr
from fastapi import FastAPI
from gradio.block_function import BlockFunction
from gradio.events import api
from mcp import types

from trainium_support.service.answers import Lookup

from ..json_api.parameters import unused_parameter
from ..screens import assets
from .document import TITLE, FirstPaint
from .tools import tools


class ToolBlocks(gr.Blocks):
    """Its tools can gain optional arguments without breaking their callers."""

    async def preprocess_data(self, block_fn: BlockFunction, inputs: list[Any], *args: Any, **kwargs: Any) -> Any:
        """A plain HTTP call gives its arguments as a list, which Gradio refuses unless it has them all."""
        if len(inputs) > len(block_fn.inputs):
            raise gr.Error(
                f"This tool takes {len(block_fn.inputs)} arguments, not {len(inputs)}.", print_exception=False
            )
        left_out = list(inspect.signature(block_fn.fn).parameters.values())[len(inputs) :] if block_fn.fn else []
        defaults = [parameter.default for parameter in left_out if parameter.default is not parameter.empty]
        return await super().preprocess_data(block_fn, [*inputs, *defaults], *args, **kwargs)


def gradio_app(lookup: Lookup) -> FastAPI:
    offered = tools(lookup)
    with ToolBlocks(title=TITLE, fill_width=True, analytics_enabled=False) as demo:
        # Gradio executes what is in a component's template, so it holds no data: the page, drawn already, moves in.
        script = f"new URL('{assets.FOLDER}/main.js', document.baseURI)"
        gr.HTML(
            '<div id="slot"></div>',
            js_on_load=f"import({script}).then(page => page.moveInto(element.querySelector('#slot')))",
            apply_default_css=False,
        )
        for tool in offered:
            # Off the queue, MCP calls a tool directly instead of through a request to the server's own address.
            api(tool, api_name=tool.__name__, queue=False)
    outer = FastAPI(openapi_url=None)
    outer.add_middleware(FirstPaint, lookup=lookup)
    # Mounted, not launched, so that our middleware stands in front of every Gradio route from the first request.
    app: FastAPI = gr.mount_gradio_app(
        outer,
        demo,
        "/",
        theme=_theme(),
        favicon_path=str(assets.STATIC / "icon.svg"),
        footer_links=[],
        mcp_server=True,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        show_error=False,
    )
    _refuse_unused_arguments(demo.mcp_server_obj, offered)
    return app


def _refuse_unused_arguments(server: Any, offered: list[Callable[..., Any]]) -> None:
    """Gradio's own refusal is not JSON, and does not say what to give instead."""
    taken = {f"/{tool.__name__}": inspect.signature(tool).parameters for tool in offered}
    handlers = server.mcp_server.request_handlers
    call = handlers[types.CallToolRequest]

    async def checked(request: types.CallToolRequest) -> Any:
        names = taken.get(server.tool_to_endpoint.get(request.params.name))
        for name in request.params.arguments or ():
            if names is not None and name not in names:
                text = types.TextContent(type="text", text=json.dumps({"detail": str(unused_parameter(name, names))}))
                return types.ServerResult(types.CallToolResult(content=[text], isError=True))
        return await call(request)

    handlers[types.CallToolRequest] = checked


def _theme() -> gr.themes.Base:
    """It draws nothing but the background, so it loads no font."""
    theme = gr.themes.Base(font=[gr.themes.Font("sans-serif")], font_mono=[gr.themes.Font("monospace")])
    return theme.set(body_background_fill="var(--page)", body_background_fill_dark="var(--page)")
