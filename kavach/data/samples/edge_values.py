"""Makes up test values that lean toward where programs go wrong: zero, empty, and each side of a number in the code.

Every choice is one `draw` of a whole number, and a draw nearer to 0 makes a simpler value. So whoever shrinks the
draws shrinks the value, and knows nothing of types.
"""

from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from random import Random
from typing import NamedTuple, TypeVar

from kavach.check import tree
from kavach.check.types import Kind, Type
from kavach.data.samples.samples import NoSample, sample
from kavach.interp.equality import to_key
from kavach.interp.machine import current_machine
from kavach.interp.values import INT_MAX, INT_MIN, Char, KeySet, Value

T = TypeVar("T")
Draw = Callable[[int, int], int]  # a number from the first to the second, both included

_WIDE = 1_000_000
_FULL_DEPTH = 3
_LONGEST_TEXT = 10_000
_TRIES = 10
_LETTERS = "ab A0,.-/'\"\\{\n\té字😀"


class Landmarks(NamedTuple):
    """The numbers and texts that a program's code holds, near which test values are chosen."""

    numbers: Sequence[int | Decimal]
    texts: Sequence[str]


def landmarks(bodies: Iterable[tree.Node]) -> Landmarks:
    """The numbers and the short texts that are written in this code."""
    found = [node.value for body in bodies for node in tree.walk(body) if isinstance(node, tree.Value)]
    numbers = {Decimal(str(value)) for value in found if type(value) in (int, float, Decimal)} | {Decimal(0)}
    texts = {value for value in found if type(value) is str and len(value) <= 40} | {""}
    usable = [number for number in numbers if number.is_finite() and abs(number) <= INT_MAX]
    return Landmarks(sorted(usable, key=lambda n: (abs(n), n)), sorted(texts, key=lambda text: (len(text), text)))


class EdgeValues:
    """A generator of test values of any type."""

    def __init__(self, draw: Draw, marks: Landmarks) -> None:
        self.draw = draw
        self._marks = marks
        self._numbers: list[int | Decimal] = []  # those made so far, since `a < b` goes wrong where they meet

    def pick(self, options: Sequence[T]) -> T:
        return options[self.draw(0, len(options) - 1)]

    def value(self, type: Type, depth: int = 0) -> Value:
        """One that keeps its invariants. Raises `NoSample`."""
        match type.kind:
            case Kind.INT:
                return self.whole()
            case Kind.DECIMAL:
                return self.number(places=2)
            case Kind.FLOAT:
                return float(self.number(places=2))
            case Kind.BOOL:
                return bool(self.draw(0, 1))
            case Kind.STRING:
                return self.text()
            case Kind.CHAR:
                return Char(self.pick(_LETTERS))
            case Kind.BYTES:
                return bytes([self.draw(0, 255) for _ in self.several(depth)])
            case Kind.RANGE:
                return range(self.draw(-20, 20), self.draw(-20, 20))
            case Kind.OPTIONAL:
                return self.value(type.args[0], depth) if depth < _FULL_DEPTH and self.draw(0, 3) else None
            case Kind.TUPLE:
                return tuple([self.value(item, depth) for item in type.args]) or None
            case Kind.LIST:
                return [self.value(type.args[0], depth + 1) for _ in self.several(depth)]
            case Kind.SET:
                return KeySet({to_key(self.value(type.args[0], depth + 1)): None for _ in self.several(depth)})
            case Kind.MAP:
                key, item = type.args
                return {to_key(self.value(key, depth + 1)): self.value(item, depth + 1) for _ in self.several(depth)}
            case Kind.RECORD | Kind.UNION:
                return self._declared(type, depth)
        raise NoSample(f"cannot make up a value of `{type}`, which is not data")

    def several(self, depth: int) -> Iterable[None]:
        """One for each item of a collection. Each has a draw of its own, so any one can be shrunk away."""
        for _ in range(max(0, 4 * (_FULL_DEPTH - depth))):
            if not self.draw(0, 3):
                return
            yield None

    def whole(self) -> int:
        return max(INT_MIN, min(int(self.number(places=0)), INT_MAX))

    def number(self, places: int) -> Decimal:
        unit = Decimal(1).scaleb(-places * self.draw(0, 1)) if places else Decimal(1)
        way = self.draw(0, 4)
        if way <= 1:
            made = self.draw(-_WIDE, _WIDE) * unit if way == 0 else self.draw(-12, 12) * unit
        else:
            near = self._numbers if way == 2 and self._numbers else self._marks.numbers
            made = self.pick(near) + self.draw(-1, 1) * unit
        self._numbers.append(made)
        return made

    def text(self) -> str:
        way = self.draw(0, 3)
        if way == 3:
            lengths = [int(number) for number in self._marks.numbers if 0 <= number <= _LONGEST_TEXT]
            return self.pick(_LETTERS) * (self.pick(lengths or [0]) + self.draw(-1, 1))
        start = self.pick(self._marks.texts) if way == 2 else ""
        return start + "".join([self.pick(_LETTERS) for _ in self.several(0)])

    def _declared(self, type: Type, depth: int) -> Value:
        """The library's types have rules that only its natives know, so they come from the plausible samples."""
        machine, definition = current_machine(), type.definition
        is_open = not definition.in_library or definition.qualified == "Duration"
        for _ in range(_TRIES if is_open and depth <= _FULL_DEPTH else 0):
            variant = self.pick(definition.variants)
            record = machine.record_class(variant)([self.value(t, depth + 1) for t in type.field_types(variant)])
            if machine.broken_invariant(record) is None:
                return record
        return sample(type, Random(self.draw(0, _WIDE)))
