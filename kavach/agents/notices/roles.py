"""Finds a misspelt role in `[notify]`, which would otherwise leave its people untold."""

import os
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, iglob

from kavach.agents.settings import Notify
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import OPERATOR
from kavach.check import tree
from kavach.check.symbols import Function
from kavach.check.types import Variant


def check_roles(notify: Notify, program: tree.Program, root: str) -> None:
    """Raises `StoreError` for a role that nothing in the project can ask."""
    asked = roles_asked(program)
    if asked is None:
        return
    for role, _ in notify.roles:
        if role not in asked and not _is_quoted_in_project(role, root):
            known = ", ".join([f"`{each}`" for each in sorted(asked)])
            raise StoreError(f"`[notify]` has the role `{role}`, which the program never asks. Its roles are {known}")


def roles_asked(program: tree.Program) -> set[str] | None:
    """None if the program works one out as it runs, so that it could be any."""
    roles = {OPERATOR}
    pending = [rule.role.value for rules in program.rules.values() for rule in rules.approvals if rule.role]
    own = [body for function, body in program.bodies.items() if not function.in_library]
    for body in filter(None, [program.main, *own, *program.constants.values(), *program.defaults.values()]):
        pending += [role for node in tree.walk(body) for role in _roles_in(node)]
    while pending:
        match pending.pop():
            case tree.Value(value=value):
                roles.update([value] if isinstance(value, str) else [])
            case tree.LoadConstant(constant=constant):
                pending.append(program.constants[constant].value)
            case tree.Default(of=field):
                pending += [program.defaults[field].value] if field in program.defaults else []
            case _:
                return None
    return roles


def _roles_in(node: tree.Node) -> Iterator[tree.Expr]:
    """The expressions that this node gives to the library as roles."""
    match node:
        case tree.Call(function=function, args=args):
            yield from [args[place] for place in _places(function)]
        case tree.Construct(variant=variant, values=values):
            yield from [values[place] for place in _places(variant)]
        case tree.With(indexes=indexes, values=values):
            places = [place for variant in node.type.definition.variants for place in _places(variant)]
            yield from [value for index, value in zip(indexes, values, strict=True) if index in places]
        case tree.FunctionValue(function=function) if _places(function):
            yield node  # whose arguments are not known


def _places(taker: Function | Variant) -> list[int]:
    """Of the parameters or fields that hold a role."""
    is_function = isinstance(taker, Function)
    if not (taker.in_library if isinstance(taker, Function) else taker.owner.in_library):
        return []
    name = "by" if taker.name == ("review" if is_function else "Ask") else "needs_approval"
    fields = taker.params if isinstance(taker, Function) else taker.fields
    return [place for place, field in enumerate(fields) if field.name == name]


def _is_quoted_in_project(role: str, root: str) -> bool:
    """A project's programs share its `kavach.toml`, so the role may be another one's."""
    patterns = [os.path.join(escape(root), *parts) for parts in (["*.kav"], ["*", "*.kav"], ["src", "**", "*.kav"])]
    for path in [path for pattern in patterns for path in iglob(pattern, recursive=True)]:
        with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            if f'"{role}"' in file.read():
                return True
    return False
