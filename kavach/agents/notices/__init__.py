"""Notices: the messages that tell a role of requests, and an operator of doubts and stopped events."""
