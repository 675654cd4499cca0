"""What a seed chooses before its history begins: the program, the claims, and how often each thing goes wrong."""

from itertools import product
from random import Random
from typing import NamedTuple

from tests.simulator.facts import WINDOWS, Limit, Refund, Rules, Terms
from tests.simulator.programs import FIELDS, HANDLERS, IN_TWO_PARTS, WITH_MODEL, Edition

_MEASURES = [(False, False), (False, True), (True, True)]  # whether a limit counts calls, and is by customer
_SHAPES = list(product(_MEASURES, [False, True], [True, False], [False, True], HANDLERS))
SHAPES = len(_SHAPES)
"""Seeds that are equal modulo this number draw on the same few programs, so it is quicker to run them together."""

_SEEDS_A_STYLE = 50 * SHAPES  # after which each shape has another `2 of`, `held` and way of writing its threshold
_THRESHOLDS = [100, 300]
_AMOUNTS = [40, 90, 150, 250, 400]


class Plan(NamedTuple):
    """Each rate is its own draw, so that some histories are all of one trouble and some have a little of each."""

    edition: Edition
    is_safe: bool
    claims: list[Refund]  # a claim's id is its position
    client: str  # how they send
    steps: int
    bank_trouble: float
    model_trouble: float
    stop_rate: float
    edit_rate: float
    denial_rate: float
    order_rate: float  # of pauses and cancels
    restore_rate: float
    edits_only_rules: bool

    @property
    def has_model(self) -> bool:
        return self.edition.kind in WITH_MODEL

    @property
    def terms(self) -> Terms:
        kind, has_keys = self.edition.kind, self.edition.is_keyed or self.edition.has_front
        return Terms(has_keys, kind == "chatting", kind in ("hurried", "split"), kind != "plain", self.is_safe)

    def invoices(self, claim: int) -> list[str]:
        """Those that the handler pays for a claim."""
        invoice = self.claims[claim].invoice
        return [f"{invoice}a", f"{invoice}b"] if self.edition.kind in IN_TWO_PARTS else [invoice]


def plan_of(seed: int, chance: Random) -> Plan:
    _, has_front, is_keyed, is_idempotent, kind = _SHAPES[seed % SHAPES]
    has_keys = is_keyed or has_front
    is_safe = is_idempotent and (has_keys or kind != "plain") and chance.random() < 0.3
    threshold = chance.choice([None, *_THRESHOLDS])
    rules = Rules() if is_safe else Rules(threshold, chance.choice([None, _limit(seed, chance)]))
    of_shape = Random(seed % SHAPES + seed // _SEEDS_A_STYLE * SHAPES)
    rules = rules._replace(people=of_shape.choice([1, 1, 2]), held=of_shape.choice([None, None, None, 1]))
    claims: list[Refund] = []
    for number in range(chance.randint(1, 5)):
        has_twin = claims and is_keyed and kind != "chatting" and chance.random() < 0.15
        fresh = Refund(f"inv{number}", chance.choice(["ada", "bob"]), chance.choice(_AMOUNTS))
        claims.append(chance.choice(claims) if has_twin else fresh)
    return Plan(
        Edition(kind, is_keyed, is_idempotent, has_front, rules, writes_threshold=of_shape.random() < 0.3),
        is_safe,
        claims,
        client="polling" if is_safe and not has_keys else chance.choice(["calling", "polling", "waiting"]),
        steps=chance.randint(8, 40),
        bank_trouble=chance.choice([0.5, 0.9] if is_safe else [0.1, 0.4, 0.7]),
        model_trouble=0 if is_safe else chance.choice([0, 0.2, 0.5]),
        stop_rate=chance.choice([0, 0.1, 0.3]),
        edit_rate=chance.choice([0, 0.5, 0.9]),
        denial_rate=chance.choice([0, 0.2, 0.6]),
        order_rate=0 if is_safe else chance.choice([0, 0.08, 0.25]),
        restore_rate=0 if is_safe else chance.choice([0, 0, 0.4]),
        edits_only_rules=seed % 5 == 0,
    )


def _limit(seed: int, chance: Random) -> Limit:
    (counts_calls, is_by_customer), *_ = _SHAPES[seed % SHAPES]
    bound = chance.choice([1, 2] if counts_calls else [300, 500, 900])
    return Limit(counts_calls, bound, chance.choice(list(WINDOWS)), is_by_customer)


def edited(plan: Plan, editions: list[Edition], seed: int, chance: Random) -> tuple[str, Edition]:
    """What one more edit changes, and the edition after it. `editions` are those so far."""
    edition = editions[-1]
    harmless = {
        "the order of calls": edition._replace(is_reordered=not edition.is_reordered),
        "a new handler": edition._replace(has_ping=not edition.has_ping),
    }
    if plan.has_model:
        harmless["a prompt"] = edition._replace(verb=_other(edition.verb, "Refund", "Please refund"))
    if len(editions) > 1:
        harmless["a rollback"] = editions[-2]
    draw = 1 if plan.edits_only_rules else chance.random()
    if plan.is_safe or draw < 0.35:
        return chance.choice(list(harmless.items()))
    if draw < 0.5:
        return "a record's field", edition._replace(field=chance.choice([f for f in FIELDS if f != edition.field]))
    if draw < 0.62:
        return "a name", chance.choice(_renamed(edition))
    return "a rule", edition._replace(rules=chance.choice(_other_rules(edition.rules, _limit(seed, chance))))


def may_strand(first: Edition, second: Edition) -> bool:
    """Whether an event of one may have a call that cannot be made under the other."""
    is_unfit = (first.field, second.field) in [("none", "required"), ("required", "none"), ("optional", "none")]
    return is_unfit or any(getattr(first, name) != getattr(second, name) for name in ("amount", "handler", "agent"))


def _other_rules(rules: Rules, other: Limit) -> list[Rules]:
    limit = rules.limit or other
    return [
        *[rules._replace(threshold=each) for each in [None, *_THRESHOLDS] if each != rules.threshold],
        rules._replace(people=3 - rules.people),
        rules._replace(held=None if rules.held else 1),
        rules._replace(limit=None if rules.limit else other),
        rules._replace(limit=limit._replace(bound=other.bound)),
        *[rules._replace(limit=limit._replace(window=each)) for each in WINDOWS if each != limit.window],
    ]


def _renamed(edition: Edition) -> list[Edition]:
    return [
        edition._replace(amount=_other(edition.amount, "amount", "value")),
        edition._replace(handler=_other(edition.handler, "claim", "handle")),
        edition._replace(agent=_other(edition.agent, "Desk", "Till")),
    ]


def _other(name: str, first: str, second: str) -> str:
    return second if name == first else first
