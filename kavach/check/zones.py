"""The names of time zones. They come from the `tzdata` package, so that every machine accepts the same ones."""

from functools import cache

from kavach.check.hints import did_you_mean

_EXAMPLE = 'write a name from the IANA database, such as "Europe/Berlin" or "America/New_York"'


@cache
def _names() -> frozenset[str]:
    from importlib.resources import files

    return frozenset(files("tzdata").joinpath("zones").read_text(encoding="utf-8").split())


def is_zone(name: str) -> bool:
    return name in _names()


def zone_hint(name: str) -> str:
    """For a name that is no zone's: the nearest that is, by the whole name or by its city."""
    wanted = name.strip().replace(" ", "_").lower()
    names = sorted(_names())
    same = [each for each in names if wanted in (each.lower(), each.lower().rpartition("/")[2])]
    if same:
        return f"did you mean `{same[0]}`?"
    is_place = "/" in wanted and not any(char.isdigit() for char in wanted)  # a misspelt offset is not guessed
    return (is_place and did_you_mean(wanted, names)) or _EXAMPLE


def why_not_zone(name: str) -> str | None:
    """None for the name of a zone. For any other, a message with a hint."""
    return None if is_zone(name) else f"there is no time zone `{name[:100]}`: {zone_hint(name)}"
