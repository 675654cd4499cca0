"""Makes a stranger's text fit to be one line, or the name of a file."""

import re

_BREAKS = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029]+")
_DIRECTION_MARKS = re.compile(r"[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_LONGEST_NAME = 200  # bytes


def on_one_line(text: str) -> str:
    """Each run of spaces, line breaks and control characters becomes one space."""
    return _BREAKS.sub(" ", text).strip()


def file_name(given: str) -> str:
    """With no folder, drive or leading dot, and short enough for any file system. It may be empty."""
    last = re.split(r"[/\\]", _DIRECTION_MARKS.sub("", on_one_line(given)))[-1]
    name = last.replace(":", "_").lstrip(". ~").rstrip(". ").encode()
    if len(name) > _LONGEST_NAME:
        name = name[: _LONGEST_NAME - 20] + name[-20:]
    return name.decode(errors="ignore")
