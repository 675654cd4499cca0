"""The address of a database: its passwords, its driver, and the guards on a SQLite file."""

import os
import re
from urllib.parse import unquote

from kavach.agents.context import AgentContext
from kavach.extras import needs_extra
from kavach.interp.confinements import confinements
from kavach.interp.effects import Call, Direct
from kavach.interp.machine import current_machine
from kavach.interp.running import located, lost_folder
from kavach.natives.fs.guards import Confined, Protected
from kavach.natives.fs.paths import resolved
from kavach.natives.sql.work import Driver, Trouble

MEMORY = "sqlite:///:memory:"
_SQLITE = "sqlite:///"
_POSTGRES = ("postgresql://", "postgres://")
_SECRET_OPTION = r"(?i)password|pwd|secret|_key$"
_HOW = "write `sqlite:///relative.db`, `sqlite:////absolute.db` or `postgresql://user:password@host/name`"


def split(url: str) -> tuple[str, dict[str, str]]:
    """The address without its passwords, and those by the names that PostgreSQL has for them.

    Of an address that no driver takes only the scheme is kept, since a password could be anywhere in it.
    """
    url = url.strip()
    if url.startswith(_SQLITE):
        path, mark, _ = url.partition("?")
        return path + mark, {}
    if not url.startswith(_POSTGRES):
        return (found[0] if (found := re.match(r"[\w+]+://", url)) else ""), {}
    scheme, _, rest = url.partition("://")
    passwords, kept = {}, []
    # A password may have an unescaped `@`, `/` or `?`. So it ends at the last `@` before the options.
    place, query = [*re.split(r"\?(?=[\w%]+=)", rest, maxsplit=1), ""][:2]
    login, at, host = place.rpartition("@")
    user, _, password = login.partition(":")
    if password:
        passwords["password"] = unquote(password)
    for option in filter(None, query.split("&")):
        name, _, value = option.partition("=")
        if re.search(_SECRET_OPTION, unquote(name)):
            passwords[unquote(name)] = unquote(value)
        else:
            kept.append(option)
    address = f"{scheme}://{user}{at}{host}{'?' * bool(kept)}{'&'.join(kept)}"
    has_odd_port = re.search(r":(?![0-9]*(?:,|$))", re.sub(r"\[.*?\]", "", host.partition("/")[0]))
    is_muddled = has_odd_port or any("=" not in each or ("@" in each and each[:5] != "user=") for each in kept)
    return (f"{scheme}:", {}) if is_muddled else (address, passwords)


class Drivers:
    """The databases that a run has used."""

    def __init__(self) -> None:
        self._open: dict[object, Driver] = {}
        self._protected: Protected | None = None
        self._unprotected: set[tuple[str, str, str]] = set()  # an access, a path, and where that led

    def of(self, address: str, passwords: dict[str, str], writes: bool, call: Call) -> Driver:
        """Call it while `call` runs, as a SQLite file is judged by the folders that bind it."""
        if address.startswith(_POSTGRES):
            key: object = address, *passwords.items()
        elif address == MEMORY:
            key = address
        elif address.startswith(_SQLITE) and address != _SQLITE and not address.endswith("?"):
            key = self._judged(address.removeprefix(_SQLITE), "Fs.write" if writes else "Fs.read", call)
        else:
            why = "takes no options after `?`" if address.endswith("?") else f"is not understood: {_HOW}"
            raise Trouble("Failed", f"the database's address {why}")
        if key not in self._open:
            self._open[key] = _driver(address, passwords, str(key))
        return self._open[key]

    def keep(self, driver: Driver) -> Driver:
        """Closes it when the run ends."""
        return self._open.setdefault(driver, driver)

    def _judged(self, path: str, access: str, call: Call) -> str:
        """Where the path really leads, if `std.fs` would let an agent at it with the same folders."""
        try:
            whole = located(path)
            real = os.path.realpath(whole)
            if is_new := (access, whole, real) not in self._unprotected:
                real = resolved(path)
        except (OSError, ValueError):
            raise Trouble("Failed", "the database's path leads nowhere") from None
        if why := lost_folder(path):
            raise Trouble("Failed", why)
        as_file = Call(access, "open")
        if is_new and not self._guard().allows(as_file, path):
            raise Trouble("Denied", f"{path} is a protected path, such as an agent's own store")
        self._unprotected.add((access, whole, real))
        for each in (*call.confinements, *confinements()):
            has_folders = any(grant.root is not None for grant in each.files)
            if has_folders and not Confined(Direct(), each.files).allows(as_file, real):
                whose = f"agent `{each.agent}` may use" if each.agent else "`uses` allows"
                folder = os.path.dirname(path) or path
                raise Trouble("Denied", f'{path} is outside the folders that {whose}: add `{access}("{folder}")`')
        return real

    def _guard(self) -> Protected:
        if self._protected is None:
            paths = current_machine().local(AgentContext).off_limits()
            unreadable, unwritable = paths.secret_files + paths.secret_folders, paths.code_files + paths.code_folders
            self._protected = Protected(Direct(), unreadable, unwritable)
        return self._protected

    def close(self) -> None:
        for driver in self._open.values():
            driver.close()


def _driver(address: str, passwords: dict[str, str], path: str) -> Driver:
    if address.startswith(_SQLITE):
        from kavach.natives.sql.sqlite import File, Memory

        return Memory() if address == MEMORY else File(path)
    try:
        from kavach.natives.sql.postgres import Server
    except ImportError:
        raise Trouble("Failed", needs_extra("PostgreSQL", "postgres")) from None
    return Server(address, passwords)
