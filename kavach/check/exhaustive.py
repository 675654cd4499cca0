"""Finds the values that a `match` misses, and the arms that no value reaches.

Both are one question: is there a value that this row of patterns matches and no earlier row does? To answer it, split
the rows by the constructor in their first column and ask again of what is left. A `_` has to try every constructor only
when the column names them all; otherwise one that it does not name is the answer (Maranget, "Warnings for pattern
matching", 2007).
"""

from typing import Any, NamedTuple

from kavach.check import hints, tree
from kavach.check.types import Variant
from kavach.check.world import Reporter
from kavach.syntax.source import Span

_MOST_STEPS = 2_000_000
_NONE, _PRESENT, _TUPLE = "none", "present", "tuple"


class _Shape(NamedTuple):
    """A constructor and its parts. `siblings` has every constructor with its size, if they can be listed."""

    key: Any
    parts: tuple["_Pattern", ...] = ()
    siblings: dict[Any, int] | None = None


class _Range(NamedTuple):
    low: Any
    high: Any
    inclusive: bool


_Pattern = _Shape | list["_Pattern"] | None  # a list is `a | b`, and None is `_`
_Row = tuple[_Pattern, ...]


class _TooMuchWork(Exception):
    pass


def check_match(reporter: Reporter, match: tree.Match, arm_spans: list[Span]) -> None:
    search = _Search()
    rows: list[_Row] = []
    try:
        for arm, span in zip(match.arms, arm_spans, strict=True):
            row = (search.simplify(arm.pattern),)
            if search.uncovered(rows, row) is None:
                reporter.warn("this arm is never reached", span, "the arms above cover it: remove it or move it up")
            if arm.guard is None:
                rows.append(row)
        missing: list[str] = []
        while len(missing) < 4 and (witness := search.uncovered(rows, (None,))):
            missing.append(_spell(witness[0]))
            rows.append(witness)
    except _TooMuchWork:
        if not any(isinstance(arm.pattern, tree.Anything | tree.Bind) and arm.guard is None for arm in match.arms):
            reporter.error("this `match` is too large to prove complete", match.subject.span, "add a last arm `_ => …`")
        return
    if missing == ["_"]:
        reporter.error("this `match` does not cover every value", match.subject.span, "add a last arm `_ => …`")
    elif missing:
        names = hints.listed(missing) if len(missing) < 4 else f"{', '.join(f'`{m}`' for m in missing[:3])} and more"
        reporter.error(f"this `match` does not cover {names}", match.subject.span, f"add an arm `{missing[0]} => …`")


class _Search:
    def __init__(self) -> None:
        self.steps = 0
        self.families: dict[object, dict[Any, int]] = {}

    def simplify(self, pattern: tree.Pattern) -> _Pattern:
        match pattern:
            case tree.Either():
                return [self.simplify(option) for option in pattern.options]
            case tree.IsNone():
                return _Shape(_NONE, (), {_NONE: 0, _PRESENT: 1})
            case tree.IsPresent():
                return _Shape(_PRESENT, (self.simplify(pattern.inner),), {_NONE: 0, _PRESENT: 1})
            case tree.IsTuple():
                return _Shape(
                    _TUPLE, tuple([self.simplify(item) for item in pattern.items]), {_TUPLE: len(pattern.items)}
                )
            case tree.IsVariant():
                union = pattern.variant.owner
                if union not in self.families:
                    self.families[union] = {v: len(v.fields) for v in union.variants}
                siblings = None if pattern.in_error else self.families[union]
                return _Shape(pattern.variant, tuple([self.simplify(f) for f in pattern.fields]), siblings)
            case tree.IsValue(value=tree.Value(value=bool(value))):
                return _Shape(value, (), {True: 0, False: 0})
            case tree.IsValue():
                return _Shape(_Range(pattern.value.value, pattern.value.value, True))
            case tree.InRange():
                return _Shape(_Range(pattern.low.value, pattern.high.value, pattern.inclusive))
        return None

    def uncovered(self, rows: list[_Row], row: _Row) -> _Row | None:
        """A value, as patterns, that `row` matches and none of `rows` does."""
        self.steps += len(rows) + 1
        if self.steps > _MOST_STEPS:
            raise _TooMuchWork
        if not rows or not row:
            return None if rows else row
        first, rest = row[0], row[1:]
        if isinstance(first, list):
            found = [self.uncovered(rows, (option, *rest)) for option in first]
            return next((witness for witness in found if witness is not None), None)
        rows = _without_either(rows)
        if first is not None:
            return self._under(first, rows, rest)
        named = {r[0].key: r[0] for r in rows if isinstance(r[0], _Shape)}
        siblings = next((shape.siblings for shape in named.values()), None) or {}
        absent = [key for key in siblings if key not in named]
        if siblings and not absent:
            for key, size in siblings.items():
                if witness := self._under(_Shape(key, (None,) * size, siblings), rows, rest):
                    return witness
            return None
        tail = self.uncovered([r[1:] for r in rows if r[0] is None], rest)
        head = _Shape(absent[0], (None,) * siblings[absent[0]], siblings) if absent else None
        return None if tail is None else (head, *tail)

    def _under(self, shape: _Shape, rows: list[_Row], rest: _Row) -> _Row | None:
        size = len(shape.parts)
        kept = [
            (head.parts if isinstance(head, _Shape) else (None,) * size) + r[1:]
            for r in rows
            if not isinstance(head := r[0], _Shape) or _covers(head.key, shape.key)
        ]
        witness = self.uncovered(kept, shape.parts + rest)
        return None if witness is None else (shape._replace(parts=witness[:size]), *witness[size:])


def _without_either(rows: list[_Row]) -> list[_Row]:
    flat: list[_Row] = []
    for row in rows:
        flat += _without_either([(option, *row[1:]) for option in row[0]]) if isinstance(row[0], list) else [row]
    return flat


def _covers(outer: Any, inner: Any) -> bool:
    if not isinstance(outer, _Range):
        return bool(outer == inner)
    within_top = inner.high < outer.high or (inner.high == outer.high and outer.inclusive >= inner.inclusive)
    return bool(outer.low <= inner.low and within_top)


def _spell(pattern: _Pattern) -> str:
    if not isinstance(pattern, _Shape):
        return "_"
    key, parts = pattern.key, ", ".join([_spell(part) for part in pattern.parts])
    if isinstance(key, Variant):
        name = key.name.lower() if key.owner.qualified == "Outcome" else f"{key.owner.name}.{key.name}"
        return f"{name}({parts})" if parts else name
    return {_PRESENT: parts, _TUPLE: f"({parts})"}.get(key) or str(key).lower()
