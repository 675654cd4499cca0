"""A bank behind an unreliable network. It honours idempotency keys, and keeps a ledger."""

from collections import Counter
from typing import NamedTuple

from kavach.interp.errors import Cancelled, Failure
from kavach.interp.machine import make
from kavach.interp.values import Value
from tests.simulator.facts import MINUTE, Attempted, Origin, Paid, Refund, Replied
from tests.simulator.world import World


class Fate(NamedTuple):
    """What becomes of a request."""

    name: str
    is_carried_out: bool
    status: int = 0  # or no response comes
    is_refusal: bool = False
    lasts: int = 0  # in milliseconds, beyond the usual


_ANSWERED = Fate("answered", True, 200)
_UNREADABLE = Fate("a 200 that cannot be read", True, 200)
_CLOSED = Fate("a 503 that says that nothing was done", False, 503, is_refusal=True)
_LOST = [
    Fate("the reply is lost", True),
    Fate("the request is lost", False),
    Fate("504 after paying", True, 504),
    Fate("504 before paying", False, 504),
    Fate("500 after paying", True, 500),
    Fate("408 after paying", True, 408),
    Fate("a hang after paying", True, lasts=MINUTE),
    Fate("a hang before paying", False, lasts=MINUTE),
    _UNREADABLE,
]
_TROUBLES = [
    *_LOST,
    Fate("answered late", True, 200, lasts=30_000),
    Fate("refused with 402", False, 402, is_refusal=True),
    Fate("refused with 429", False, 429, is_refusal=True),
    Fate("unreachable", False, is_refusal=True),
    _CLOSED,
]
_KEY_REUSED = Fate("refused, as the key had other arguments", False, 422, is_refusal=True)
_MOST_LOSSES_WHEN_SAFE = 2  # of one invoice, so that a handler's tries do not run out


class Payment(NamedTuple):
    origin: Origin
    refund: Refund
    receipt: str


class Bank:
    """The bank. People may read its `ledger`."""

    def __init__(self, world: World) -> None:
        self.ledger: list[Payment] = []
        self.confirmed: set[str] = set()  # the receipts that have reached a caller
        self._world = world
        self._by_key: dict[str, Payment] = {}
        self._attempts = 0
        self._losses: Counter[str] = Counter()

    def post(self, origin: Origin, body: bytes, key: str) -> Value:
        """Gives a `Response`, or fails with an `HttpError`, as `std.http` does."""
        world, (invoice, customer, amount) = self._world, body.decode().split("|")
        refund = Refund(invoice, customer, int(amount))
        attempt = self._attempts = self._attempts + 1
        world.note(Attempted(attempt, origin, refund, key))
        try:
            world.wait(world.chance.randint(5, 100))
            if world.is_killed:
                raise Cancelled
            fate, receipt = self._fate(refund, key), ""
            if fate.is_carried_out:
                receipt = (self._by_key.get(key) or self._pay(attempt, origin, refund, key)).receipt
            world.wait(world.chance.randint(5, 300) + fate.lasts)
        except Cancelled:
            world.note(Replied(attempt, "the caller has gone"))
            raise
        receipt = receipt if fate.status == 200 and fate is not _UNREADABLE else ""
        world.note(Replied(attempt, fate.name, receipt, fate.is_refusal))
        self.confirmed.add(receipt)
        if not fate.status:
            raise Failure(make(f"std.http.HttpError.{'Unreachable' if fate.is_refusal else 'Unknown'}", fate.name))
        return make(
            "std.http.Response", fate.status, {}, b"closed" if fate is _CLOSED else (receipt or "<html>").encode()
        )

    def _fate(self, refund: Refund, key: str) -> Fate:
        world = self._world
        if key in self._by_key and self._by_key[key].refund != refund:
            return _KEY_REUSED
        if not world.happens(world.plan.bank_trouble):
            return _ANSWERED
        if not world.plan.is_safe:
            return world.chance.choice(_TROUBLES)
        self._losses[refund.invoice] += 1
        return world.chance.choice(_LOST) if self._losses[refund.invoice] <= _MOST_LOSSES_WHEN_SAFE else _ANSWERED

    def _pay(self, attempt: int, origin: Origin, refund: Refund, key: str) -> Payment:
        payment = Payment(origin, refund, f"receipt{len(self.ledger) + 1}")
        self.ledger.append(payment)
        if key:
            self._by_key[key] = payment
        self._world.note(Paid(attempt, payment.receipt))
        return payment
