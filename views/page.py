"""The Gradio app: one HTML component whose script fetches fragments, and the tools."""

import gradio as gr
from fastapi import FastAPI
from gradio.events import api

from service.lookup import Lookup
from views import assets
from views.rendering import templates
from views.tools import tools

TITLE = "Does it run on Trainium?"


def gradio_app(lookup: Lookup) -> FastAPI:
    with gr.Blocks(title=TITLE, fill_width=True, analytics_enabled=False) as demo:
        # Gradio executes what is in a component's template, so the shell holds no data: the script brings it.
        gr.HTML(
            templates.get_template("shell.html").render(title=TITLE),
            js_on_load=f"import(new URL('{assets.FOLDER}/main.js', document.baseURI)).then(page => page.start())",
            apply_default_css=False,
        )
        for tool in tools(lookup):
            # Off the queue, MCP calls a tool directly instead of through a request to the server's own address.
            api(tool, api_name=tool.__name__, queue=False)
    # Mounted, not launched, so that our middleware stands in front of every Gradio route from the first request.
    app: FastAPI = gr.mount_gradio_app(
        FastAPI(openapi_url=None),
        demo,
        "/",
        theme=_theme(),
        head=assets.head(),
        favicon_path=str(assets.STATIC / "icon.svg"),
        footer_links=[],
        mcp_server=True,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        show_error=False,
    )
    return app


def _theme() -> gr.themes.Base:
    # System fonts: a web font would load from another host or delay the first row.
    sans = ["Inter", "ui-sans-serif", "system-ui", "-apple-system", "Segoe UI", "sans-serif"]
    mono = ["ui-monospace", "SFMono-Regular", "Menlo", "Consolas", "DejaVu Sans Mono", "monospace"]
    theme = gr.themes.Base(
        primary_hue="indigo",
        neutral_hue="slate",
        font=[gr.themes.Font(name) for name in sans],
        font_mono=[gr.themes.Font(name) for name in mono],
    )
    return theme.set(
        body_background_fill="#f6f7f9",
        body_background_fill_dark="#0d1117",
        body_text_color="#171c26",
        body_text_color_dark="#e7ebf2",
    )
