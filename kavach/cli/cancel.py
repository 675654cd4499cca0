"""`kavach events cancel`."""

from argparse import Namespace

from kavach.cli.stored import operator_of, with_stores
from kavach.cli.terminal import Terminal
from kavach.host.operator.cancelling import Cancelled, cancel
from kavach.host.operator.places import Places
from kavach.host.operator.visit import Visit


def run(options: Namespace, terminal: Terminal) -> int:
    def work(visits: list[Visit], _: Places) -> list[str]:
        found = cancel(visits, options.subject, operator_of(options), options.reason)
        return [line for each in found for line in _described(each)]

    return with_stores(options, terminal, work)


def _described(event: Cancelled) -> list[str]:
    has_done_nothing = not (event.done or event.in_doubt or event.going_on)
    return [
        f"cancelled {event.id}: {event.shown}",
        *["  it had made no call with an effect"] * has_done_nothing,
        *[f"  done       {call}" for call in event.done],
        *[f"  in doubt   {case.shown}: answer {case.asked_as} once you have looked" for case in event.in_doubt],
        *[f"  sent       {call}, which is not cancelled" for call in event.going_on],
        *[f"  withdrawn  {request}" for request in event.withdrawn],
    ]
