"""The natives of `std.mcp`, a client of MCP servers."""
