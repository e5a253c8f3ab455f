"""The Gradio page, its fragments, the JSON API and the MCP tools."""
