"""The Gradio page, its fragments, the JSON API and the MCP tools."""

import domain  # noqa: F401 - it keeps the released module names working
