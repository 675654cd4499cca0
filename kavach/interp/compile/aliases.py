"""Avoids needless copies in loops, by clearing spent variables that may still refer to a `let` variable's value.

After `const row = grid[i]`, the next change to `grid[i]` has to copy it. In a loop that would make every round pay for
a copy that nothing can see. Outside a loop it is one copy at most, so nothing is cleared there.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from kavach.check import tree
from kavach.check.types import Kind
from kavach.interp.compile.code import Code, Frame
from kavach.interp.values import Value

if TYPE_CHECKING:
    from kavach.interp.compile.compiler import Compiler

_SCALARS = (Kind.INT, Kind.FLOAT, Kind.DECIMAL, Kind.BOOL, Kind.CHAR, Kind.RANGE)


def note(c: Compiler, pattern: tree.Pattern, source: tree.Expr) -> None:
    """Notes the names that `pattern` binds, if `source` reads a `let` variable or a name that was noted."""
    names = [local for local in _names(pattern) if local.type.kind not in _SCALARS] if c.loops else []
    if names and any(local.mutable or local in c.aliases for local in _containers_read(source)):
        c.aliases.update(names)


def releasing(c: Compiler, code: Code, patterns: list[tree.Pattern]) -> Code:
    """Clears the noted names of `patterns` after `code`, also when that jumps."""
    return _clearing(code, [local.slot for pattern in patterns for local in _names(pattern) if local in c.aliases])


def release_early(c: Compiler, items: list[tree.Expr], steps: list[Code]) -> list[Code]:
    """The steps of a block, with each noted name that it declares cleared after the last item that mentions it."""
    lets = [item for item in items if isinstance(item, tree.Let)]
    unseen = {local for item in lets for local in _names(item.target) if local in c.aliases}
    steps = steps.copy()
    for index in reversed(range(len(items) if unseen else 0)):
        last_seen = unseen.intersection(_containers_read(items[index]))
        unseen -= last_seen
        if index < len(steps):
            steps[index] = _clearing(steps[index], [local.slot for local in last_seen])
    return steps


def _clearing(code: Code, slots: list[int]) -> Code:
    def run(f: Frame) -> Value:
        value = code(f)
        for slot in slots:
            f[slot] = None
        return value

    return run if slots else code


def _names(pattern: tree.Pattern) -> list[tree.Local]:
    return [node.local for node in tree.walk(pattern) if isinstance(node, tree.Bind)]


def _containers_read(source: tree.Expr) -> list[tree.Local]:
    found: list[tree.Local] = []
    for node in tree.walk(source):
        if isinstance(node, tree.Load):
            found.append(node.local)
        elif isinstance(node, tree.Lambda):
            found += [outer for outer, _ in node.captures]
    return [local for local in found if local.type.kind not in _SCALARS]
