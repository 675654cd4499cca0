"""Projects: finding a program's files and settings, checking and caching it, and launching it."""
