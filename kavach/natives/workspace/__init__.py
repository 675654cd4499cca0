"""The natives of `std.workspace`, the tools of a coding assistant."""
