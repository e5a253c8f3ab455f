"""Gradio's side: the page's host, and the MCP tools."""

from .page import gradio_app

__all__ = ["gradio_app"]
