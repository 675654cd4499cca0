"""Versions of a program: keeping those that unfinished events need, and choosing one for each event."""
