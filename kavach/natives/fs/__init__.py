"""The natives of `std.fs`, and the guards that confine them."""
