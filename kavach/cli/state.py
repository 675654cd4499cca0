"""`kavach state`."""

from argparse import Namespace

from kavach.cli.stored import operator_of, with_stores
from kavach.cli.terminal import Terminal
from kavach.host.operator.places import Places
from kavach.host.operator.states import OpenState, states_in
from kavach.host.operator.visit import Visit


def run(options: Namespace, terminal: Terminal) -> int:
    def summary(visits: list[Visit], _: Places) -> list[str]:
        lines = [
            f"{agent}.{state.title}: {state.type}, {count:,} key{'s' * (count != 1)}"
            + ", no longer declared" * (not state.is_declared)
            for agent, state, count in states_in(visits)
        ]
        if not lines:
            terminal.say("No agent here has started with a state.")
        return lines

    def one_state(visits: list[Visit], places: Places) -> list[str]:
        name, *given = options.names
        state = OpenState(visits, places.program, name)
        if options.action == "list":
            return [f"{key}: {value}" for key, value in state.entries()]
        if options.action == "get":
            return [state.get(given[0]).value]
        if options.action == "set":
            state.set(given[0], given[1], operator_of(options), options.reason)
        else:
            state.remove(given[0], operator_of(options), options.reason)
        for event in state.readers(given[0]):
            why = f"event {event} has read the old value and goes on with it, so it may undo this"
            terminal.say(f"{why}: look at the key again once it has ended", "warning")
        return [f"set {given[0]} in {name}" if options.action == "set" else f"removed {given[0]} from {name}"]

    return with_stores(options, terminal, one_state if options.action else summary)
