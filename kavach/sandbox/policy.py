"""What a confined command may do."""

from collections.abc import Callable
from typing import NamedTuple

_TEMPLATES = (".env.example", ".env.sample", ".env.template")

Admits = Callable[[str, int], bool]


class Policy(NamedTuple):
    """Paths are absolute, and may pass through links. `hidden` and `read_only` win over `read` and `write`."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    """A folder ends with a slash. What is missing and would be in view is made first, and a file made so stays."""
    read_only: tuple[str, ...] = ()
    network: bool | Admits = False
    """None, all, or the hosts and ports that a function admits."""
    ports: tuple[int, ...] = ()
    """Ports of this machine's loopback that `network` may admit. The command finds those on its own loopback."""
    keeps_files: bool = False
    """Grants the whole disk. `read` and `write` then say where to search for `.env` files and repositories."""
    also_searched: tuple[str, ...] = ()
    """With `keeps_files`: more folders to search for `.env` files and stores, up to a bound."""


class Unavailable(Exception):
    """The command could not be confined, so it did not run."""


def is_dotenv(name: str) -> bool:
    """Whether a file of this name holds keys. Letter case is ignored, as some file systems ignore it."""
    name = name.casefold()
    return name == ".env" or (name.startswith(".env.") and name not in _TEMPLATES)
