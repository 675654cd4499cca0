"""What the formats of SQLite and PostgreSQL both add to the formats before them."""

import json
import re
from contextlib import suppress
from itertools import groupby

from kavach.agents.stores import Find
from kavach.agents.stores.cases import about, answered, call_key_by_place, denial, filed, key_row, scope_of
from kavach.agents.stores.closed_requests import CLOSED_REQUESTS
from kavach.agents.stores.rows import (
    AFTER_DOUBT,
    AGAIN,
    ANY_TOKEN,
    KEYED,
    UNDER_WAY,
    Answer,
    ApprovalRow,
    Case,
    Change,
    Entry,
    EventRow,
    Setting,
)
from kavach.check.built_in import DECLARABLE, RESERVED_NAMES

_TEXT, _NUMBER = "text NOT NULL DEFAULT ''", "bigint NOT NULL DEFAULT 0"
_ADDED = {
    "events": "scope token folder sent:n effects:n awaits_resend:n round:n has_old_keys:n",
    "entries": "same call_key conversation approvers case_id shape",
    "charges": "opened:n output",
    "requests": "name same about doubt result",
}
_ADDED_FOR_OPERATING = {
    "events": "program parked_until:n parked_as senders",
    "requests": "answers details extended:n tell_at:n",
    "said": "event:n",
    "notes": "event:n",
}


def _adding(columns_by_table: dict[str, str]) -> list[str]:
    return [
        f"ALTER TABLE {table} ADD COLUMN {column.removesuffix(':n')} {_NUMBER if column.endswith(':n') else _TEXT}"
        for table, columns in columns_by_table.items()
        for column in columns.split()
    ]


ADDED_COLUMNS = _adding(_ADDED)  # by SQLite's format 3 and PostgreSQL's 2
FOR_OPERATING = [  # by SQLite's format 4 and PostgreSQL's 3
    "ALTER TABLE requests ADD COLUMN needed bigint NOT NULL DEFAULT 1",
    *_adding(_ADDED_FOR_OPERATING),
    "CREATE TABLE sources (version text PRIMARY KEY, files text NOT NULL)",
    "CREATE TABLE orders (event bigint PRIMARY KEY, who text NOT NULL, at bigint NOT NULL, reason text NOT NULL)",
    "CREATE TABLE notices (id text PRIMARY KEY, kind text NOT NULL, about text NOT NULL, event bigint NOT NULL,"
    " role text NOT NULL, address bigint NOT NULL, batch bigint NOT NULL)",
    "CREATE INDEX notices_by_address ON notices (role, address, batch)",
    "CREATE INDEX events_stopped ON events (id) WHERE note <> '' AND ended IS NULL",
    "CREATE INDEX events_by_program ON events (program, state)",
    "CREATE INDEX requests_by_age ON requests (answer, asked)",
    "CREATE INDEX requests_by_role ON requests (answer, role, asked)",
    "CREATE INDEX said_by_event ON said (event)",
    "CREATE INDEX requests_to_tell ON requests (answer, tell_at)",
]
CONFINED_EVENTS = _adding({"events": "confined"})  # by SQLite's format 5 and PostgreSQL's 4
FOR_THE_PAGE = [  # by SQLite's format 7 and PostgreSQL's 6
    *_adding({"requests": "brief searched is_review:n"}),
    *CLOSED_REQUESTS,
]
COMPACTION_COLUMNS = (  # of a table in SQLite's format 8 and PostgreSQL's 7
    "conversation text NOT NULL, position bigint NOT NULL, window_size bigint NOT NULL, covers bigint NOT NULL,"
    " size bigint NOT NULL, messages text NOT NULL"
)
CASE_COLUMNS = """
    id text PRIMARY KEY, event bigint NOT NULL, key text NOT NULL, agent text NOT NULL, name text NOT NULL,
    shown text NOT NULL, same text NOT NULL, exact text NOT NULL, scope text NOT NULL, once text NOT NULL,
    conversation text NOT NULL, state text NOT NULL, at bigint NOT NULL, call_key text NOT NULL, attempts text NOT NULL,
    is_idempotent bigint NOT NULL, quiet_until bigint NOT NULL, asked_as text NOT NULL, request text NOT NULL,
    answer text NOT NULL, role text NOT NULL, who text NOT NULL, reason text NOT NULL, result text NOT NULL,
    shape text NOT NULL, told bigint NOT NULL"""
