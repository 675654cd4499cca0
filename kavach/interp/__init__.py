"""Checked tree to behaviour."""
