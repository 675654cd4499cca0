"""The shapes of what the routes under `/operator` take and give, for the OpenAPI description."""

from typing import Any

from kavach.agents.versions.forecast import Fate
from kavach.data.schema import Schema
from kavach.host.operator.events import State
from kavach.host.serve.schemas import BOOL, INT, MOMENT, TEXT, TEXT_OR_NULL, array, record

AUDIT_FORMATS = {"json": "application/x-ndjson", "text": "text/plain", "csv": "text/csv"}


def _or_null(shape: Schema) -> Schema:
    return shape | {"type": [shape["type"], "null"]}


def _taking(*required: str, **fields: Any) -> Schema:
    return record(**fields) | {"required": list(required), "additionalProperties": False}


_TEXTS = array(TEXT)
_PAUSE = record(by=TEXT, at=MOMENT, reason=TEXT)
_DOUBTS = array(record(id=TEXT, call=TEXT, call_key=TEXT))
_CHANGED = BOOL | {"description": "False if it was so already."}
_AMOUNT = TEXT | {"description": "A number, as text to keep it exact."}
_TOTAL = record(key=TEXT_OR_NULL, event=TEXT_OR_NULL, used=_AMOUNT, waiting=INT)
_FATE = {"enum": list(map(str, Fate))}

NOTHING, REASON, KEY = _taking(), _taking(reason=TEXT), _taking(key=TEXT_OR_NULL)
SUBJECT = _taking("name", "value", name=TEXT, value=TEXT)

STATUS = record(agent=TEXT, paused=_or_null(_PAUSE), is_live=BOOL, unfinished=INT, stopped=INT)
UNFINISHED = array(
    record(
        id=TEXT,
        event=TEXT,
        began=MOMENT,
        version=TEXT_OR_NULL,
        state={"enum": list(map(str, State))},
        why=TEXT_OR_NULL,
        requests=_TEXTS,
    )
)
PAUSED = record(
    agent=TEXT,
    paused=_PAUSE,
    changed=_CHANGED,
    under_way=array(record(event=TEXT_OR_NULL, call=TEXT_OR_NULL)) | {"description": "Calls that have not ended yet."},
)
RESUMED = record(agent=TEXT, paused={"type": "null"}, changed=_CHANGED)
CANCELLED = array(record(id=TEXT, event=TEXT, done=_TEXTS, in_doubt=_DOUBTS, withdrawn=_TEXTS, going_on=_TEXTS))
LIMITS = array(
    record(
        agent=TEXT,
        target=TEXT,
        rule=TEXT,
        measure=TEXT,
        window=TEXT_OR_NULL,
        unit=TEXT_OR_NULL,
        bound=_or_null(_AMOUNT),
        totals=_or_null(array(_TOTAL)),
    )
)
ERASED = record(
    events=_TEXTS,
    cancelled=_TEXTS,
    conversations=INT,
    notes=INT,
    state_entries=INT,
    signals=INT,
    audit_entries=INT,
    mentions=INT,
    histories=array(record(name=TEXT, calls=INT, until=MOMENT)),
    in_doubt=_DOUBTS,
    was_searched=BOOL,
    remains=array(record(place=TEXT, table=TEXT_OR_NULL, events=_TEXTS, is_part=BOOL, trouble=TEXT_OR_NULL)),
)
BACKED_UP = record(file=TEXT | {"description": "On the server."}, agents=_TEXTS, made=MOMENT, size=INT, warnings=_TEXTS)
OUTLOOK = record(
    version=TEXT,
    is_safe=BOOL,
    refusals=array(record(agent=TEXT, why=TEXT)),
    histories=array(record(agent=TEXT, why=TEXT)),
    doubts=array(record(id=TEXT, call=TEXT, why=TEXT)),
    events=array(record(id=TEXT, event=TEXT, version=TEXT_OR_NULL, fate=_FATE, why=TEXT_OR_NULL, warnings=_TEXTS)),
)
