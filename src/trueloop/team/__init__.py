"""The server for a team and its agents: use cases, REST and MCP, and pages."""
