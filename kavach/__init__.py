"""Kavach: a small language for AI agents that can be trusted with money, mail and files."""

__all__ = ["__version__"]
__version__ = "0.1.0"
