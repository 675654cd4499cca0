"""`kavach approvals`, `kavach approve`, `kavach deny` and `kavach settle`."""

import heapq
import json
from argparse import Namespace
from collections.abc import Callable

from kavach.agents import answers
from kavach.agents.answers.details import details_of, review_of
from kavach.agents.answers.listing import printable_json, request_tree
from kavach.agents.answers.queue import mark_of
from kavach.agents.stores.rows import AFTER_SUCCESS, NEVER, Answer, ApprovalRow
from kavach.agents.wording import one_line, when
from kavach.check.tree import Program
from kavach.cli.stored import the_one, with_stores
from kavach.cli.terminal import Terminal
from kavach.data import json_text
from kavach.host.operator.places import Places
from kavach.host.operator.requests import answer_in, waiting_in
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone

_WORDS = {"approve": "approved", "deny": "denied", "settle": "happened"}


def run(options: Namespace, terminal: Terminal) -> int:
    def work(visits: list[Visit], places: Places) -> list[str]:
        if options.command != "approvals":
            return _answer(visits, places, options)
        waiting = heapq.merge(*map(waiting_in, visits), key=mark_of)
        if options.format == "json":
            return printable_json(list(map(request_tree, waiting))).split("\n")
        if not (lines := [line for request in waiting for line in ["", *_as_text(request)]][1:]):
            terminal.say("No request is waiting.")
        return lines

    return with_stores(options, terminal, work)


def _as_text(request: ApprovalRow) -> list[str]:
    details, review = details_of(request), review_of(request)
    event, others = details.get("event"), details.get("others")
    return [
        f"{request.id} waits for {request.role}" + f", and has {answers.progress(request)}" * (request.needed > 1),
        f"  review {review.type} {json_text.write(review.value)}" if review else f"  call   {request.call}",
        *[f"  about  {line}" for line in details.get("doc", "").splitlines()[:1]],
        *([f"  event  {event['id']} {event['handler']} {json_text.write(event['arguments'])}"] if event else []),
        *([f"  why    {request.why}"] if request.why else []),
        f"  asked  {when(request.asked)}",
        *([f"  until  {when(request.until)}"] if request.until != NEVER else []),
        *([f"  not by {', '.join(others)}, who approved it under another rule"] if others else []),
        *[
            f"  {each.answer} by {each.by} at {when(each.at)}" + f": {each.reason}" * bool(each.reason)
            for each in answers.approvals_of(request, request.asked)
        ],
        *([f"  next   `kavach approve {request.id} --as NAME`, with `--value JSON` to correct it"] if review else []),
        *(_doubt_as_text(request) if request.doubt else []),
    ]


def _doubt_as_text(request: ApprovalRow) -> list[str]:
    doubt, id = json.loads(request.doubt), request.id
    lines = [f"  key    {doubt['call_key']}"] if doubt["call_key"] else []  # a restore only supposes some calls
    for attempt in doubt["attempts"] if lines else []:
        approved = f", approved by {', '.join(attempt['approved_by'])}" * bool(attempt["approved_by"])
        lines.append(f"  tried  {attempt['began'][:19].replace('T', ' ')} UTC{approved}")
    if not request.asks_to_repeat:
        lines[:0] = [f"  doubt  {doubt['id']} is the earlier call. This one has not run, and waits for your answer"]
    if request.purpose == AFTER_SUCCESS:
        ifs = "this is that call again", "it is another, to be run", "it must not run"
    elif request.until == NEVER:
        ifs = "it happened", "it did not, and a retry may run it. None is waiting now", "it did not, and must not"
    else:
        it = "it" if request.asks_to_repeat else "the earlier call"
        ifs = f"{it} happened", f"{it} did not, so run this one", f"{it} did not, and this one must not run"
    ways = zip(("next", "", ""), (f"settle {id} --result JSON", f"approve {id}", f"deny {id}"), ifs, strict=True)
    return lines + [f"  {label:7}`kavach {words} --as NAME` if {case}" for label, words, case in ways]


def _answer(visits: list[Visit], places: Places, options: Namespace) -> list[str]:
    found = [(visit, request) for visit in visits for request in visit.requests(id=one_line(options.id))]
    if not found:
        message = f"no request `{options.id}` is waiting: it may have been answered or withdrawn"
        raise NotDone(message, "`kavach approvals` lists those that are")
    visit, request = the_one(found, f"request `{options.id}`", "approvals")
    receipt = answer_in(visit, request, _given(places, request, options))
    is_settled = options.command == "settle"
    call = json.loads(request.doubt)["call"] if is_settled and answers.is_about_a_doubt(request) else request.call
    done = "settled" if is_settled else "corrected and approved" if _is_corrected(options) else receipt.answer
    return [f"{done} {request.id}: {call}", *receipt.notes]


def _is_corrected(options: Namespace) -> bool:
    return options.command == "approve" and options.value is not None


def _given(places: Places, request: ApprovalRow, options: Namespace) -> Answer:
    name, reason = options.name, options.reason
    if options.command == "settle":
        result = answers.typed(options.result)
        return _checked(places, "result", lambda program: answers.happened(program, request, result, name))
    if not _is_corrected(options):
        return Answer(request.id, _WORDS[options.command], name, reason)
    answers.refuse_value(request, "approved")
    if (value := answers.typed(options.value, "value")) is answers.NO_RESULT:
        raise NotDone("`--value` is empty", "leave it out to approve the value as it is")
    return _checked(places, "value", lambda program: answers.corrected(program, request, value, name, reason))


def _checked(places: Places, what: str, check: Callable[[Program], Answer]) -> Answer:
    from kavach.host.operator.results import checked_outside

    if places.program is None:
        hint = "name the program or its project, and see that `kavach check` passes"
        raise NotDone(f"the {what} cannot be checked without the program, which has its type", hint)
    return checked_outside(places.program, check)
