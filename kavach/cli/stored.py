"""What the commands for an operator share: the open stores."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import TypeVar

from kavach.agents.stores import StoreError
from kavach.agents.wording import one_line, when
from kavach.cli.terminal import Terminal
from kavach.host.operator.in_cluster import ClusterVisit
from kavach.host.operator.in_folder import InFolder
from kavach.host.operator.places import Places
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone

__all__ = ["operator_of", "the_one", "when", "with_stores"]

T = TypeVar("T")
_LINES_AT_ONCE = 1_000


def with_stores(options: Namespace, terminal: Terminal, work: Callable[[list[Visit], Places], list[str]]) -> int:
    """Prints the lines that `work` gives. A store that cannot be opened is an error, but does not hide the others."""
    places = Places(options.project or options.file)
    terminal.findings(places.warnings)
    with ExitStack() as stack:
        visits: list[Visit] = []
        for folder in places.folders:
            try:
                place = stack.enter_context(closing(InFolder(folder)))
                visits += filter(None, [stack.enter_context(place.visit())])
            except StoreError as error:
                terminal.error(one_line(str(error)))
        is_whole = len(visits) == len(places.folders)
        if places.project.deployment.cluster:
            visits += _in_the_cluster(places, stack, terminal)
        lines = work(visits, places)
    for start in range(0, len(lines), _LINES_AT_ONCE):  # a slow reader now holds up no agent
        terminal.write("".join([f"{one_line(line)}\n" for line in lines[start : start + _LINES_AT_ONCE]]))
    return int(not is_whole)


def _in_the_cluster(places: Places, stack: ExitStack, terminal: Terminal) -> list[Visit]:
    database, stores = stack.enter_context(closing(places.shared)).database(), places.shared_stores()
    for folder in places.folders:
        terminal.say(one_line(f"the agent in {folder} cannot start until `kavach store migrate` moves it"), "warning")
    if not stores and not places.folders:
        terminal.say(f"no agent of this program has ever started in {database.name}", "warning")
    return [ClusterVisit(store) for store in stores]


def operator_of(options: Namespace) -> str:
    """Who acts."""
    from kavach.agents.gate.questions import login_name

    return str(options.name or login_name())


def the_one(found: Sequence[tuple[Visit, T]], what: str, listed_by: str) -> tuple[Visit, T]:
    if not found:
        raise NotDone(f"there is no {what}", f"`kavach {listed_by}` lists them")
    if len(found) > 1:
        folders = " and ".join([each.place for each, _ in found])
        raise NotDone(f"{folders} each have a {what}", "name the folder that you mean, after the id")
    return found[0]
