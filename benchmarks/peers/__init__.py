"""Kavach beside other ways to run an agent from Python."""
