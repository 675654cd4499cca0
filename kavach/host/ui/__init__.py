"""`kavach ui`."""
