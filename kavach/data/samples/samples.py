"""Makes up plausible values of a type from a seed, for dry runs. They should read well and never pass for real data.

A record's fields are drawn by their names and doc comments. If that breaks an invariant, the fields that the
invariants speak of are drawn again within the limits found there (`rules.py`).
"""

import math
import operator
from decimal import Decimal
from fractions import Fraction
from random import Random

from kavach.check.types import NUMBERS, Kind, Type, Variant
from kavach.data.samples.rules import Rule, Rules
from kavach.data.samples.words import Label, range_for, text_for
from kavach.data.scalars import DATE, DATE_TIME
from kavach.interp.equality import to_key
from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.values import INT_MAX, INT_MIN, Char, ErrorValue, KeySet, Record, Value

CANDIDATES = 100
_FULL_DEPTH = 4  # below it, values end as soon as their types allow
_MAX_DEPTH = 64
_MAX_LENGTH = 10_000
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq}

Limits = list[tuple[str, Value]]  # each a comparison and its other side


class NoSample(Exception):
    """The error for a type of which no value could be made up. The message says why."""


def sample(type: Type, rng: Random, name: str = "") -> Value:
    """A value of `type` that keeps its invariants. `name` is what the value is called, as a field would be."""
    return _Sampler(rng).value(type, Label(name), 0)


class _Sampler:
    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.machine = current_machine()

    def value(self, type: Type, label: Label, depth: int) -> Value:
        rng, full = self.rng, depth < _FULL_DEPTH
        match type.kind:
            case Kind.INT | Kind.FLOAT | Kind.DECIMAL:
                return self._number(type.kind, range_for(label), [])
            case Kind.BOOL:
                return rng.random() < 0.5
            case Kind.STRING:
                return text_for(label, rng)
            case Kind.CHAR:
                return Char(rng.choice("ABCDEF"))
            case Kind.BYTES:
                return text_for(label, rng).encode()
            case Kind.RANGE:
                return range(rng.randint(1, 3))
            case Kind.ERROR:
                return ErrorValue("a sample error")
            case Kind.OPTIONAL:
                return self.value(type.args[0], label, depth) if full and rng.random() < 0.7 else None
            case Kind.TUPLE:
                return tuple([self.value(item, label, depth) for item in type.args]) or None
            case Kind.LIST:
                return self._items(type.args[0], label, depth, rng.randint(2, 3) if full else 0)
            case Kind.SET:
                return KeySet({to_key(item): None for item in self._items(type.args[0], label, depth, 2 * full)})
            case Kind.MAP:
                keys = self._items(type.args[0], Label("key"), depth, 2 * full)
                return {to_key(key): self.value(type.args[1], label, depth + 1) for key in keys}
            case Kind.RECORD | Kind.UNION:
                return self._declared(type, label, depth)
        raise NoSample(f"cannot make up a value of `{type}`, which is not data")

    def _items(self, type: Type, label: Label, depth: int, count: int) -> list[Value]:
        return [self.value(type, label, depth + 1) for _ in range(count)]

    def _declared(self, type: Type, label: Label, depth: int) -> Value:
        rng, variants = self.rng, type.definition.variants
        if depth > _MAX_DEPTH:
            raise NoSample(f"cannot make up a value of `{type}`, which always holds another")
        fields: list[Value]
        match name := type.definition.qualified:
            case "Json":
                return make("Json.Object", {"sample": make("Json.Boolean", True)})
            case "Duration":
                fields = [rng.choice([1, 5, 15, 30]) * 60_000]
            case _ if name in (DATE, DATE_TIME):
                time = [rng.randint(9, 17), rng.choice([0, 15, 30, 45]), 0, 0] if name == DATE_TIME else []
                fields = [2026, rng.randint(1, 12), rng.randint(1, 28), *time]
            case "Outcome":
                fields = [self.value(type.args[0], label, depth)]
            case _:
                if depth >= _FULL_DEPTH and len(variants) > 1:
                    variants = [v for v in variants if _can_end(type, v, frozenset([type]))] or variants
                return self._record(type, variants, depth)
        return self.machine.record_class(variants[0])(fields)

    def _record(self, type: Type, variants: list[Variant], depth: int) -> Record:
        for _ in range(CANDIDATES):
            variant = self.rng.choice(variants)
            places = [(t, Label(f.name, f.doc)) for f, t in zip(variant.fields, type.field_types(variant), strict=True)]
            record = self.machine.record_class(variant)([self.value(t, label, depth + 1) for t, label in places])
            broken = self.machine.broken_invariant(record)
            if broken:
                rules = self.machine.local(Rules).pick(self.machine.program.invariants[variant], self.rng)
                ruled = sorted({rule.field for rule in rules})
                for index in self.rng.sample(ruled, len(ruled)) + ruled:  # one field's limits may depend on another
                    own = [rule for rule in rules if rule.field == index]
                    record[index] = self._mended(record, index, own, *places[index], depth + 1)
                broken = self.machine.broken_invariant(record)
            if not broken:
                return record
        raise NoSample(
            f"cannot make up a value of `{type}`: all {CANDIDATES} candidates broke an invariant, such as `{broken}`"
        )

    def _mended(self, record: Record, index: int, rules: list[Rule], type: Type, label: Label, depth: int) -> Value:
        """The field's value, changed where it breaks one of its rules."""
        value = record[index]
        try:
            sides = [(rule, self.machine.evaluate(rule.other, record)) for rule in rules]
        except Panic:  # as `items[0]` does on an empty list
            return value
        lengths = [(rule.op, other) for rule, other in sides if rule.of_length and rule.op in _COMPARISONS]
        limits = [(rule.op, other) for rule, other in sides if not rule.of_length]
        for op, other in limits:
            if op == "==":
                return value if other is None and type.kind is not Kind.OPTIONAL else other
            if op == "in" and other:
                return self.rng.choice(other)
        ordered = [(op, other) for op, other in limits if op in _COMPARISONS]
        if not _within(value, ordered):
            if type.kind in NUMBERS:
                return self._number(type.kind, range_for(label), ordered)
            return self.rng.choice([self.value(type, label, depth), *[other for _, other in ordered]])
        if lengths and not _within(len(value), lengths):
            length = max(0, min(self._number(Kind.INT, (1, len(value) + 1), lengths), _MAX_LENGTH))
            if type.kind is Kind.LIST:
                return self._items(type.args[0], label, depth, length)
            value = (f"{value} " * length)[:length]
        for op, other in limits:
            if op == "starts_with" and not value.startswith(other):
                value = other + value
            elif (op == "ends_with" and not value.endswith(other)) or (op == "contains" and other not in value):
                value += other
        return value

    def _number(self, kind: Kind, usual: tuple[float, float], limits: Limits) -> Value:
        """A number in the usual range as far as the limits allow, with no more places than they need."""
        for places in [0] if kind is Kind.INT else [2, 4, 8, 16]:
            low, high = _steps_within(limits, 10**places)
            if low <= high:
                break
        first, last = math.ceil(usual[0] * 10**places), math.floor(usual[1] * 10**places)
        width = max(last - first, 0)
        if first > high or last < low or first > last:
            first, last = (low, low + width) if last < low else (min(high, first) - width, min(high, first))
        steps = self.rng.randint(*sorted([max(first, low), min(last, high)]))
        if kind is Kind.INT:
            return max(INT_MIN, min(steps, INT_MAX))
        return steps / 10**places if kind is Kind.FLOAT else Decimal(f"{steps}e-{places}")


