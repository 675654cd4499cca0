"""What erasure does to the audit log. An entry keeps when it was made, which method, which rules and who approved."""

import re
from collections.abc import Callable

from kavach.agents.audit.entries import Fields
from kavach.agents.finished_call import NoOutcome
from kavach.host.operator.erasure.rows import without_arguments
from kavach.host.operator.erasure.wanted import ERASED, Wanted

_ERASURE = "operator.erase"
_PLAIN_RESULTS = ("done", *NoOutcome)
_PEOPLE = re.compile(r' \((?:approved by|answered by|it had been) [^()"]*\)$')  # ends a verdict


def reworded(wanted: Wanted, is_erased: Callable[[Fields], bool], entry: Fields) -> Fields:
    """An erased event's entry loses all its values, and any other only the wanted one."""
    if is_erased(entry):
        return emptied(entry)
    if "torn" in entry:
        return entry | {"torn": wanted.without(entry["torn"])}
    if not wanted.is_searchable or entry["call"] == _ERASURE:
        return entry
    answers = [each.get(name, "") for each in entry.get("approvals", ()) for name in ("reason", "call")]
    if not wanted.may_be_in(" ".join([entry["shown"], entry["verdict"], entry["result"], *answers])):
        return entry
    start, reason, people = _parts_of_verdict(entry)
    texts = {name: wanted.without(entry[name]) for name in ("shown", "result")}
    without = wanted.without_in_reason if entry["call"].startswith("operator.") else wanted.without
    return _with_reasons(entry, texts | {"verdict": start + without(reason) + people}, without, wanted.without)


def emptied(entry: Fields) -> Fields:
    """The entry without any of its values."""
    if "torn" in entry:
        return entry | {"torn": f"{entry['time']} {entry['request']} {ERASED}"}
    if entry["call"] == _ERASURE:
        return entry
    (start, reason, people), result = _parts_of_verdict(entry), entry["result"]
    if result not in _PLAIN_RESULTS:
        result = f"failed: {ERASED}" if result.startswith("failed: ") else ERASED
    reason = reason and (f" ({ERASED})" if reason.startswith(" (") else ERASED)
    texts = {"shown": without_arguments(entry["shown"]), "verdict": start + reason + people, "result": result}
    return _with_reasons(entry, texts, lambda given: given and ERASED, without_arguments)


def _parts_of_verdict(entry: Fields) -> tuple[str, str, str]:
    """What was decided, the reason, and who answered. Only the reason can quote a value."""
    verdict: str = entry["verdict"]
    people = found[0] if (found := _PEOPLE.search(verdict)) else ""
    verdict = verdict.removesuffix(people)
    if entry["call"].startswith("operator."):
        start, bracket, reason = verdict.partition(" (")
        return start, bracket + reason, people
    start, colon, reason = verdict.partition(": ")
    return start + colon, reason, people


def _with_reasons(entry: Fields, texts: Fields, change: Callable[[str], str], in_call: Callable[[str], str]) -> Fields:
    """An approval that an operator's action has discarded also names its call."""
    if "reason" in entry:
        texts["reason"] = change(entry["reason"])
    if "approvals" in entry:
        texts["approvals"] = [each | {"reason": change(each.get("reason", ""))} for each in entry["approvals"]]
        for each in [each for each in texts["approvals"] if "call" in each]:
            each["call"] = in_call(each["call"])
    return entry | texts
