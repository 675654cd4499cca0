"""The tool loop of `std.assistant`. `loop.py` is the place to start reading."""
