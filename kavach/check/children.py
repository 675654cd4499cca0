"""What a program's text says of an agent's child processes: which rules they could get round, and their sandboxes."""

from collections.abc import Iterable, Iterator

from kavach.check import tree
from kavach.check.bounds import why_not
from kavach.check.call_names import capability_of
from kavach.check.reach import Reach, is_under
from kavach.check.symbols import Agent, Function
from kavach.check.world import World

_SANDBOX = "std.process.Sandbox"
_OFF = f"{_SANDBOX}.off"


def check_children(world: World, reach: Reach, agent: Agent) -> None:
    """Fills in `closed_to_children` and `sandboxes`, and warns of a child that could answer the agent's requests."""
    if not any(grant.name.partition(".")[0] in ("Process", "Mcp") for grant in agent.can):
        return
    rules = world.program.rules[agent]
    for target, text in _judged(rules):
        for capability in {capability_of(call) for call in reach.gated if is_under(call, target)}:
            if capability in ("Fs.read", "Fs.write", "Net"):
                rules.closed_to_children.setdefault(capability, text)
    found = _sandboxes(world, reach, agent)
    rules.sandboxes = [(made.span, _is_off(made)) for made in found]
    for made in filter(_is_off, found) if rules.approvals else ():
        message = (
            f"with no sandbox, a child process of `{agent.name}` could do what an `approve` guards, "
            "or answer the request itself"
        )
        world.warn(message, made.span, "grant only what it needs, as in `Sandbox(write: […], hosts: […])`")


def _judged(rules: tree.Rules) -> Iterator[tuple[str, str]]:
    """The target and the text of each rule that must see a call to judge it. A total only counts calls."""
    for limit in rules.limits:
        if limit.measure is None:
            yield limit.target, f"limit {limit.target} {{ {limit.text} }}"
    for approval in rules.approvals:
        yield approval.target, f"approve {approval.target} {approval.written}"
    for history in rules.histories:
        yield history.target, history.text


def _sandboxes(world: World, reach: Reach, agent: Agent) -> list[tree.Expr]:
    """Where its handlers make one. If it can be passed more than plain data, also where `main` does."""
    program, starts = world.program, list(agent.handlers.values())
    params = agent.params + [param for handler in starts for param in handler.params[1:]]
    is_passed_code = any(why_not(param.type, "Decodable") is not None for param in params)
    bodies = [program.bodies[each] for each in _reached(reach, starts) if each in program.bodies]
    if is_passed_code:
        handlers = {handler for other in program.agents for handler in other.handlers.values()}
        bodies += [body for function, body in program.bodies.items() if function not in handlers]
        bodies += filter(None, [program.main])
    found = {made.span: made for made in _made_in(program, bodies)}
    return sorted(found.values(), key=lambda made: (made.span.source.path, made.span.start))


def _reached(reach: Reach, starts: list[Function]) -> list[Function]:
    return starts + [
        use.target for start in starts for use in reach.uses_from(start) if isinstance(use.target, Function)
    ]


def _made_in(program: tree.Program, bodies: Iterable[tree.Body]) -> Iterator[tree.Expr]:
    """Also in the constants and defaults that they name."""
    in_library = {body for function, body in program.bodies.items() if function.in_library}
    pending = list(dict.fromkeys([body for body in bodies if body not in in_library]))
    for node in (node for body in pending for node in tree.walk(body)):
        more = None
        match node:
            case tree.LoadConstant():
                more = program.constants.get(node.constant)
            case tree.Default():
                more = program.defaults.get(node.of)
            case tree.Call() | tree.FunctionValue() if node.function.qualified == _OFF:
                yield node
            case tree.Construct() | tree.With() if node.type.definition.qualified == _SANDBOX:
                yield node
        if more is not None and more not in pending:
            pending.append(more)


def _is_off(made: tree.Expr) -> bool:
    """Whether it is `Sandbox.off()`, or sets `is_off` to anything but `false`."""
    if not isinstance(made, tree.Construct | tree.With):
        return True
    index = [field.name for field in made.type.definition.variants[0].fields].index("is_off")
    indexes = made.indexes if isinstance(made, tree.With) else range(len(made.values))
    given = dict(zip(indexes, made.values, strict=True)).get(index)
    return not (given is None or isinstance(given, tree.Default) or (isinstance(given, tree.Value) and not given.value))