CASE_INDEXES = ("same", "exact", "scope", "conversation", "state", "event", "asked_as", "shape")
_DENIAL = re.compile(r"(?s)not approved by (?P<role>[^(:]+?)(?: \(.*|:.*)?$")


def carried_forward(find: Find) -> list[Change]:
    """Fills the new columns and tables. Earlier formats kept doubts and denials only in their events' journals."""
    if not (events := find(EventRow)):
        return []
    identity = dict(find(Setting))["identity"]
    entries = {event: list(found) for event, found in groupby(find(Entry), lambda entry: entry.event)}
    changes: list[Change] = []
    for row in events:
        scope = "" if row.given_key is None else scope_of(row.handler, row.once or "", 0)
        changes.append(row := row._replace(scope=scope, token=ANY_TOKEN, has_old_keys=1))
        if row.ended is not None and scope:
            changes.append(key_row(row))
        if row.id in entries:
            changes += _cases(row, entries[row.id], find(ApprovalRow, event=row.id), identity)
    return changes


def _cases(row: EventRow, entries: list[Entry], requests: list[ApprovalRow], identity: str) -> list[Change]:
    changes: list[Change] = []
    doubts: dict[str, Case] = {}
    last = {(entry.name, entry.exact): entry for entry in sorted(entries, key=lambda entry: entry.number)}
    for entry in entries:
        if refusal := _refusal(row, entry):
            changes += [denial(row, entry, refusal, entry.at or row.began)._replace(reason=refusal.reason)]
        if last[entry.name, entry.exact] is entry and not entry.doubt and _is_unknown(entry):
            entry = entry._replace(doubt=KEYED)  # it is idempotent, or it would have been in doubt
        if entry.doubt in UNDER_WAY or (entry.doubt and not refusal and entry.key in row.ended_by.split()):
            is_asked = any(r.key == entry.key and r.purpose.startswith(f"{AGAIN} ") for r in requests)
            keyed = entry._replace(call_key=call_key_by_place(identity, entry), requests=entry.requests - is_asked)
            entry, doubts[entry.key] = filed(row, keyed, None, entry.at)
            changes.append(entry)
        elif entry.doubt:
            changes.append(entry._replace(doubt=""))
    for request in [request for request in requests if request.rule is None]:
        purpose, _, rest = request.purpose.partition(" ")
        key = rest.rpartition(" ")[0] if purpose == AFTER_DOUBT else request.key
        if key in doubts:
            case = doubts[key]
            is_repeat = purpose == AGAIN or any(e.key == request.key and e.exact == case.exact for e in entries)
            request = about(case, request, AGAIN if is_repeat else AFTER_DOUBT)
            if request.answer in ("approved", "denied"):
                given = Answer(request.id, request.answer, request.who, request.reason)
                doubts[key], request = (
                    answered(case, request, given, request.asked),
                    request._replace(answer="released"),
                )
            changes.append(request)
    return [*changes, *doubts.values()]


def _is_unknown(entry: Entry) -> bool:
    """Whether it is a declared method's call that failed with `Unknown`."""
    is_declared = entry.name[0].isupper() and entry.name.partition(".")[0] not in RESERVED_NAMES.keys() - DECLARABLE
    return is_declared and not entry.has_succeeded and bool(re.search(r'"error":\{?"Unknown"', entry.outcome or ""))


def _refusal(row: EventRow, entry: Entry) -> ApprovalRow | None:
    """The denial that a call ended with, which these formats have only as the words of its failure."""
    texts: list[object] = []
    if entry.requests and entry.outcome and not entry.has_succeeded:
        with suppress(ValueError):  # a replay reports the damage
            json.loads(entry.outcome, object_hook=lambda members: texts.extend(members.values()))
    found = next(filter(None, [_DENIAL.search(text) for text in texts if isinstance(text, str)]), None)  # the innermost
    if found is None or " within " in found["role"]:
        return None
    id, role, reason = f"{row.agent}-{row.id}-{entry.number}.denied", found["role"], found[0]
    return ApprovalRow(id, row.id, entry.key, "", row.agent, entry.shown, role, "", 0, 0, "denied", "someone", reason)
