"""`std.workspace`. Its tools are written in Kavach, and each of these modules gives some of them their natives."""

from kavach.natives import workspace_edits, workspace_files, workspace_patch, workspace_shell, workspace_web

__all__ = ["workspace_edits", "workspace_files", "workspace_patch", "workspace_shell", "workspace_web"]
