"""Kavach on a cluster of Temporal and PostgreSQL."""
