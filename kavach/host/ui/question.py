"""The part of a request that never changes: what is asked, why, and what an operator needs to look a doubt up."""

import json
import re

from kavach.agents.answers import is_same_person
from kavach.agents.answers.details import details_of
from kavach.agents.stores.cases import attempts_of, denied_before
from kavach.agents.stores.closed_requests import Kind
from kavach.agents.stores.closing import LONGEST_TEXT
from kavach.agents.stores.restored import is_supposed
from kavach.agents.stores.rows import ApprovalRow, Case, CaseState, Entry, EventRow
from kavach.agents.wording import clipped
from kavach.data import json_text
from kavach.data.call_text import outline_of_call
from kavach.data.outlines import Outline
from kavach.host.operator.standings import Standing
from kavach.host.operator.visit import Visit
from kavach.host.ui import values
from kavach.host.ui.access import Person
from kavach.host.ui.api import Json

_PLAN = "tool.plan(arguments: ["  # a tool may be named `plan` too, but its arguments are no list
_WRAP = re.compile(r"(?<!\n)\n(?![-*|\s])")  # a line break inside a paragraph of a doc comment


def question_of(visit: Visit, standing: Standing, person: Person) -> Json:
    """Of a closed request, only its call and its rule are kept."""
    summary, row = standing.summary, standing.row
    found: Json = {name: getattr(summary, name) for name in ("id", "asked", "kind", "agent", "role", "needed")}
    found |= {"method": summary.call.partition("(")[0], "event": f"{summary.agent}-{summary.event}"}
    found |= {"may_answer": person.may_answer(summary), "is_whole": row is not None}
    found["is_plan"] = summary.call.startswith(_PLAN)
    if row is None:
        found["is_cut"] = len(summary.call) == LONGEST_TEXT
        return found | {"rule": summary.why, "values": values.of_closed(summary.call, summary.kind == Kind.REVIEW)}
    details, denials = details_of(row), _earlier_denials(visit, row)
    return found | {
        "doc": _WRAP.sub(" ", details.get("doc", "")),
        "handler": details.get("event", {}).get("handler"),
        "reviewed": details.get("review", {}).get("type"),
        "rule": row.why if row.rule is None and not row.about else row.rule,
        "notes": _notes(row, denials),
        "denials": [{"by": case.who, "reason": clipped(case.reason, LONGEST_TEXT)} for case in denials],
        "has_approved_before": any(is_same_person(other, person.name) for other in details.get("others", [])),
        "doubt": _doubt(visit, row, Kind(summary.kind)) if row.about else None,
        "values": values.of_request(row, {}),
    }


def _earlier_denials(visit: Visit, request: ApprovalRow) -> list[Case]:
    """Of this call, in its event or under its key, which an operator has had asked again."""
    find = visit.store.find
    scopes = [row.case_scope for row in find(EventRow, id=request.event)]
    entries = find(Entry, event=request.event, key=request.key)
    cases = [case for scope in scopes for case in find(Case, scope=scope, name=request.name, state=CaseState.LIFTED)]
    return [case for case in cases if case.same == request.same or any(case.exact == e.exact for e in entries)]


def _notes(request: ApprovalRow, denials: list[Case]) -> str:
    """What the gate has said beside the rule, but for the denials, which are shown by themselves."""
    if request.rule is None:
        return ""
    notes = request.why.removeprefix(request.rule)
    for case in denials:
        notes = notes.replace(f"; {denied_before(case)}", "").replace(denied_before(case), "")
    return clipped(notes.removeprefix("; "), LONGEST_TEXT)


def _doubt(visit: Visit, request: ApprovalRow, kind: Kind) -> Json:
    """A restore only supposes some calls, which then have no attempt and no key."""
    facts = json.loads(request.doubt)
    cases = [case for case in visit.doubts() if case.id == request.about] or visit.store.find(Case, id=request.about)
    attempts = [each for case in cases if not is_supposed(case) for each in attempts_of(case)]
    is_other_call = kind in (Kind.AFTER_DOUBT, Kind.AFTER_SUCCESS)
    return {
        "call_key": facts["call_key"],
        "attempts": [each._asdict() for each in attempts],
        "supposed": next((case.reason for case in cases if is_supposed(case)), None),
        "event": next((f"{case.agent}-{case.event}" for case in cases), None),
        "differences": _differences(facts["call"], request.call) if is_other_call or kind is Kind.REPEAT else None,
        "is_other_call": is_other_call,
    }


def _differences(earlier: str, waiting: str) -> Json:
    """The arguments in which two calls differ, and the names of those too long to compare."""
    old, new = _arguments(earlier), _arguments(waiting)
    if old is None or new is None:
        return {"rows": [], "unsure": [], "are_compared": False}
    names = [name for name in old | new if old.get(name, ...) != new.get(name, ...) or _is_cut(old[name])]
    unsure = [name for name in names if name in new and _is_cut(old.get(name))]
    rows = [
        {"name": name, "earlier": _briefly(old, name), "waiting": _briefly(new, name)}
        for name in names
        if name not in unsure
    ]
    return {"rows": rows, "unsure": unsure, "are_compared": True}


def _arguments(call: str) -> dict[str, Outline] | None:
    kind, *parts = outline_of_call(call)
    return parts[1] if kind == "record" else None


def _is_cut(value: Outline) -> bool:
    return isinstance(value, list) and value[0] == "cut"


def _briefly(arguments: dict[str, Outline], name: str) -> Json | None:
    """None if the call has no such argument, or if it is so long that it is better read among the others."""
    if name not in arguments or len(json_text.write(arguments[name])) > LONGEST_TEXT:
        return None
    return values.whole(arguments[name])
