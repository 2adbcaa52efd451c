"""What the members of a workspace can do. REST, MCP and the pages all call these, and each checks the caller's role."""
