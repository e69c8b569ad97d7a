"""The tools of MCP servers, as commands. Imported only with `--mcp`."""
