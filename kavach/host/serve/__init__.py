"""`kavach serve`."""
