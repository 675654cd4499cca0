"""Kavach values as data: read from and written as JSON and Python objects, and described by JSON Schema."""