def _within(value: Value, limits: Limits) -> bool:
    return all(_COMPARISONS[op](value, other) for op, other in limits)


def _steps_within(limits: Limits, scale: int) -> tuple[int, int]:
    """The least and the greatest count of `1 / scale` that keep the limits."""
    low, high = INT_MIN * scale, INT_MAX * scale
    for op, other in limits:
        if other == other and INT_MIN <= other <= INT_MAX:  # not NaN, and not so far out that it limits nothing
            edge = Fraction(str(other)) * scale
            if op in (">", ">=", "=="):
                low = max(low, math.floor(edge) + 1 if op == ">" else math.ceil(edge))
            if op in ("<", "<=", "=="):
                high = min(high, math.ceil(edge) - 1 if op == "<" else math.floor(edge))
    return low, high


def _can_end(type: Type, variant: Variant, around: frozenset[Type]) -> bool:
    """Whether the variant has a value that holds none of the types `around` it."""
    return all(_has_an_end(part, around) for part in type.field_types(variant))


def _has_an_end(type: Type, around: frozenset[Type]) -> bool:
    if type.kind is Kind.TUPLE:
        return all(_has_an_end(item, around) for item in type.args)
    if type in around or len(around) > _MAX_DEPTH:
        return False
    variants = type.definition.variants
    return not variants or any(_can_end(type, variant, around | {type}) for variant in variants)
