"""The rows of `kavach check --explain` on what wakes a handler, and on its turn, states, signals and SQL."""

from collections.abc import Iterator

from kavach.authoring.model_calls import reached, run_by_tools
from kavach.check import tree
from kavach.check.sql import TAKE_A_CONSTANT
from kavach.check.symbols import Agent, Function

_SIGNALS = {"std.agents.wait_for": "can wait for", "std.agents.signal": "can send"}
_TRIGGERS = (
    ("webhook", "whoever has the signing secret can send this, with no token"),
    ("mailbox", "ANYONE who can write a mail to the mailbox can send this"),
)
_READING = ("get", "keys")


def handler_rows(program: tree.Program, agent: Agent, handler: Function) -> Iterator[tuple[str, str]]:
    rules = program.rules[agent]
    yield from dict.fromkeys(_triggers(program, agent, handler))
    if schedule := rules.schedules.get(handler):
        yield "schedule", f"{in_words(schedule.cron)}, in the time zone {schedule.zone}"
    if key := rules.turns.get(handler):
        others = [other.name for other in rules.turns if other is not handler]
        among = f", also those of {', '.join(others)}" if others else ""
        yield "turn", f"events with the same {_written(key.value)} run one at a time, in order{among}"
    nodes = list(reached(program, [program.bodies[handler]]))
    by_tools = run_by_tools(program, handler)
    calls = [node for node in nodes if isinstance(node, tree.Call)]
    for state in agent.states.values():
        uses = [c for c in calls if c.args and isinstance(c.args[0], tree.LoadState) and c.args[0].state is state]
        if uses:
            chosen = [call for call in uses if by_tools is None or call in by_tools]
            tool = f"; a model's tool {_does(chosen)} it, and NO RULE APPLIES" if chosen else ""
            yield "state", f"{_does(uses)} {state.name}{tool}"
    signals = [(_SIGNALS[c.function.qualified], c.args[0]) for c in calls if c.function.qualified in _SIGNALS]
    yield from dict.fromkeys(("signal", f"{does} {_written(key)}") for does, key in signals)
    yield from dict.fromkeys(("sql", text) for node in nodes if (text := _statement(program, node)))


def _triggers(program: tree.Program, agent: Agent, handler: Function) -> Iterator[tuple[str, str]]:
    """The webhook and the mailbox that an `agents.serve` gives the handler, where its name is written out."""
    for node in reached(program, [program.main] if program.main else []):
        if isinstance(node, tree.Call) and node.function.qualified == "std.agents.serve":
            running, *maps = node.args
            for row, entries in zip(_TRIGGERS, maps, strict=True):
                keys = entries.items[::2] if isinstance(entries, tree.MakeMap) else []
                names = [key.value for key in keys if isinstance(key, tree.Value)]
                if running.type.definition is agent.definition and handler.name in names:
                    yield row


def _statement(program: tree.Program, node: tree.Node) -> str | None:
    """The SQL that the program writes at this node."""
    match node:
        case tree.Call(function=Function(qualified="std.sql.Database.query_unchecked")):
            return "ANY TEXT, as one statement that only reads"
        case tree.Call() if node.function.qualified in TAKE_A_CONSTANT:
            text = node.args[1]
        case tree.Construct() if node.variant.qualified == "std.sql.Statement":
            text = node.values[0]
        case _:
            return None
    text = program.constants[text.constant].value if isinstance(text, tree.LoadConstant) else text
    return " ".join(text.value.split()) if isinstance(text, tree.Value) else _written(text)


def _does(calls: list[tree.Call]) -> str:
    return "reads" if all(call.function.name in _READING for call in calls) else "changes"


def _written(value: tree.Expr) -> str:
    return " ".join(value.span.text.split())


def in_words(cron: str) -> str:
    from cronsim.explain import explain

    words = explain(cron)
    return words[0].lower() + words[1:]
