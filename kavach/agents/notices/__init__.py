"""Notices: telling people of requests, doubts and stopped events."""
