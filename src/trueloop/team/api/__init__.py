"""REST, MCP and pages over the use cases in `app.team`."""
