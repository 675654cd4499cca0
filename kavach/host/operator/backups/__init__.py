"""Backs up the stores of a project, and restores them. `actions.py` has what an operator can do."""
