"""Reads an entry back from its line, which may be in either format."""

import json
import re
from contextlib import suppress

from kavach.agents.audit.entries import OPTIONAL, TAIL_START, VERDICT_START, Fields

_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
_TEXT_START = re.compile(rf"({_TIME}) (\S+) ")
_JSON_START = re.compile(rf'\{{"time": "({_TIME})", "agent": "[^"]*", "request": "([^"]*)"')
_CALL = re.compile(r'(?:"(?:[^"\\]|\\.)*+"|[^" ]++| (?!\| ))*+')  # up to the first bar outside quotes
_NUMBERS = [name for name in OPTIONAL if name not in ("model", "act", "sender")]
_TAIL = re.compile("".join([rf'(?: {name}=([^\s"]+))?' for name in OPTIONAL]))
_DOER = re.compile(r"allowed: done by (.+?)(?: \(|$)")
_ANSWERER = re.compile(r"refused: .*(?:\(|; )answered by (.+)\)", re.DOTALL)
_NEEDED = ("time", "agent", "request", "call", "shown", "verdict", "result")
_decode = json.JSONDecoder().decode


def event_of(fields: Fields) -> int:
    """The number of the event that an entry is about, or 0."""
    number = fields["request"].partition("-")[2].partition("-")[0]
    return int(number) if number.isdecimal() and len(number) < 20 else 0


def doer_of(fields: Fields) -> str:
    """Who did an act. A line of text has that name only in its verdict."""
    doer = _DOER.match(fields["verdict"])
    return str(fields.get("by") or (doer[1] if doer else "an operator"))


def denial_in(fields: Fields) -> tuple[str, str] | None:
    """The call that a person has denied, and who did."""
    if fields["call"] == "operator.deny":
        return fields["shown"].partition("(")[2][:-1], doer_of(fields)
    answerer = _ANSWERER.fullmatch(fields["verdict"])
    return (fields["shown"], answerer[1]) if answerer else None


def fields_of(line: str) -> Fields | None:
    """None if it is no whole entry."""
    return _from_json(line) if line.startswith("{") else _from_text(line)


def torn_fields(line: str) -> Fields:
    """What can be told of a line that is no whole entry."""
    start = _JSON_START.match(line) or _TEXT_START.match(line)
    time, request = start.groups() if start else ("", "")
    return {"time": time, "agent": request.partition("-")[0], "request": request, "torn": line}


def _from_json(line: str) -> Fields | None:
    try:
        fields: Fields = _decode(line)
        "".join([fields[name] for name in _NEEDED])  # each must be there, and be text
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return fields


def _from_text(line: str) -> Fields | None:
    start = _TEXT_START.match(line)
    if not start or not (bar := VERDICT_START.search(line, start.end())):
        return None
    if VERDICT_START.search(line, bar.end()) and (call := _CALL.match(line, start.end())):
        bar = VERDICT_START.match(line, call.end()) or bar  # an earlier release left these in values as they were
    verdict, is_whole, result = line[bar.end() :].partition(" | ")
    if not is_whole:
        return None
    (time, request), shown = start.groups(), line[start.end() : bar.start()]
    fields: Fields = {
        "time": time,
        "agent": request.partition("-")[0],
        "request": request,
        "call": shown.partition("(")[0],
        "shown": shown,
        "verdict": verdict,
        "result": result,
    }
    for each in TAIL_START.finditer(result) if "=" in result else ():
        if tail := _TAIL.fullmatch(result, each.start()):
            fields["result"] = result[: each.start()]
            given = zip(OPTIONAL, tail.groups(), strict=True)
            return fields | {name: _number(text) if name in _NUMBERS else text for name, text in given if text}
    return fields


def _number(text: str) -> int | float | str:
    """As it was written: one that no JSON number holds exactly is text."""
    with suppress(ValueError):
        number = int(text) if text.lstrip("-").isdecimal() else float(text)
        if str(number) == text and abs(number) < 2**63:
            return number
    return text
