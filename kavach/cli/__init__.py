"""The `kavach` command."""
