"""Reads a variant's invariants as rules about single fields, so that samples can aim at them.

A rule compares a field, or its length, with an expression. That expression is worked out on the candidate record, so
`total == lines.sum(.amount)` and `start < end` guide a sample as well as `1 <= stars <= 5` does. What cannot be read
this way is left to chance, since every candidate is checked against the real invariants anyway.
"""

from random import Random
from typing import NamedTuple

from kavach.check import tree

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_TEXT_TESTS = ("starts_with", "ends_with", "contains")


class Rule(NamedTuple):
    """One comparison from an invariant: `field op other`. `op` is an operator, one of `_TEXT_TESTS`, or `in`."""

    field: int
    of_length: bool
    op: str
    other: tree.Body


class Rules:
    """Finds the rules in a type's invariants."""

    def __init__(self) -> None:
        self._bodies: dict[tree.Expr, tree.Body] = {}  # kept, so that the machine compiles each once

    def pick(self, invariants: tree.Body, rng: Random) -> list[Rule]:
        """Rules that would make the invariants hold. Of an `or`, one side is taken at random."""
        rules: list[Rule] = []
        pending = [contract.condition for contract in invariants.requires]
        while pending:
            match pending.pop():
                case tree.Binary(op="and" | "or" as op, left=left, right=right):
                    pending += [left, right] if op == "and" else [rng.choice([left, right])]
                case tree.Compare(operands=operands, ops=ops):
                    for left, sign, right in zip(operands, ops, operands[1:], strict=False):
                        if sign in _MIRRORED:
                            rules += self._rule(invariants, left, sign, right)
                            rules += self._rule(invariants, right, _MIRRORED[sign], left)
                case tree.Call(function=function, args=[target, argument]) if function.in_library:
                    if function.qualified.removeprefix("String.") in _TEXT_TESTS:
                        rules += self._rule(invariants, target, function.name, argument)
                    elif function.qualified == "List.contains":
                        rules += self._rule(invariants, argument, "in", target)
        return rules

    def _rule(self, invariants: tree.Body, subject: tree.Expr, op: str, other: tree.Expr) -> list[Rule]:
        of_length = False
        if isinstance(subject, tree.Call) and subject.function.qualified in ("List.len", "String.len"):
            subject, of_length = subject.args[0], True
        match subject:
            case tree.Part(target=tree.Load(local=local), index=index) if local is invariants.params[0]:
                if other not in self._bodies:
                    self._bodies[other] = tree.Body(invariants.name, invariants.params, other, invariants.size)
                return [Rule(index, of_length, op, self._bodies[other])]
        return []
