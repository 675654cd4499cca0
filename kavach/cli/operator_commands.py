"""The arguments of the commands that act on agents' stores."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from kavach.cli.arguments import FILE_HELP, STORE_HELP, as_name, as_text, is_utf8

_EVENT_ACTIONS = {
    "retry": "an id",
    "drop": "an id",
    "cancel": "an id",
    "forget": "a key",
    "check": "",
}  # what each takes
_STORE_NAMES = {
    "migrate": [],
    "rename": ["OLD", "NEW"],
    "forget": ["NAME"],
    "backup": ["BACKUP"],
    "restore": ["BACKUP"],
    "reconciled": ["AGENT"],
}
_STATE_NAMES = {"list": ["NAME"], "get": ["NAME", "KEY"], "set": ["NAME", "KEY", "VALUE"], "remove": ["NAME", "KEY"]}
_MODULES = {
    "check": "deploy_check",
    "cancel": "cancel",
    "backup": "backup",
    "restore": "backup",
    "reconciled": "backup",
}


def take_words(options: Namespace, extra: list[str]) -> list[str]:
    """Reads `[ACTION SUBJECT] [FILE]`, wherever the flags stand among them. Gives what is left."""
    words: list[str] = options.words + [word for word in extra if not word.startswith("-")]
    if options.command == "events":
        options.action = words.pop(0) if words and words[0] in _EVENT_ACTIONS else None
        if (takes := _EVENT_ACTIONS.get(options.action or "")) and not words:
            options.parser.error(f"`{options.action}` needs {takes}")
        if options.of and options.action != "forget":
            options.parser.error("`--of` goes with `forget`")
        if options.reason and options.action != "cancel":
            options.parser.error("`--reason` goes with `cancel`")
        if options.format and options.action != "check":
            options.parser.error("`--format` goes with `check`")
        options.subject = words.pop(0) if takes else ""
        if not is_utf8(options.subject):
            options.parser.error("an id or a key must be UTF-8 text")
    elif options.command == "state":
        options.action = words.pop(0) if words and words[0] in _STATE_NAMES else None
        _take_names(options, words, _STATE_NAMES.get(options.action or "", []))
        if not all(map(is_utf8, options.names)):
            options.parser.error("a name, a key and a value must be UTF-8 text")
    elif options.command == "store":
        _take_names(options, words, _STORE_NAMES[options.action])
        if options.key is not None and options.action != "forget":
            options.parser.error("`--key` goes with `forget`")
        if not all(name and is_utf8(name) for name in options.names):
            options.parser.error("a name must be UTF-8 text, and not empty")
    options.module = _MODULES.get(getattr(options, "action", None) or "", options.module)
    options.file = words.pop(0) if words else None
    return words + [word for word in extra if word.startswith("-")]


def _take_names(options: Namespace, words: list[str], needed: list[str]) -> None:
    options.names, words[:] = words[: len(needed)], words[len(needed) :]
    if len(options.names) < len(needed):
        options.parser.error(f"`{options.action}` needs {' and '.join(needed)}")


def add_operator_commands(command: Callable[..., ArgumentParser]) -> None:
    _add_request_commands(command)
    _add_acting_commands(command)
    _add_looking_commands(command)


def _add_request_commands(command: Callable[..., ArgumentParser]) -> None:
    approvals = command(
        "approvals",
        "[FILE] [--format json]",
        "list the calls that wait for a person",
        "approvals",
        "approvals desk.kav",
    )
    approvals.add_argument("--format", choices=("text", "json"), default="text", help="json gives an array")
    approve = command(
        "approve",
        "ID [FILE] --as NAME [--reason TEXT] [--value JSON]",
        "let a waiting call run, or accept a value under review",
        "approve Desk-17-2 --as ada",
        """approve Desk-17-2 --as ada --value '{"amount": 120}'""",
    )
    approve.add_argument("--reason", type=as_text, default="", metavar="TEXT", help="goes into the audit log")
    approve.add_argument("--value", type=as_text, metavar="JSON", help="the corrected value of a review")
    deny = command(
        "deny",
        "ID [FILE] --as NAME [--reason TEXT]",
        "refuse a waiting call",
        'deny Desk-17-2 --as ada --reason "no receipt"',
    )
    deny.add_argument(
        "--reason", type=as_text, default="", metavar="TEXT", help="goes into the error and the audit log"
    )
    settle = command(
        "settle",
        "ID [FILE] [--result JSON] --as NAME",
        "say that a call in doubt happened, and what it gave",
        """settle Desk-17-2 --result '"receipt 881"' --as ada""",
    )
    settle.add_argument("--result", type=as_text, metavar="JSON", help="left out for a method that has none")
    for answer in (approve, deny, settle):
        answer.set_defaults(module="approvals", reason="")
        answer.add_argument("id", metavar="ID", help="the request, as `kavach approvals` lists it")
        answer.add_argument("--as", dest="name", type=as_name, required=True, metavar="NAME", help="who answers")
    for each in (approvals, approve, deny, settle):
        each.add_argument("words", nargs="*", metavar="FILE", help=STORE_HELP)


def _add_acting_commands(command: Callable[..., ArgumentParser]) -> None:
    events = command(
        "events",
        "[check | cancel ID | retry ID | drop ID | forget KEY [--of AGENT.HANDLER]] [FILE] [--as NAME]",
        "list unfinished events, see what a deploy would do to them, or cancel, retry or drop one",
        "events",
        "events check",
        'events cancel Desk-17 --as ada --reason "a duplicate"',
        "events retry Desk-17",
        "events drop Desk-17 desk.kav",
        "events forget 7 --of Desk.claim",
    )
    events.add_argument("--of", metavar="AGENT.HANDLER", help="whose key to forget, when several have it")
    events.add_argument("--format", choices=("text", "json"), help="of `check`; json gives an array")
    pause = command(
        "pause",
        "AGENT [FILE] [--as NAME] [--reason TEXT]",
        "let no call of an agent start, until it is resumed",
        'pause Desk --as ada --reason "the bank is down"',
    )
    resume = command("resume", "AGENT [FILE] [--as NAME]", "let a paused agent go on", "resume Desk --as ada")
    for each in (pause, resume):
        each.set_defaults(module="pause")
        each.add_argument("agent", type=as_text, metavar="AGENT", help="the agent's name")
    state = command(
        "state",
        "[list NAME | get NAME KEY | set NAME KEY VALUE | remove NAME KEY] [FILE] [--as NAME] [--reason TEXT]",
        "list the agents' states, or show or mend their entries",
        "state",
        "state list Desk.paid",
        "state get Desk.paid acme",
        'state set Desk.paid acme 120.50 --as ada --reason "counted twice"',
    )
    for each in (events, pause, state):
        each.add_argument("--reason", type=as_text, default="", metavar="TEXT", help="goes into the audit log")
    erase = command(
        "erase",
        "NAME=VALUE [FILE] [--as NAME]",
        "remove all that is kept of the ended events that have this argument",
        "erase customer=ada@example.com --as kim",
    )
    erase.add_argument("subject", type=as_text, metavar="NAME=VALUE", help="a handler's parameter, and its value")
    store = command(
        "store",
        "(backup BACKUP | restore BACKUP | reconciled AGENT | migrate | rename OLD NEW | forget NAME [--key TEXT])"
        " [FILE] [--as NAME]",
        "back stores up or restore them, move them into a cluster, or rename or forget what an edit has left",
        "store backup monday.backup",
        "store restore monday.backup --as ada",
        "store migrate",
        "store rename Desk Refunds",
        "store rename Desk.claim Desk.refund",
        "store forget Desk.Payments.refund desk.kav",
        "store forget 'Desk.Orders.find by event.customer' --key ada",
    )
    store.add_argument("--key", type=as_text, metavar="TEXT", help="of a history: the calls of this value of its `by`")
    store.add_argument("action", choices=_STORE_NAMES, help="a start that is refused says which to run")
    for each in (events, pause, resume, erase, store, state):
        each.add_argument("words", nargs="*", metavar="FILE", help=FILE_HELP if each is store else STORE_HELP)
        each.add_argument("--as", dest="name", type=as_name, metavar="NAME", help="who acts; left out, your login name")


def _add_looking_commands(command: Callable[..., ArgumentParser]) -> None:
    limits = command(
        "limits",
        "[FILE] [--key TEXT] [--format json]",
        "show each total of a limit, and each stored history, against its bound",
        "limits",
        "limits --key ada",
    )
    limits.add_argument("--key", type=as_text, metavar="TEXT", help="only the totals for this value of a `by`")
    limits.add_argument("--format", choices=("text", "json"), default="text", help="json gives an array")
    audit = command(
        "audit",
        "[FILE] [--agent NAME] [--since WHEN] [--event ID] [--format text|json|csv]",
        "print the audit log",
        "audit --event Desk-17",
        "audit --agent Desk --since 2027-01-01 --format csv",
    )
    audit.add_argument("--agent", metavar="NAME", help="only this agent's entries")
    audit.add_argument("--since", type=as_text, metavar="WHEN", help="a date, a time, or a length of time such as 2h")
    audit.add_argument("--event", type=as_text, metavar="ID", help="only this event's entries")
    audit.add_argument("--format", choices=("text", "json", "csv"), help="left out, the agent's own")
    for each in (limits, audit):
        each.add_argument("file", nargs="?", metavar="FILE", help=FILE_HELP)
    ui = command(
        "ui",
        "[FILE] [--port N] [--as NAME]",
        "open a local page of requests, timelines and limits",
        "ui",
        "ui desk.kav --port 8100 --as ada",
    )
    ui.add_argument("file", nargs="?", metavar="FILE", help=STORE_HELP)
    ui.add_argument("--port", type=int, default=0, metavar="N", help="on 127.0.0.1; left out, any that is free")
    ui.add_argument("--as", dest="name", type=as_name, metavar="NAME", help="who answers; left out, your login name")
