"""The names of time zones. They come from the `tzdata` package, so that every machine accepts the same ones."""

import re
from functools import cache

from kavach.check.hints import did_you_mean

_EXAMPLE = 'write a name from the IANA database, such as "Europe/Berlin" or "America/New_York"'

_ABBREVIATED = {"E": "America/New_York", "C": "America/Chicago", "M": "America/Denver", "P": "America/Los_Angeles"}
_MISLEADING = {"EST", "MST"}  # the database has these, but with no summer time, unlike the places that people mean


@cache
def _names() -> frozenset[str]:
    from importlib.resources import files

    return frozenset(files("tzdata").joinpath("zones").read_text(encoding="utf-8").split()) - _MISLEADING


def is_zone(name: str) -> bool:
    return name in _names()


def zone_hint(name: str) -> str:
    """For a name that is no zone's: the nearest that is, by the whole name or by its city."""
    wanted = name.strip().replace(" ", "_").lower()
    if re.fullmatch("[ecmp][sd]?t", wanted):
        return f"name a place, such as `{_ABBREVIATED[wanted[0].upper()]}`, so that summer time is followed"
    names = sorted(_names())
    same = [each for each in names if wanted in (each.lower(), each.lower().rpartition("/")[2])]
    if same:
        return f"did you mean `{min(same, key=len)}`?"
    is_place = "/" in wanted and not any(char.isdigit() for char in wanted)  # a misspelt offset is not guessed
    return (is_place and did_you_mean(wanted, names)) or _EXAMPLE
