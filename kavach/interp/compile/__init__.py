"""The compiler, which turns the checked tree into Python closures."""
