"""The ways in which Kavach code ends early, as Python exceptions."""

from __future__ import annotations

from collections.abc import Callable

from kavach.check.tree import Contract
from kavach.interp.values import ErrorValue, Value
from kavach.named_tuple import NamedTuple
from kavach.syntax.source import Span

SECRET = "<secret>"
PANIC_MARK = "panicked: "  # how a panic's summary begins. Stores have no other sign of one

_LONGEST_CYCLE = 8
_MOST_CALLERS = 30


class Failure(Exception):
    """A Kavach error on its way to a `catch`. `value` has the type that the failing function declares."""

    def __init__(self, value: Value, context: tuple[str, ...] = ()) -> None:
        self.value = value
        self.context = context

    @property
    def cause(self) -> Value:
        """The record or the text, without any context."""
        return self.value.value if isinstance(self.value, ErrorValue) else self.value

    @property
    def error(self) -> Value:
        """The value as an `Error`, which keeps the context."""
        if not self.context:
            return self.value
        if type(self.value) is ErrorValue:
            return ErrorValue(self.value.value, self.context + self.value.context)
        return ErrorValue(self.value, self.context)


class Away(Failure):
    """The failure of a call that surely did nothing, as its server is away. An agent may wait, and make it again."""

    def __init__(self, value: Value, server: str, why: str) -> None:
        super().__init__(value)
        self.server, self.why = server, why  # as a person is told them


class Site(NamedTuple):
    """A place in the program, and the name of the function that holds it."""

    span: Span
    function: str


class Panic(Exception):
    """A bug in the program. It gathers `sites` as it unwinds: where it happened, then the callers."""

    def __init__(self, message: str, notes: list[str] | None = None, hint: str = "") -> None:
        self.message = message
        self.notes = notes or []  # such as the values in a broken contract
        self.hint = hint
        self.sites: list[Site] = []

    def __str__(self) -> str:
        return self.message

    def at(self, site: Site | None) -> Panic:
        """Adds the next place outward. Code of the standard library has none, so its caller gets the blame."""
        if site is not None:
            self.sites.append(site)
        return self

    def mask(self, hide: Callable[[str], str]) -> None:
        self.message, self.notes, self.hint = hide(self.message), list(map(hide, self.notes)), hide(self.hint)

    @property
    def located(self) -> str:
        """The message, and where it happened."""
        return self.message + (f" at {self.sites[0].span.place}" if self.sites else "")

    @property
    def summary(self) -> str:
        """What a wait for the panicked task fails with."""
        return PANIC_MARK + self.located

    def report(self, callers: bool = True) -> str:
        """The text for standard error, without the last line break."""
        return f"panic: {self.details(callers)}"

    def details(self, callers: bool = True) -> str:
        """The report without its label."""
        return "\n".join(self.lines(callers, label=""))

    def lines(self, callers: bool = True, label: str = "panic: ") -> list[str]:
        lines = [label + self.message]
        lines += [f"  at {site.span.place}" for site in self.sites[:1]]
        lines += [f"  {note}" for note in self.notes]
        lines += [f"  hint: {self.hint}"] if self.hint else []
        if callers:
            lines += _collapse([f"  called from {site.function} ({site.span.place})" for site in self.sites[1:]])
        return lines


class OverLimit(Panic):
    """A number or a value that is too large for its type, for a limit of ours, or for the memory."""


class ContractBroken(Panic):
    """A `require`, an `ensure` or an `invariant` that does not hold."""

    def __init__(self, clause: Contract, notes: list[str]) -> None:
        super().__init__(f"contract failed: {clause.word} {clause.text}", notes)
        self.clause = clause


class AssertionFailed(Panic):
    """An `assert` or an `example` that does not hold."""


class NotRecorded(AssertionFailed):
    """A model request that the recording being replayed does not hold."""


class NotDone(Exception):
    """A command cannot do what it was asked. Its arguments are a message, and perhaps a hint."""


class Exit(BaseException):
    """Ends the whole run with an exit code."""

    def __init__(self, code: int) -> None:
        self.code = code


class Interrupted(Exit):
    """SIGINT or SIGTERM ended the run."""


class Cancelled(BaseException):
    """Unwinds a task that was cancelled or ran past its deadline. Clean up after it, but never swallow it."""


def _collapse(lines: list[str]) -> list[str]:
    """Shows a run of recursive calls once, with a count, and leaves out the middle of what is still too long."""
    shown: list[str] = []
    start = 0
    while start < len(lines):
        size, rounds = _cycle_at(lines, start)
        shown += lines[start : start + size]
        if rounds > 1:
            what = "line" if size == 1 else f"{size} lines"
            shown.append(f"  ... the {what} above {rounds - 1} more times")
        start += size * rounds
    if len(shown) > _MOST_CALLERS:
        half = _MOST_CALLERS // 2
        shown[half:-half] = ["  ... more callers"]
    return shown


def _cycle_at(lines: list[str], start: int) -> tuple[int, int]:
    """The size of the shortest group that comes three or more times in a row from `start`, and how many times."""
    for size in range(1, _LONGEST_CYCLE + 1):
        group = lines[start : start + size]
        rounds = 1
        while lines[start + rounds * size : start + (rounds + 1) * size] == group:
            rounds += 1
        if rounds >= 3:
            return size, rounds
    return 1, 1
