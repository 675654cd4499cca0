"""Typed answers: how a type is described to a model, and how its reply is read as a value of that type."""
