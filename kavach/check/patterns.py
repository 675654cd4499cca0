"""Patterns.

There is no pattern for "a value is there". A name does that job when a `none` in the same position has an arm of its
own, and otherwise it takes the whole optional.
"""

from kavach.check import hints, tree
from kavach.check.context import Context
from kavach.check.names import member_of, resolve, variant_hint
from kavach.check.types import UNKNOWN, Kind, Type, Variant, substitute, tuple_of
from kavach.syntax import ast

Position = tuple[object, ...]
_OUTCOMES = {"ok": 0, "err": 1}


def is_outcome(node: ast.Pattern) -> bool:
    if isinstance(node, ast.EitherPattern):
        return any(is_outcome(option) for option in node.options)
    return isinstance(node, ast.VariantPattern) and len(node.path) == 1 and node.path[0].text in _OUTCOMES


def is_none(node: ast.Pattern) -> bool:
    if isinstance(node, ast.EitherPattern):
        return any(is_none(option) for option in node.options)
    return isinstance(node, ast.LiteralPattern) and isinstance(node.value, ast.Nothing)


def declare_target(c: Context, node: ast.Pattern, type: Type, mutable: bool = False) -> tree.Pattern:
    """The pattern of a `let`, a `const` or a `for`, which must match every value."""
    match node:
        case ast.NamePattern(name="_"):
            return tree.Anything()
        case ast.NamePattern():
            return tree.Bind(c.declare(node.name, type, node.span, mutable))
        case ast.TuplePattern():
            parts = _tuple_parts(c, node, type)
            return tree.IsTuple([declare_target(c, i, t, mutable) for i, t in zip(node.items, parts, strict=True)])
    c.error("this pattern might not match", node.span, "use `if let` or `match`")
    return Patterns(c).check(node, UNKNOWN)


def _tuple_parts(c: Context, node: ast.TuplePattern, type: Type) -> list[Type]:
    parts = [c.solver.fresh(item) for item in node.items]
    if c.solver.unify(tuple_of(*parts), type):
        return parts
    hint = "use `.enumerate()` to get each item with its index" if c.solver.head(type).kind is not Kind.TUPLE else None
    c.error(f"this pattern is a tuple of {len(parts)}, but the value is `{c.show(type)}`", node.span, hint)
    return [UNKNOWN] * len(parts)


