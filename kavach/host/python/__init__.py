"""The Python API: a Kavach program as a module, with functions, types and agents."""
