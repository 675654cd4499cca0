"""Matches the arguments of a call to parameters or fields, and checks each."""

from collections.abc import Callable, Mapping

from kavach.check import hints, tree
from kavach.check.context import Context
from kavach.check.lambdas import argument
from kavach.check.names import left_out_value
from kavach.check.types import UNIT, UNKNOWN, Definition, Field, Type, substitute
from kavach.light_dataclass import field, light_dataclass
from kavach.syntax import ast

_SAMPLING = ("temperature", "top_p", "top_k")
_MODEL_SPELLINGS = {"system": "instructions", "model": "name", "base_url": "api_url", "api_key": "api_key_env"}


@light_dataclass
class Arguments:
    """One value for each parameter. `written` has the indexes of those that the call gives, in the call's order."""

    values: list[tree.Expr]
    written: list[int] = field(default_factory=list)

    def in_order(self, c: Context, build: Callable[[list[tree.Expr]], tree.Expr], pinned: int = 0) -> tree.Expr:
        """Named arguments run in the order written, so when that could show they go through variables first.

        The first `pinned` values are places, and stay where they are.
        """
        moving = [i for i in self.written if i >= pinned and not _inert(self.values[i])]
        if moving == sorted(moving):
            return build(self.values)
        values, steps = list(self.values), list[tree.Expr]()
        for i in moving:
            local = c.temporary(values[i].type, values[i].span)
            steps.append(tree.Let(local.span, UNIT, tree.Bind(local), values[i]))
            values[i] = tree.Load(local.span, local.type, local)
        built = build(values)
        return tree.Block(built.span, built.type, [*steps, built])


def _inert(value: tree.Expr) -> bool:
    if isinstance(value, tree.Part):
        return _inert(value.target)
    if isinstance(value, tree.Lambda):
        return not any(outer.mutable for outer, _ in value.captures)
    return isinstance(value, tree.Value | tree.FunctionValue) or (
        isinstance(value, tree.Load) and not value.local.mutable
    )


def match_arguments(
    c: Context,
    node: ast.Call,
    title: str,
    params: list[Field],
    known: Mapping[Definition, Type],
    ready: list[tree.Expr],
    what: str = "parameter",
) -> Arguments:
    """`ready` are values that are already checked: a receiver, or an argument that chose among overloads."""
    given = dict(enumerate(ready))
    indexes = {p.name: i for i, p in enumerate(params)}
    position, named, confused = len(ready), False, False
    for arg in node.args:
        index = None
        if arg.name is not None:
            named, index = True, indexes.get(arg.name.text)
            c.world.means(arg.name.span, None if index is None else params[index])
            if index is None:
                _no_such(c, arg.name, title, [p.name for i, p in enumerate(params) if i not in given], what)
            elif index in given:
                c.error(f"`{arg.name.text}` is given twice", arg.name.span, "remove one of them")
                index = None
        elif named:
            c.error("an argument with no name cannot follow a named one", arg.span, "give it its name, or move it up")
        elif position < len(params):
            index, position = position, position + 1
        elif not confused:
            takes = hints.counted(sum(p.name != "self" for p in params), "argument")
            joined = 'join them in one text: `print("{a} {b}")`' if title == "print" else None
            c.error(f"`{title}` takes {takes}, but is given {len(node.args)}", arg.span, joined)
        if index is None:
            confused = True
            skip(c, [arg])
        else:
            given[index] = _check(c, arg.value, params[index], substitute(params[index].type, known))
    missing = [p for i, p in enumerate(params) if p.required and i not in given]
    if missing and not confused:
        hint = "add " + ", ".join(f"`{p.name}: …` (`{p.type}`)" for p in missing)
        c.error(f"`{title}` needs {hints.listed([p.name for p in missing])}", node.span, hint)
    values = [given.get(i) or left_out_value(p, node.span) for i, p in enumerate(params)]
    return Arguments(values, list(given))


def _check(c: Context, node: ast.Expr, param: Field, type: Type) -> tree.Expr:
    bounds = [b.name for b in param.type.definition.bounds]
    if "Encodable" in bounds and c.solver.is_open(type) and _is_object(node):
        type, fresh = c.library_type("Json").type, type
        c.solver.unify(fresh, type)
    return argument(c, node, type)


def _is_object(node: ast.Expr) -> bool:
    """A literal with text for keys encodes the same as `Json`, which also lets its values differ in type."""
    if isinstance(node, ast.ListOf):
        return any(_is_object(item) for item in node.items) or len({type(i) for i in node.items}) > 1
    return isinstance(node, ast.MapOf) and bool(node.entries) and all(isinstance(k, ast.Text) for k, _ in node.entries)


def _no_such(c: Context, name: ast.Name, title: str, known: list[str], what: str) -> None:
    hint = hints.did_you_mean(name.text, known) or (f"it takes {hints.listed(known)}" if known else None)
    if title in ("Model", "ask") and name.text in _SAMPLING:
        hint = f"set `effort:` on a `Model`; a provider that takes `{name.text}` gets it through `extra:`"
    elif title == "Model" and name.text in _MODEL_SPELLINGS:
        hint = f"write `{_MODEL_SPELLINGS[name.text]}:`"
    elif title in ("Model", "ask") and name.text == "stream":
        hint = "add `use std.ai` and write `ai.stream<T>(prompt)`"
    elif title == "ask" and name.text in ("attachment", "image", "images", "file", "files"):
        hint = "add `use std.ai` and write `attachments: [try Attachment.file(path)]`"
    c.error(f"`{title}` has no {what} `{name.text}`", name.span, hint)


def skip(c: Context, args: list[ast.Argument]) -> None:
    """Still finds the mistakes inside arguments that have no parameter to go to."""
    for arg in args if not c.stuck else ():
        argument(c, arg.value, UNKNOWN)
