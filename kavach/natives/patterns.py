"""Regular expressions in RE2's syntax, on UTF-8 bytes, for `std.regex` and the workspace's `search`.

It calls RE2's binding directly. The wrapper around it, which imitates `re`, costs three times the search itself for
each match, and miscounts characters once a match falls inside one.
"""

from collections.abc import Callable
from functools import lru_cache, partial

from re2 import _re2  # type: ignore[import-untyped]

Span = tuple[int, int]  # where something starts and ends, or (-1, -1) if it did not match


class BadPattern(Exception):
    """The error for a pattern that RE2 refuses. It says why."""


class Pattern:
    """A compiled pattern. `search(data, start, stop)` gives the span of the first match, then that of each group."""

    def __init__(self, pattern: str, with_groups: bool) -> None:
        options = _re2.RE2.Options()
        options.log_errors = False
        options.never_capture = not with_groups  # which spares a second, slower pass over each match
        regex = _re2.RE2(pattern.encode(), options)
        if not regex.ok():
            raise BadPattern(regex.error().decode(errors="replace"))
        self.search: Callable[[bytes, int, int], list[Span]] = partial(regex.Match, _re2.RE2.Anchor.UNANCHORED)
        self.group_count: int = regex.NumberOfCapturingGroups()
        named = sorted(regex.NamedCapturingGroups(), key=lambda group: group[1])
        self.group_numbers: dict[str, int] = {name.decode(): number for name, number in named}


compiled = lru_cache(maxsize=128)(Pattern)
