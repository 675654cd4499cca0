"""Type variables, and the two relations between types: "is the same" and "fits".

A number literal starts as a variable that only a number can replace. Its name is the type that it becomes if nothing
decides, which is also how it reads in a message.

Because values are never shared, containers are covariant: a `[Int]` fits a `[Int?]`. No fit needs a conversion.
"""

from collections.abc import Callable, Hashable

from kavach.check.types import ERROR, FLOAT, INT, NEVER, Definition, Kind, Type, optional

ANY, WHOLE, FRACTION = "_", "Int", "Float"
MOST_PARTS = 5_000

_ACCEPTS = {WHOLE: (Kind.INT, Kind.FLOAT, Kind.DECIMAL), FRACTION: (Kind.FLOAT, Kind.DECIMAL)}
_NARROWNESS = {ANY: 0, WHOLE: 1, FRACTION: 2}
_DEFAULTS = {ANY: NEVER, WHOLE: INT, FRACTION: FLOAT}
_COVARIANT = (Kind.LIST, Kind.TUPLE, Kind.OPTIONAL, Kind.MAP, Kind.SET)


class TooComplex(Exception):
    """A type has more than MOST_PARTS parts. A few lines can double one without end."""


class Solver:
    def __init__(self, implements: Callable[[Type, Definition], bool], seeds: dict[Hashable, Type]) -> None:
        self._implements = implements
        self._seeds = seeds
        self._bound: dict[Definition, Type] = {}
        self._trail: list[Definition] = []
        self._budget = 0
        self.origins: dict[Definition, Hashable] = {}

    def fresh(self, origin: Hashable = None, name: str = ANY) -> Type:
        """A new variable, or what an earlier pass learned of the one from the same `origin`."""
        if (seed := self._seeds.get(origin)) is not None:
            return self._renew(seed, origin)
        return self._variable(origin, name)

    def _variable(self, origin: Hashable, name: str) -> Type:
        variable = Definition(Kind.VARIABLE, name)
        if origin is not None:
            self.origins[variable] = origin
        return Type(variable)

    def _renew(self, seed: Type, origin: Hashable) -> Type:
        if seed.kind is Kind.VARIABLE:
            return self._variable(origin, seed.definition.name)
        args = [self._renew(self._seeds.get((origin, i), arg), (origin, i)) for i, arg in enumerate(seed.args)]
        return Type(seed.definition, tuple(args))

    def head(self, type: Type) -> Type:
        """`type`, worked out far enough to read its kind."""
        first = type.definition
        while (next := self._bound.get(type.definition)) is not None:
            type = next
        if first is not type.definition and not self._trail:
            self._bound[first] = type
        if type.definition.kind is Kind.OPTIONAL and (inner := self.head(type.args[0])).kind is Kind.OPTIONAL:
            return inner
        return type

    def is_open(self, type: Type) -> bool:
        """Whether nothing at all is known of it."""
        head = self.head(type).definition
        return head.kind is Kind.VARIABLE and head.name == ANY

    def present(self, type: Type) -> Type:
        """The head of `T`, for both `T` and `T?`."""
        type = self.head(type)
        return self.head(type.args[0]) if type.kind is Kind.OPTIONAL else type

    def resolve(self, type: Type, settle: bool = False) -> Type:
        """`type` worked out at every depth. With `settle`, the variables that are left take their defaults."""
        self._budget = MOST_PARTS
        return self._resolve(type, settle)

    def _resolve(self, type: Type, settle: bool) -> Type:
        self._budget -= 1
        if self._budget < 0:
            raise TooComplex
        type = self.head(type)
        if type.args:
            return Type(type.definition, tuple([self._resolve(arg, settle) for arg in type.args]))
        return _DEFAULTS[type.definition.name] if settle and type.kind is Kind.VARIABLE else type

    def unify(self, a: Type, b: Type) -> bool:
        """Makes the two the same, or changes nothing."""
        return self._commit(self._unify(a, b))

    def fits(self, actual: Type, expected: Type) -> bool:
        """Makes a value of `actual` usable as an `expected`, or changes nothing."""
        return self._commit(self._fits(actual, expected))

    def could_fit(self, actual: Type, expected: Type) -> bool:
        possible = self._fits(actual, expected)
        self._commit(False)
        return possible

    def join(self, a: Type, b: Type) -> Type | None:
        """A type that holds both, as the branches of an `if` need."""
        a, b = self.head(a), self.head(b)
        if Kind.NEVER in (a.kind, b.kind):
            return a if b.kind is Kind.NEVER else b
        if (a.kind is Kind.OPTIONAL) != (b.kind is Kind.OPTIONAL) and not self.is_open(a) and not self.is_open(b):
            inner = self.join(self.present(a), self.present(b))
            return inner and optional(inner)
        if self.fits(b, a):
            return a
        if self.fits(a, b):
            return b
        if a.definition is b.definition and a.kind in _COVARIANT and len(a.args) == len(b.args):
            parts = [part for x, y in zip(a.args, b.args, strict=True) if (part := self.join(x, y))]
            return Type(a.definition, tuple(parts)) if len(parts) == len(a.args) else None
        return None

    def _commit(self, success: bool) -> bool:
        if not success:
            for variable in self._trail:
                del self._bound[variable]
        self._trail.clear()
        return success

    def _unify(self, a: Type, b: Type) -> bool:
        a, b = self.head(a), self.head(b)
        if a is b:
            return True
        if a.kind is Kind.VARIABLE and b.kind is Kind.VARIABLE:
            if a.definition is b.definition:
                return True
            return self._bind(b, a) if self._rank(b) < self._rank(a) else self._bind(a, b)
        if a.kind is Kind.VARIABLE:
            return self._bind(a, b)
        if b.kind is Kind.VARIABLE:
            return self._bind(b, a)
        if a.kind is Kind.UNKNOWN or b.kind is Kind.UNKNOWN:
            return all([self._unify(part, a if a.kind is Kind.UNKNOWN else b) for part in a.args + b.args])  # noqa: C419
        return a.definition is b.definition and self._pairwise(self._unify, a.args, b.args)

    def _rank(self, variable: Type) -> tuple[int, bool]:
        """Of two variables, the higher in rank stands for both."""
        return _NARROWNESS[variable.definition.name], variable.definition in self.origins

    def _bind(self, variable: Type, type: Type) -> bool:
        name = variable.definition.name
        if name != ANY and type.kind not in (*_ACCEPTS[name], Kind.VARIABLE, Kind.UNKNOWN):
            return False
        if type.args and self.resolve(type).mentions(variable.definition):
            return False
        self._bound[variable.definition] = type
        self._trail.append(variable.definition)
        return True

    @staticmethod
    def _pairwise(relation: Callable[[Type, Type], bool], left: tuple[Type, ...], right: tuple[Type, ...]) -> bool:
        if len(left) != len(right):
            return False
        for a, b in zip(left, right, strict=True):  # noqa: SIM110
            if not relation(a, b):
                return False
        return True

    def _fits(self, actual: Type, expected: Type) -> bool:
        actual, expected = self.head(actual), self.head(expected)
        if actual is expected or actual.kind is Kind.NEVER:
            return True
        if self.is_open(actual) or actual.kind is Kind.UNKNOWN:
            return self._unify(actual, expected)
        if expected.kind is Kind.OPTIONAL and actual.kind is not Kind.OPTIONAL:
            return self._fits(actual, expected.args[0])
        if expected == ERROR and actual.kind in (Kind.RECORD, Kind.UNION):
            return True
        if expected.kind in (Kind.INTERFACE, Kind.CAPABILITY):
            if actual.kind is Kind.VARIABLE:
                self._bind(actual, _DEFAULTS[actual.definition.name])
            return self._implements(self.resolve(actual, settle=True), expected.definition)
        if actual.definition is expected.definition:
            if actual.kind in _COVARIANT:
                return self._pairwise(self._fits, actual.args, expected.args)
            if actual.kind is Kind.FUNCTION:
                return (
                    self._pairwise(self._fits, expected.args[:-2], actual.args[:-2])
                    and self._fits(actual.args[-2], expected.args[-2])
                    and (self.head(expected.args[-1]) == ERROR or self._fits(actual.args[-1], expected.args[-1]))
                )
        return self._unify(actual, expected)
