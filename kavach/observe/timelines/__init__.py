"""Timelines: the steps of each event, kept for the page to show."""
