"""Reads the files that people write: sources, Markdown, `kavach.toml` and `.env`."""

import os
import stat

from kavach.project.problems import BadInput

SIZE_LIMIT = 10_000_000

_RESAVE = "save it as UTF-8; UTF-16, which some Windows programs call Unicode, and older code pages are not read"


def read_text(path: str) -> str:
    text = read_if_present(path)
    if text is None:
        hint = f"did you mean `{path}.kav`?" if os.path.isfile(f"{path}.kav") else None
        raise BadInput(f"there is no file `{path}`", path, hint=hint)
    return text


def read_if_present(path: str) -> str | None:
    """The text, with no BOM and with LF line ends."""
    try:
        data = _read_bytes(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise unreadable(path, error) from None
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"`{path}` is not UTF-8 text", path, line, _RESAVE) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadInput(f"`{path}` is not UTF-8 text: it holds a NUL byte", path, line, _RESAVE)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def unreadable(path: str, error: OSError) -> BadInput:
    return BadInput(f"`{path}` cannot be read: {(error.strerror or 'unknown cause').lower()}", path)


def _read_bytes(path: str) -> bytes:
    mode = os.stat(path).st_mode  # before opening, which for a pipe waits for a writer
    if stat.S_ISDIR(mode):
        raise BadInput(f"`{path}` is a folder, not a file", path)
    if not stat.S_ISREG(mode):
        raise BadInput(f"`{path}` is a pipe, a socket or a device, not a file", path, hint="save its text to a file")
    with open(path, "rb") as file:
        data = file.read(SIZE_LIMIT + 1)
    if len(data) > SIZE_LIMIT:
        raise BadInput(f"`{path}` is larger than the limit of {SIZE_LIMIT // 10**6} MB", path)
    return data
