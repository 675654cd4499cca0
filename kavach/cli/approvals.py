"""`kavach approvals`, `kavach approve`, `kavach deny` and `kavach settle`."""

import json
from argparse import Namespace

from kavach.agents import answers
from kavach.agents.stores.rows import AFTER_SUCCESS, NEVER, Answer, ApprovalRow, Case, EventRow
from kavach.agents.wording import one_line, when
from kavach.cli.stored import the_one, with_stores
from kavach.cli.terminal import Terminal
from kavach.host.operator.places import Places
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone

_WORDS = {"approve": "approved", "deny": "denied", "settle": "happened"}


def run(options: Namespace, terminal: Terminal) -> int:
    def work(visits: list[Visit], places: Places) -> list[str]:
        if options.command != "approvals":
            return _answer(visits, places, options)
        waiting = sorted([r for visit in visits for r in visit.waiting()], key=lambda request: request.asked)
        if options.format == "json":
            return json.dumps([request.as_json() for request in waiting], indent=2).split("\n")
        if not waiting:
            terminal.say("No request is waiting.")
        return [line for request in waiting for line in ["", *_as_text(request)]][1:]

    return with_stores(options, terminal, work)


def _as_text(request: ApprovalRow) -> list[str]:
    return [
        f"{request.id} waits for {request.role}",
        f"  call   {request.call}",
        *([f"  why    {request.why}"] if request.why else []),
        f"  asked  {when(request.asked)}",
        *([f"  until  {when(request.until)}"] if request.until != NEVER else []),
        *(_doubt_as_text(request) if request.doubt else []),
    ]


def _doubt_as_text(request: ApprovalRow) -> list[str]:
    doubt, id = json.loads(request.doubt), request.id
    lines = [f"  key    {doubt['call_key']}"]
    for attempt in doubt["attempts"]:
        approved = f", approved by {', '.join(attempt['approved_by'])}" * bool(attempt["approved_by"])
        lines.append(f"  tried  {attempt['began'][:19].replace('T', ' ')} UTC{approved}")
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
    if request.answer == "expired" or (not request.answer and request.until <= visit.now):
        raise NotDone(f"request `{request.id}` ran out at {when(request.until)}, so its call is refused")
    answer = Answer(request.id, _WORDS[options.command], options.name, options.reason)
    if options.command == "approve" and not request.about and (why := visit.why_stopped(request.event)):
        raise NotDone(f"request `{request.id}` cannot be approved, as its event is stopped: {why}")
    if options.command == "settle":
        answer = _happened(places, request, options)
    if not visit.answer(request, answer):
        rows: list[ApprovalRow | Case] = [*visit.store.find(Case, id=request.about), *visit.requests(id=request.id)]
        first = [f"{row.answer} by {row.who}".replace("happened", "settled", 1) for row in rows if row.who]
        raise NotDone(f"request `{request.id}` was already {first[0] if first else 'answered or withdrawn'}")
    is_settled = options.command == "settle"
    call = json.loads(request.doubt)["call"] if is_settled and answers.is_about_a_doubt(request) else request.call
    return [f"{'settled' if is_settled else answer.answer} {request.id}: {call}", *_what_follows(visit, request)]


def _happened(places: Places, request: ApprovalRow, options: Namespace) -> Answer:
    from kavach.host.operator.results import happened_outside

    if places.program is None:
        hint = "name the program or its project, and see that `kavach check` passes"
        raise NotDone("the result cannot be checked without the program, which has its type", hint)
    return happened_outside(places.program, request, answers.typed(options.result), options.name)


def _what_follows(visit: Visit, request: ApprovalRow) -> list[str]:
    row = next(iter(visit.store.find(EventRow, id=request.event)), None)
    if request.until == NEVER and (row is None or row.ended is not None):
        resend = " Send it again with its key, and it goes on from there." if row and row.state == "failed" else ""
        return [f"Its event has ended, so nothing runs now.{resend}"]
    if row and row.note and not visit.is_running(row):
        return [f"Its event is stopped, and acts on this only once it can go on: {row.note}"]
    return [] if visit.is_live else [f"{request.agent} is not running. It acts on this {visit.later}."]
