"""Stores from before they had a record of their program: what their rows tell of it.

Such a store has one tally for each limit, named by the limit's text. So one call can be in several.
"""

import json
import re
import sys
from contextlib import suppress

from kavach.agents.config import AgentConfig
from kavach.agents.edits.declaration import UNKNOWN, Declaration, Form, Signature, StoredTally, params_of
from kavach.agents.gate.limit_keys import normal_key
from kavach.agents.gate.totals import ENDLESS, SPANS
from kavach.agents.journal import outcomes
from kavach.agents.journal.outcomes import MOST_DEPTH, holds_secret
from kavach.agents.stores import Find
from kavach.agents.stores.rows import Change, Charge, Entry, EventRow, Update
from kavach.check.built_in import BUILT_IN_CAPABILITIES, DECLARABLE
from kavach.check.symbols import Agent, Function
from kavach.check.written import renames
from kavach.data import json_text
from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine
from kavach.interp.printing import show_plainly

_TOTAL = rf"(?s)(\S+) ((count|sum|tokens|cost)\S*) per ({'|'.join(SPANS)}|event)(?:by(.+))?"
_PIECE = r"""(?s)"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|."""  # a quoted text, or one character
_BEGINNINGS = {"String": '"', "Int": "[-0-9]", "Bool": "true|false"}  # of a key of each type


def inferred(find: Find, name: str) -> Declaration:
    """Has only the handlers and methods that have left rows. `name` is the agent's, unless its events tell."""
    events, tallies = find(EventRow), []
    handlers: dict[str, Signature] = {}
    for row in events:
        once = UNKNOWN if row.given_key or handlers.get(row.handler, Signature({})).once else ""
        handlers[row.handler] = Signature(dict.fromkeys(arguments_shown(row), UNKNOWN), once)
    for total in dict.fromkeys([charge.total for charge in find(Charge)]):
        if parts := re.fullmatch(_TOTAL, total):
            target, measured, measure, window, key = parts.groups()
            shown, span = f"{measured} by {key}" if key else measured, SPANS.get(window, ENDLESS)
            tallies.append(StoredTally(total, target, measure, shown, window == "event", {}, span, target, span))
    called = [entry.name for entry in find(Entry) if entry.number] + [tally.method for tally in tallies]
    methods = [method for method in called if not is_built_in(method)]
    signatures = dict.fromkeys(methods, Signature({UNKNOWN: UNKNOWN}))
    return Declaration(events[-1].agent if events else name, "", [], handlers, signatures, tallies, [], {})


def is_built_in(method: str) -> bool:
    """A name that a program may take for its own is not, since a store that recorded no program is older than those."""
    return (name := method.partition(".")[0]) in BUILT_IN_CAPABILITIES and name not in DECLARABLE


def arguments_shown(row: EventRow) -> dict[str, str]:
    """By name, as people see them: all that is left of them once the event is done. One may be cut or masked."""
    parts, depth = [""], 0
    for piece in re.findall(_PIECE, row.shown.partition("(")[2].removesuffix(")")):
        depth += (piece in "([{") - (piece in ")]}")
        parts[-1:] = [parts[-1], ""] if piece == "," and not depth else [parts[-1] + piece]
    return {name.strip(): text for name, _, text in [part.partition(": ") for part in parts if part]}


def normalising(find: Find) -> list[Change]:
    """Gives the keys of its charges their one spelling."""
    changed = [(charge.id, key) for charge in find(Charge) if (key := normal_key(charge.key)) != charge.key]
    return [Update(Charge, {"id": id}, {"key": key}) for id, key in changed]


def reads_as(tally: StoredTally, form: Form, may_be_renamed: bool) -> bool:
    """Whether its name spells this form. If it `may_be_renamed`, a name that no parameter has can stand for any."""
    pattern = ""
    groups: dict[tuple[str, ...], str] = {}
    for token in form.tokens:
        if isinstance(token, str):
            pattern += re.escape("".join(token.split()))
        elif not may_be_renamed:
            pattern += token[1]
        elif (parameter := tuple(token)) in groups:
            pattern += f"(?P={groups[parameter]})"
        else:
            groups[parameter] = f"p{len(groups)}"
            pattern += rf"(?P<{groups[parameter]}>[^\W\d]\w*)"
    found = re.fullmatch(pattern, "".join(tally.shown.split()))
    taken = {name for params in form.scopes.values() for name in params}
    return found is not None and all(found[g] == read[1] or found[g] not in taken for read, g in groups.items())


def has_other_keys(config: AgentConfig, handler: Function, find: Find) -> bool:
    """Whether the handler's `once by` is sure to give its latest event another key than that has."""
    rows, once = [row for row in find(EventRow, handler=handler.name) if row.given_key], config.rules.once.get(handler)
    if not rows or once is None:
        return False
    if (row := rows[-1]).state != "done":
        with suppress(outcomes.Unreadable, Panic):
            parameters = outcomes.load_parameters(config.declared.params, row.parameters, config.parameters)
            args = outcomes.load_fields(handler.params[1:], row.arguments)
            return show_plainly(current_machine().evaluate(once, *parameters, *args)) != row.once
    if (key := _key_from_shown(config.rules.once_written[handler], handler, row)) is not None:
        return key != row.once
    type = str(once.value.type)
    return not re.match(_BEGINNINGS.get(type, r"\(" if type.startswith("(") else ""), row.once or "")


def _key_from_shown(written: str, handler: Function, row: EventRow) -> str | None:
    """For a `once by` of one parameter or a tuple of them, which are shown whole."""
    shown = arguments_shown(row)
    new = renames(dict.fromkeys(shown, ""), dict.fromkeys(params_of(handler), ""))
    whole = {new.get(name, name): text for name, text in shown.items() if not re.search("…|<secret>|<env ", text)}
    marks = {"(": "(", ")": ")", ",": ", "}
    tokens = json.loads(written)["tokens"]
    parts = [marks.get(t) if isinstance(t, str) else whole.get(t[1]) if t[0] == "handler" else None for t in tokens]
    return None if None in parts else "".join(filter(None, parts))


def wiping(find: Find, agent: Agent) -> list[Change]:
    """Such a store has the agent's secret parameters with each event, and the secret arguments of those that failed."""
    secret = {param.name for param in agent.params if holds_secret(param)}
    handlers = {name for name, handler in agent.handlers.items() if any(map(holds_secret, handler.params[1:]))}
    changes: list[Change] = []
    for row in find(EventRow, has_old_keys=1) if secret or handlers else ():
        with suppress(json_text.JsonError, AttributeError):  # a replay reports the damage
            stored = json_text.parse(row.parameters, sys.maxsize, MOST_DEPTH)
            kept = json_text.write({name: value for name, value in stored.items() if name not in secret})
            arguments = "" if row.state == "failed" and row.handler in handlers else row.arguments
            if row.state != "done":
                changes.append(Update(EventRow, {"id": row.id}, {"parameters": kept, "arguments": arguments}))
    return changes
