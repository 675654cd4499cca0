"""Tree to checked tree and diagnostics."""
