"""The tries of one model request: each sending of it to its provider, and how that went."""

from collections.abc import Callable

from kavach.ai.messages import Fault, Usage


class Try:
    """One sending of a request. Until it ends, it counts as one that broke off."""

    __slots__ = ("fault", "is_over", "may_be_billed", "usage")

    def __init__(self, usage: Callable[[], Usage]) -> None:
        self.usage = usage  # gives what is known of it so far
        self.fault: Fault | None = None
        self.is_over = False
        self.may_be_billed = True  # although it gave no answer


class Tries:
    """The tries of one request, in order. `on_change` hears that one has begun or ended, and must not wait."""

    def __init__(self) -> None:
        self.made: list[Try] = []
        self.replayed: list[Usage] = []  # what those that broke off had used, for an outcome from a journal
        self.on_change: Callable[[Try], None] | None = None

    @property
    def unanswered(self) -> list[Usage]:
        """What is known of the usage of each that the provider may bill although it gave no answer."""
        return self.replayed or [each.usage() for each in self.made if each.may_be_billed]

    def begin(self, known: Callable[[], Usage] = Usage) -> None:
        self.made.append(Try(known))
        if self.on_change:
            self.on_change(self.made[-1])

    def end(self, outcome: object, has_left: bool = True, broke_off: bool = False) -> None:
        """A try that the provider turned away, as with a 429, has used nothing, unless its connection `broke_off`."""
        last = self.made[-1]
        last.is_over, last.fault = True, outcome if isinstance(outcome, Fault) else None
        is_turned_away = last.fault is not None and 300 <= last.fault.status < 500 and last.fault.status != 408
        last.may_be_billed = has_left and last.fault is not None and (broke_off or not is_turned_away)
        if self.on_change:
            self.on_change(last)