class Patterns:
    """Checks the patterns of one `match`, in order."""

    def __init__(self, c: Context) -> None:
        self.c = c
        self.nones: set[Position] = set()
        self.in_either = False
        self.names: set[str] = set()

    def check(self, node: ast.Pattern, type: Type, unwraps: bool = False) -> tree.Pattern:
        """With `unwraps`, a name that is the whole pattern takes only a value that is there."""
        self.names = set()
        if unwraps:
            self.nones.add(())
        return self._pattern(node, type, ())

    def _pattern(self, node: ast.Pattern, type: Type, position: Position) -> tree.Pattern:
        c, type = self.c, self.c.solver.head(type)
        match node:
            case ast.NamePattern(name="_"):
                return tree.Anything()
            case ast.EitherPattern():
                outer, self.in_either = self.in_either, True
                options = [self._pattern(option, type, position) for option in node.options]
                self.in_either = outer
                return tree.Either(options)
            case ast.LiteralPattern(value=ast.Nothing()):
                self.nones.add(position)
                if not c.solver.fits(c.infer(node.value).type, type):
                    c.error(f"this `{c.show(type)}` is never `none`", node.span, "remove this arm")
                return tree.IsNone()
        if type.kind is Kind.OPTIONAL and (not isinstance(node, ast.NamePattern) or position in self.nones):
            return tree.IsPresent(self._pattern(node, type.args[0], position))
        match node:
            case ast.NamePattern():
                return self._name(node, type)
            case ast.LiteralPattern():
                return tree.IsValue(self._literal(node.value, type))
            case ast.RangePattern():
                return tree.InRange(self._literal(node.low, type), self._literal(node.high, type), node.inclusive)
            case ast.TuplePattern(items=[]):
                _tuple_parts(c, node, type)
                return tree.Anything()
            case ast.TuplePattern():
                parts = enumerate(zip(node.items, _tuple_parts(c, node, type), strict=True))
                return tree.IsTuple([self._pattern(item, part, (*position, i)) for i, (item, part) in parts])
        return self._variant(node, type, position)

    def _name(self, node: ast.NamePattern, type: Type) -> tree.Pattern:
        c, name = self.c, node.name
        union = c.solver.present(type).definition
        if union.qualified == "Outcome" and name in _OUTCOMES:
            c.error(f"`{name}` needs a pattern for its value", node.span, f"write `{name}(_)`")
        elif name[0].isupper() and union.kind is Kind.UNION and any(v.name == name for v in union.variants):
            c.error(
                f"`{name}` would be a new variable",
                node.span,
                f"a variant is written with its type: `{union.name}.{name}`",
            )
        elif name in hints.FOR_LITERAL:
            c.error(f"`{name}` would be a new variable", node.span, hints.FOR_LITERAL[name])
        elif name[0].isupper():
            hint = variant_hint(c, name) or f"to compare with a value, write `x if x == {name}`"
            c.error(f"`{name}` would be a new variable", node.span, hint)
        elif self.in_either:
            c.error("a pattern with `|` cannot name a value", node.span, "write `_`, or give each pattern its own arm")
        elif name in self.names:
            c.error(
                f"`{name}` is named twice in this pattern", node.span, "rename one, and compare them in an `if` guard"
            )
        self.names.add(name)
        return tree.Bind(c.declare(name, type, node.span))

    def _literal(self, node: ast.Expr, type: Type) -> tree.Value:
        value = self.c.infer(node)
        if not self.c.solver.unify(value.type, type):
            message = f"this pattern is `{self.c.show(value.type)}`, but the value is `{self.c.show(type)}`"
            self.c.error(message, node.span)
        assert isinstance(value, tree.Value)
        return value

    def _variant(self, node: ast.VariantPattern, type: Type, position: Position) -> tree.Pattern:
        c = self.c
        variant = self._find(node, type)
        if variant is not None:
            union = substitute(variant.owner.type, {p: c.solver.fresh((node, p)) for p in variant.owner.params})
            if type.kind is Kind.ERROR and variant.owner.params:
                c.error(f"an `Error` cannot be matched against the generic type `{variant.owner.name}`", node.span)
            elif type.kind is Kind.ERROR or c.solver.unify(union, type):
                fields = self._fields(node, variant, union.field_types(variant), position)
                return tree.IsVariant(variant, fields, type.kind is Kind.ERROR)
            else:
                c.error(f"this pattern is `{variant.owner.name}`, but the value is `{c.show(type)}`", node.span)
        for _, part in node.fields or ():
            self._pattern(part, UNKNOWN, position)
        return tree.Anything()

    def _find(self, node: ast.VariantPattern, type: Type) -> Variant | None:
        c, first = self.c, node.path[0]
        if is_outcome(node):
            if type.definition.qualified == "Outcome" or type.kind is Kind.UNKNOWN or c.solver.is_open(type):
                return c.library_type("Outcome").variants[_OUTCOMES[first.text]]
            c.error(
                f"`{first.text}` matches a call that can fail, and this cannot",
                node.span,
                "match on the call itself, with no `try`",
            )
            return None
        instead = {
            "Ok": "write `ok(…)`",
            "Err": "write `err(…)`",
            "Some": "write the name alone",
            "some": "write the name alone",
        }
        if len(node.path) == 1 and first.text in instead and not variant_hint(c, first.text):
            c.error(f"unknown name `{first.text}`", first.span, instead[first.text])
            return None
        found = c.world.lookup(c.site.module, first.text) or resolve(c, ast.Variable(first.span, first.text))
        c.world.means(first.span, found)
        for name in node.path[1:]:
            found = member_of(c, found, name)
        if isinstance(found, Variant):
            return found
        if getattr(found, "kind", None) is Kind.RECORD:
            c.error("record destructuring is not supported", node.span, "name the record, and read its fields")
        elif found != "reported":
            c.error(f"`{first.span.to(node.path[-1].span).text}` is not a variant", node.span)
        return None

    def _fields(
        self, node: ast.VariantPattern, variant: Variant, types: list[Type], position: Position
    ) -> list[tree.Pattern]:
        c, names = self.c, [f.name for f in variant.fields]
        found: dict[int, tree.Pattern] = {}
        reported = len(c.diagnostics)
        for at, (name, part) in enumerate(node.fields or ()):
            index = at if name is None else names.index(name.text) if name.text in names else len(names)
            if index < len(names) and index not in found:
                c.facts.reads_secret |= variant.fields[index].secret
                found[index] = self._pattern(part, types[index], (*position, variant, index))
                continue
            if index in found:
                c.error(f"the field `{names[index]}` is matched twice", part.span)
            elif name is not None:
                c.error(f"`{variant.name}` has no field `{name.text}`", name.span, hints.did_you_mean(name.text, names))
            else:
                c.error(f"`{variant.name}` has {hints.counted(len(names), 'field')}", part.span)
            self._pattern(part, UNKNOWN, position)
        by_position = node.fields and all(name is None for name, _ in node.fields)
        if by_position and len(found) < len(names) and len(c.diagnostics) == reported:
            c.error(f"`{variant.name}` has {hints.counted(len(names), 'field')}", node.span, "write `_` for the rest")
        return [found.get(i) or tree.Anything() for i in range(len(names))]
