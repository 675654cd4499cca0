"""The natives of `ask` and `std.ai`, and the fake models of tests."""
