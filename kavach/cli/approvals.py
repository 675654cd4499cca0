"""`kavach approvals`, `kavach approve` and `kavach deny`."""

import json
from argparse import Namespace

from kavach.agents.stores.rows import Answer, ApprovalRow
from kavach.cli.stored import the_one, when, with_stores
from kavach.cli.terminal import Terminal
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone


def run(options: Namespace, terminal: Terminal) -> int:
    def work(visits: list[Visit]) -> list[str]:
        if options.command != "approvals":
            word = "approved" if options.command == "approve" else "denied"
            return _answer(visits, Answer(options.id, word, options.name, options.reason))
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
        f"  until  {when(request.until)}",
    ]


def _answer(visits: list[Visit], answer: Answer) -> list[str]:
    found = [(visit, request) for visit in visits for request in visit.requests() if request.id == answer.id]
    if not found:
        message = f"no request `{answer.id}` is waiting: it may have been answered or withdrawn"
        raise NotDone(message, "`kavach approvals` lists those that are")
    visit, request = the_one(found, f"request `{answer.id}`", "approvals")
    if request.answer == "expired" or (not request.answer and request.until <= visit.now):
        raise NotDone(f"request `{request.id}` ran out at {when(request.until)}, so its call is refused")
    if not visit.store.answer(answer):
        first = [f"{r.answer} by {r.who}" for r in visit.store.find(ApprovalRow, id=request.id) if r.who]
        raise NotDone(f"request `{request.id}` was already {first[0] if first else 'answered or withdrawn'}")
    later = [] if visit.is_live else [f"{request.agent} is not running. It acts on this {visit.later}."]
    return [f"{answer.answer} {request.id}: {request.call}", *later]
