"""The system's folders, the secrets in them, and the system's programs that Kavach runs outside the sandbox."""

import os
import re
import stat
from collections.abc import Iterator

from kavach.sandbox.paths import text_of
from kavach.sandbox.policy import is_dotenv
from kavach.sandbox.search import Entries, Find, Kind, Search, status_of

FOLDERS = (
    *("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store"),
    *("/sys/devices/system/cpu", "/sys/fs/cgroup", "/var/cache/fontconfig"),
    "/etc/resolv.conf",  # often a link into /run
)
SOURCES = ("/usr/src", "/usr/local/src")  # where images keep their application
SETTINGS = ("/etc", "/usr/local/etc")
PROGRAMS = ("/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin")

_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO")
_MAY_SIGN_IN = {"npmrc", ".npmrc", "pip.conf", "uv.toml", "condarc", ".condarc", "gitconfig", "environment"}
_SIGNS_IN = re.compile(r"(?im)^[^#;\n]*(_auth|authorization|password|token|secret|_key|://[^/\s]+@|/t/)")


def program(name: str) -> str | None:
    """PATH is not asked, since it often names a folder that a confined command can write."""
    return next((path for folder in PROGRAMS if os.access(path := f"{folder}/{name}", os.X_OK)), None)


def certificates() -> list[str]:
    return [path for name in _CERTIFICATES if os.path.isabs(path := os.environ.get(name, "")) and os.path.isfile(path)]


def holds_credentials(path: str) -> bool:
    name = os.path.basename(path)
    if name in _MAY_SIGN_IN:
        return bool(_SIGNS_IN.search(text_of(path)))
    return (is_dotenv(name) or name in ("credentials", "credentials.toml", ".netrc")) and os.path.isfile(path)


def _private(_folder: str, entries: Entries) -> Iterator[Find]:
    for entry in entries:
        if not entry.is_symlink() and (status := status_of(entry.path)):
            is_for_all = status.st_mode & (stat.S_IXOTH if entry.is_dir() else stat.S_IROTH)
            if holds_credentials(entry.path) if is_for_all else os.access(entry.path, os.R_OK):
                yield Kind.PRIVATE, entry.path


_find_private = Search(_private)


def secrets() -> set[str]:
    """The settings that hold credentials, or that not every user may read. Root owns those, even in the sandbox."""
    finds = _find_private(map(os.path.realpath, SETTINGS))
    return {path for kind, path in finds if kind is Kind.PRIVATE and os.path.lexists(path)}
