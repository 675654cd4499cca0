"""The folders and hosts to which an event's sender was confined, as the event's row stores them.

They are a JSON list with one list of grants for each `uses`, or no text at all if there are none. A folder stays as it
is written, so a relative one starts where the event began.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from kavach.agents.journal.outcomes import Unreadable
from kavach.check.symbols import Grant
from kavach.interp.running import current_machine

if TYPE_CHECKING:
    from kavach.interp.confinements import Confinement


def of_running_code() -> str:
    """For an event that it sends."""
    if not current_machine().has_confined:
        return ""
    from kavach.interp.confinements import uses_around

    return _saved(uses_around())


def narrowed(stored: str, resending: str) -> str:
    """For an event that a send runs again. It stays within those of each sender. Raises `Unreadable`."""
    return _saved(loaded(stored) + loaded(resending))


def loaded(stored: str) -> "tuple[Confinement, ...]":
    """Raises `Unreadable`."""
    return _parsed(stored) if stored else ()


@lru_cache(maxsize=64)
def _parsed(stored: str) -> "tuple[Confinement, ...]":
    import json

    from kavach.check.hosts import parse_pattern
    from kavach.interp.confinements import Confinement

    try:
        lists = [
            tuple([Grant(name, root, tuple(map(parse_pattern, hosts))) for name, root, hosts in grants])
            for grants in json.loads(stored)
        ]
    except (ValueError, TypeError):
        raise Unreadable("the folders and hosts to which its sender was confined cannot be read") from None
    return tuple(map(Confinement, lists))


def _saved(around: "Iterable[Confinement]") -> str:
    import json

    lists = [[[g.name, g.root, [*map(str, g.hosts)]] for g in each.grants] for each in dict.fromkeys(around)]
    return json.dumps(lists) if lists else ""
