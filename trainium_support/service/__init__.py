"""What every way in calls: the page, the API, MCP and the command line."""
