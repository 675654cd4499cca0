"""Agents on many machines: Temporal hands events to workers, and PostgreSQL holds all that they keep."""
