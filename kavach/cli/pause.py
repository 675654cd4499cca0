"""`kavach pause` and `kavach resume`."""

from argparse import Namespace

from kavach.agents.stores.orders import paused_text
from kavach.cli.stored import operator_of, with_stores
from kavach.cli.terminal import Terminal
from kavach.host.operator.pausing import pause, resume
from kavach.host.operator.places import Places
from kavach.host.operator.visit import Visit


def run(options: Namespace, terminal: Terminal) -> int:
    agent, who = options.agent, operator_of(options)

    def pausing(visits: list[Visit], _: Places) -> list[str]:
        order, is_new, under_way = pause(visits, agent, who, options.reason)
        first = f"paused {agent}" if is_new else f"{agent} {paused_text(order)}"
        calls = [f"still under way in {agent}-{entry.event}: {entry.shown or entry.name}" for entry in under_way]
        return [f"{first}: no call starts until `kavach resume {agent}`", *calls]

    def resuming(visits: list[Visit], _: Places) -> list[str]:
        order, is_live = resume(visits, agent, who)
        if order is None:
            return [f"{agent} is not paused"]
        return [f"resumed {agent}, which {paused_text(order)}" + ". No process runs it now" * (not is_live)]

    return with_stores(options, terminal, pausing if options.command == "pause" else resuming)
