"""The natives of `std.workspace`, gathered from their modules. Its tools are written in Kavach."""

from kavach.natives.workspace import edits, files, patch, search, shell, web

__all__ = ["edits", "files", "patch", "search", "shell", "web"]
