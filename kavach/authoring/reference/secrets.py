"""Finds the literals that the reference must hide: those given to a `secret` field or parameter.

The files need not pass the check, so a call is matched to declarations by its last name alone. Where several share
that name, a place is secret if any of them says so: the reference may hide too much, but not too little.
"""

from collections.abc import Iterable, Iterator

from kavach.syntax import ast
from kavach.syntax.source import Span

MASK = "<secret>"


class Secrets:
    """An index of the `secret` fields and parameters in some files."""

    def __init__(self, files: Iterable[ast.File]) -> None:
        """`files` are those to describe, and all that they import."""
        self._places: dict[str, set[str | int]] = {}  # by callee: the names and positions that are secret
        self._aliases: dict[str, set[str]] = {}
        self._fields: set[str] = set()
        for file in files:
            for declaration in file.declarations:
                for node in ast.walk(declaration):
                    self._learn(node)

    def _learn(self, node: ast.Node) -> None:
        match node:
            case ast.Function():
                self._add(node.name.text, node.params)
            case ast.Agent():
                self._add(f"{node.name.text}.start", node.params)
            case ast.TypeDeclaration() | ast.Variant():
                self._add(node.name.text, node.fields)
                self._fields |= {field.name.text for field in node.fields if field.secret}
            case ast.Import():
                for name, alias in node.names or [(node.path[-1], node.alias)]:
                    if alias:
                        self._aliases.setdefault(alias.text, set()).add(name.text)

    def _add(self, callee: str, fields: list[ast.Field]) -> None:
        for position, field in enumerate(fields):
            if field.secret:
                self._places.setdefault(callee, set()).update((position, field.name.text))

    def within(self, value: ast.Expr) -> list[Span]:
        """What to hide, in the order written. No span holds another."""
        found = [given.span for node in ast.walk(value) for given in self._given(node) if holds_literal(given)]
        outermost: list[Span] = []
        for span in sorted(found, key=lambda span: (span.start, -span.end)):
            if not outermost or span.start >= outermost[-1].end:
                outermost.append(span)
        return outermost

    def _given(self, node: ast.Node) -> Iterator[ast.Expr]:
        if isinstance(node, ast.With):
            yield from (each.value for each in node.changes if each.name and each.name.text in self._fields)
        elif isinstance(node, ast.Call):
            callees = self._names(node.callee)
            if isinstance(node.callee, ast.Member):
                callees += [f"{owner}.{node.callee.name.text}" for owner in self._names(node.callee.target)]
            places = {place for callee in callees for place in self._places.get(callee, ())}
            for position, argument in enumerate(node.args):
                if (argument.name.text if argument.name else position) in places:
                    yield argument.value

    def _names(self, node: ast.Expr) -> list[str]:
        match node:
            case ast.Variable(name=name) | ast.Member(name=ast.Name(text=name)):
                return [name, *self._aliases.get(name, ())]
        return []


def holds_literal(value: ast.Expr) -> bool:
    return any(isinstance(node, ast.Text | ast.Number | ast.Char) for node in ast.walk(value))
