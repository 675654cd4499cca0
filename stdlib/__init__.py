"""The Kavach source of the standard library: one folder a module."""
