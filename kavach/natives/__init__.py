"""The Python half of the standard library, one file a module."""
