"""The stored steps of an event, all in the form of today. `observe/timelines/steps.py` describes that."""

from kavach.agents.finished_call import VerdictKind
from kavach.host.ui.api import Json
from kavach.observe.timelines.changes import Kept
from kavach.observe.timelines.steps import Kind, State


def stored_steps(kept: Kept | None, event: int) -> list[Json]:
    """In the order in which they were begun. One that long runs stored in two places counts as it was written last."""
    steps = [step if "kind" in step else _from_format_2(step) for step in (kept.steps(event) if kept else ())]
    in_order = sorted(steps, key=lambda step: (step["run"], step["order"]))
    latest = {step["key"]: step for step in in_order}
    return [step for step in in_order if latest[step["key"]] is step]


def _from_format_2(old: Json) -> Json:
    """Formats 1 and 2 have only calls that ended, with their verdict in words, and nothing of tries."""
    verdict = VerdictKind.of_stored(old["verdict"])
    state = State.REFUSED if verdict is VerdictKind.REFUSED else State.FAILED if old["failed"] else State.DONE
    step = old | {"kind": Kind.MODEL if "model" in old else Kind.CALL, "key": f"step {old['place']}", "state": state}
    step |= {"run": 0, "order": old["place"], "verdict_kind": verdict.name.lower()}
    if verdict is VerdictKind.ALLOWED:
        del step["verdict"]
    if state is not State.DONE:
        words = step.pop("result", "")
        step |= {"error": words.removeprefix("failed: ")} if state is State.FAILED else {}
    if "numbers" in old:
        step["numbers"] = {name: str(number) for name, number in old["numbers"].items()}
    return step | {"has_unknown_use": "model" in old and state is State.FAILED and "input" not in old}
