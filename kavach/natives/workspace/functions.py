"""`std.workspace`. Its tools are written in Kavach, and each of these modules gives some of them their natives."""

from kavach.natives.workspace import edits, files, patch, shell, web

__all__ = ["edits", "files", "patch", "shell", "web"]
