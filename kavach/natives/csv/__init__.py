"""The natives of `std.csv`."""
