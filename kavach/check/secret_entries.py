"""Tells a run which entries of a map of headers, or of a process's variables, hold a secret.

The library takes such a map as one `secret` parameter, though most of its entries are ordinary, and an approver must
be able to read those. So where the map holds a secret, this traces it back to the literals and assignments that made
it, and has the call say which names they gave a secret. If it cannot be traced, every entry counts as secret.
"""

from collections import defaultdict

from kavach.check import tree
from kavach.check.symbols import Dispatch, Function
from kavach.check.types import STRING, Kind, list_of, optional
from kavach.check.world import World

_NAMES = list_of(STRING)


def mark_secret_entries(world: World, bodies: list[tree.Body]) -> None:
    """Call it once the nodes know whether they are secret."""
    nodes = [node for body in bodies for node in tree.walk(body)]
    origins = _Origins(nodes, world.program.bodies)
    mark = world.program.library_functions["with_secret_entries"]
    for call in [node for node in nodes if isinstance(node, tree.Call) and node.function.in_library]:
        for at, (arg, param) in enumerate(zip(call.args, call.function.params, strict=True)):
            if arg.secret and param.secret and param.type.kind is Kind.MAP:
                names = origins.secret_names(arg)
                given: tree.Expr = tree.Value(arg.span, optional(_NAMES), None)
                if names is not None:
                    given = tree.MakeList(arg.span, _NAMES, [tree.Value(arg.span, STRING, name) for name in names])
                call.args[at] = tree.Call(arg.span, arg.type, mark, [], [arg, given])
                call.args[at].secret = True


_Origin = tree.Expr | tree.Local | str | None  # a whole map, the name of one secret entry, or None for not known


class _Origins:
    """All that a program puts in each of its variables."""

    def __init__(self, nodes: list[tree.Node], bodies: dict[Function, tree.Body]) -> None:
        self._first: dict[tree.Local, _Origin] = {}
        self._later: defaultdict[tree.Local, list[_Origin]] = defaultdict(list)
        self._bodies = bodies
        for node in nodes:
            match node:
                case tree.Let(target=tree.Bind(local=local), value=value):
                    self._first[local] = value
                case tree.Lambda():
                    self._first |= {inner: outer for outer, inner in node.captures}
                case tree.Assign(target=tree.Load(local=local), value=value):
                    self._later[local].append(value)
                case tree.Assign(target=tree.Index(target=tree.Load(local=local), index=key), value=value):
                    self._later[local] += _entry(key, value)
                case tree.Call(args=[tree.Load(local=local), *others]) if node.function.changes_self:
                    self._later[local] += [None for other in others if other.secret]

    def secret_names(self, map: tree.Expr) -> list[str] | None:
        """None if any entry may be secret."""
        names: list[str] = []
        pending: list[_Origin] = [map]
        seen: set[_Origin] = set()
        while pending:
            origin = pending.pop()
            if origin is None:
                return None
            if origin not in seen:
                seen.add(origin)
                if isinstance(origin, str):
                    names.append(origin)
                elif origin.secret:
                    pending += self._sources(origin)
        return names

    def _sources(self, origin: tree.Expr | tree.Local) -> list[_Origin]:
        match origin:
            case tree.Local():
                return [self._first.get(origin), *self._later[origin]]
            case tree.Load():
                return [origin.local]
            case tree.MakeMap(items=items):
                return [each for key, value in zip(items[::2], items[1::2], strict=True) for each in _entry(key, value)]
            case tree.Block():
                return [origin.items[-1]]
            case tree.If():
                return [origin.then, origin.otherwise]
            case tree.Match():
                return [arm.value for arm in origin.arms]
            case tree.Try():
                return [origin.operand]
            case tree.Call(function=function) if function.dispatch is Dispatch.BODY and not function.in_library:
                if body := self._bodies.get(function):
                    return [body.value, *[node.value for node in tree.walk(body) if isinstance(node, tree.Return)]]
        return [None]


def _entry(key: tree.Expr, value: tree.Expr) -> list[_Origin]:
    if not key.secret and not value.secret:
        return []
    return [key.value if isinstance(key, tree.Value) else None]
