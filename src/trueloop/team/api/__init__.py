"""REST and MCP over the use cases in `team.usecases`."""
