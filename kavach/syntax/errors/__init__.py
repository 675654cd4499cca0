"""Helpful syntax errors: what the parser knows at a mistake, and hints for habits from other languages."""
