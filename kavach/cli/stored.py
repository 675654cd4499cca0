"""What the commands for an operator share: the open stores, and a way to say no."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TypeVar

from kavach.agents.stores import StoreError
from kavach.agents.wording import moment, one_line
from kavach.cache import Cache, user_folder
from kavach.cli.terminal import Terminal
from kavach.tools.agent_stores import Visit, find_stores, visit
from kavach.tools.loader import Loader

T = TypeVar("T")


class NotDone(Exception):
    """Its arguments are a message, and perhaps a hint."""


def with_stores(options: Namespace, terminal: Terminal, work: Callable[[list[Visit]], list[str]]) -> int:
    """Prints the lines that `work` gives. A store that cannot be opened is an error, but does not hide the others."""
    folders, warnings = find_stores(options.project or options.file, Loader(Cache(user_folder())))
    terminal.findings(warnings)
    with ExitStack() as stack:
        visits = []
        for folder in folders:
            try:
                visits.append(stack.enter_context(visit(folder)))
            except StoreError as error:
                terminal.error(one_line(str(error)))
        try:
            lines = work(visits)
        except (NotDone, StoreError) as error:
            terminal.error(*map(one_line, error.args))
            return 1
    terminal.write("".join([f"{one_line(line)}\n" for line in lines]))  # a slow reader now holds up no agent
    return int(len(visits) < len(folders))


def the_one(found: Sequence[tuple[Visit, T]], what: str, listed_by: str) -> tuple[Visit, T]:
    if not found:
        raise NotDone(f"there is no {what}", f"`kavach {listed_by}` lists them")
    if len(found) > 1:
        folders = " and ".join([each.folder for each, _ in found])
        raise NotDone(f"{folders} each have a {what}", "name the folder that you mean, after the id")
    return found[0]


def when(ms: int) -> str:
    return f"{moment(ms)[:19].replace('T', ' ')} UTC"
