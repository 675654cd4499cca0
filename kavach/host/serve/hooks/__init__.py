"""Webhooks: signed requests that make events, with no token."""
