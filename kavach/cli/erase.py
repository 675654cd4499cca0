"""`kavach erase`."""

from argparse import Namespace
from shlex import quote

from kavach.agents.wording import one_line, when
from kavach.cli.stored import operator_of, with_stores
from kavach.cli.terminal import Terminal
from kavach.host.operator.erasure.erase import Erased, erase, some
from kavach.host.operator.erasure.remains import Remnant
from kavach.host.operator.in_folder import FolderVisit
from kavach.host.operator.places import Places
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone

_OUT_OF_REACH = "backups, what providers and other services were sent, exported logs, files that the program wrote"
_IN_POSTGRES = ", PostgreSQL's own files and WAL"


def run(options: Namespace, terminal: Terminal) -> int:
    name, has_value, value = options.subject.partition("=")
    if not has_value:
        options.parser.error("give a name and a value, such as `customer=ada@example.com`")
    done: list[Erased] = []

    def work(visits: list[Visit], places: Places) -> list[str]:
        in_folders = sum(isinstance(visit, FolderVisit) for visit in visits)
        if in_folders < len(places.folders):
            raise NotDone("a store can't be opened, so nothing was erased")
        done.append(erase(visits, name, value, operator_of(options), places.agents, places.program))
        return [*_report(done[0]), f"Out of reach: {_OUT_OF_REACH}{_IN_POSTGRES * (in_folders < len(visits))}."]

    with_stores(options, terminal, work)
    for case in done[0].doubts:
        key = f", with the call key {case.call_key}" if case.is_idempotent else ""
        words = f"{case.asked_as} stays in doubt, and is shown without arguments from now on: {case.shown}{key}"
        terminal.say(one_line(words), "warning")
    for history in done[0].histories:
        words = f"{_counted(history.calls, 'call')} in the history `{history.name}` lost values, and a rule that reads"
        words += f" those refuses until {when(history.until)}. If no rule needs such calls in order to forbid another,"
        terminal.say(one_line(f"{words} run `kavach store forget {quote(history.name)}`"), "warning")
    for remnant in [each for each in done[0].remains if not each.is_part]:
        terminal.say(one_line(_still_there(remnant)), "error")
    return int(not done[0].is_complete)


def _report(erased: Erased) -> list[str]:
    lines = [f"erased {_counted(len(erased.events), 'event')}" + f": {some(erased.events)}" * bool(erased.events)]
    counts = [
        ("removed their messages from", erased.conversations, "conversation", ""),
        ("removed", erased.notes, "note", ""),
        ("removed", erased.state_entries, "key", " of a state"),
        ("removed", erased.signals, "signal", " that nobody had taken"),
        ("blanked", erased.entries, "line", " of the audit log"),
        ("blanked the value in", erased.mentions, "record", " of other events"),
    ]
    lines += [f"{verb} {_counted(count, noun)}{rest}" for verb, count, noun, rest in counts if count]
    if erased.cancelled:
        lines.append(f"cancelled failed events that had summarised those messages: {some(erased.cancelled)}")
    if parts := list(dict.fromkeys([each.place for each in erased.remains if each.is_part])):
        lines.append(f"Longer values that contain this one were left in {', '.join(parts)}.")
    if not erased.was_searched:
        lines.append("The value is too short to tell from others, so what other events say of it was left.")
    elif erased.is_complete:
        lines.append("A search afterwards found the value nowhere" + " else" * bool(parts) + ".")
    return lines


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def _still_there(remnant: Remnant) -> str:
    if remnant.trouble:
        return f"the value may still be in {remnant.place}: {remnant.trouble}"
    if remnant.table == "sources":
        return f"the value is still in {remnant.place}, in its copy of the program's source"
    if remnant.table == "states":
        how = "`kavach state` shows the entries, and sets or removes one"
        return f"the value is still in {remnant.place}, in a state whose key or type does not let it be blanked: {how}"
    table = f", in the table `{remnant.table}`" if remnant.table else ""
    return f"the value is still in {remnant.place}{table}" + f", for {some(remnant.events)}" * bool(remnant.events)
