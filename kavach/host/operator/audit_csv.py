"""Audit entries as rows of CSV, in which a spreadsheet finds no formula and takes no text for a number."""

import json
import re

from kavach.agents.audit.entries import Fields
from kavach.agents.audit.parsing import event_of
from kavach.agents.wording import one_line
from kavach.natives.csv.cells import FORMULA

COLUMNS = (
    *("time", "agent", "event", "request", "call", "shown", "verdict", "result"),
    *("version", "handler_version", "rules", "approvals", "by", "reason"),
    *("used", "asked", "allowed", "model", "input_tokens", "output_tokens", "cost", "sender"),
)
HEADER = ",".join(COLUMNS) + "\r\n"

_NUMBER_OR_DATE = re.compile(r" *[.(]?\d[-+\d.,:/ eE%)]*")
_INNER_FORMULA = re.compile(rf';(?="*{FORMULA.pattern})')  # in many countries a spreadsheet ends a cell at a semicolon
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def as_row(fields: Fields) -> str:
    """With its line break. A field that the entry lacks is an empty cell, and a list is JSON."""
    event = event_of(fields)
    fields = fields | {"event": f"{fields['agent']}-{event}" if event else None}
    return ",".join(["" if value is None else _cell(value) for value in map(fields.get, COLUMNS)]) + "\r\n"


def _cell(value: object) -> str:
    if not isinstance(value, str):
        if type(value) in (int, float) or value == []:
            return str(value)
        value = _as_json(value)
    text = one_line(value)
    if FORMULA.match(text) or _NUMBER_OR_DATE.fullmatch(text):
        text = f"'{text}"
    if ";" in text:
        text = _INNER_FORMULA.sub(";'", text)
    return '"' + text.replace('"', '""') + '"'
