"""What every way in calls: the page, the API, MCP and the command line."""

import domain  # noqa: F401 - it keeps the released module names working
