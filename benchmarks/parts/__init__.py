"""The parts of `python -m benchmarks`. Each module lists its own in `PARTS`."""
