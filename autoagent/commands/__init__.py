"""The built-in commands, one group a file, and the tools of MCP servers."""
