"""Times and untrusted text, as an agent's messages show them."""

from time import gmtime, strftime

from kavach.syntax.hidden import one_line as one_line

_UNITS = (("day", 86_400_000), ("hour", 3_600_000), ("minute", 60_000), ("second", 1_000))


def duration(ms: int) -> str:
    """In the largest unit that is exact: `2 days`, `90 seconds`."""
    for unit, size in _UNITS:
        if ms and ms % size == 0:
            return f"{ms // size} {unit}" + "s" * (ms != size)
    return f"{ms} ms"


def moment(ms: int) -> str:
    """ISO 8601, in UTC. A time past the year 9999 shows as its end."""
    seconds, rest = divmod(min(ms, 253_402_300_799_999), 1000)
    return f"{strftime('%Y-%m-%dT%H:%M:%S', gmtime(seconds))}.{rest:03}Z"


def not_in_time(role: str) -> str:
    """How the refusal of a call begins whose request has expired."""
    return f"not approved by {role} within"


def with_why(role: str, why: str) -> str:
    return f"{role} ({why})" if why else role


def when(ms: int) -> str:
    return f"{moment(ms)[:19].replace('T', ' ')} UTC"


def clipped(text: str, most: int) -> str:
    """Keeps the last character, which closes a value."""
    return text if len(text) <= most else f"{text[: most - 2]}…{text[-1]}"
