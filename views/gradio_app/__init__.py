"""Gradio's side: the page's host, and the MCP tools."""
