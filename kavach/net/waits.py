"""How long to wait before a request is sent again. Model requests and `std.http` share these rules."""

import math
from collections.abc import Callable, Mapping

LONGEST_WAIT = 120.0  # seconds. A request that is asked to wait longer is not sent again
_LONGEST_BACKOFF = 8


def backoff(retries_made: int, chance: Callable[[], float]) -> float:
    """The seconds to wait when the server has not said. `chance` gives a random number from 0 to 1."""
    return min(1 << retries_made, _LONGEST_BACKOFF) * (1 + chance()) / 2


def wait_asked(headers: Mapping[str, str], now: float) -> float | None:
    """The seconds that a response asks for: infinite when it says not to resend, and None when it does not say."""
    if headers.get("x-should-retry", "").lower() == "false":
        return math.inf
    if (ms := _number(headers.get("retry-after-ms", ""))) is not None:
        return ms / 1000
    text = headers.get("retry-after")
    if text is None:
        return None
    if (seconds := _number(text)) is not None:
        return seconds
    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(text)
        return None if date is None else max(0.0, mktime_tz(date) - now)
    except (ValueError, OverflowError):
        return None


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if number >= 0 else None
