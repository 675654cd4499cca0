"""Replaces the text of a user's source file safely, for `kavach fmt`."""

import codecs
import errno
import os
import re

from kavach.natives.fs.functions import replace_file
from kavach.project.problems import BadInput
from kavach.syntax.source import Source


def rewrite(path: str, old: str, new: str) -> None:
    """Replaces the file in one step, if it still holds `old`. Both texts are as `read_text` gives them.

    The mode and any BOM stay, a link stays a link, and every line ends as the first one did.
    """
    try:
        with open(path, "rb") as file:
            data, status = file.read(), os.fstat(file.fileno())
        if Source(path, data.decode(errors="replace")).text != old:
            raise BadInput(f"`{path}` changed after it was read, so it is left as it is", path, hint="try again")
        if not os.access(path, os.W_OK):  # a rename would ignore the file's own permissions
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        line_end = re.search(rb"\r\n?|\n", data)
        replace_file(
            os.path.realpath(path), mark + new.encode().replace(b"\n", line_end[0] if line_end else b"\n"), status
        )
    except OSError as error:
        raise BadInput(f"`{path}` cannot be written: {(error.strerror or 'unknown cause').lower()}", path) from None
