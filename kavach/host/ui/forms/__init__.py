"""The form that is made from a type, in which a person corrects a reviewed value or gives the result of a call.

`shapes.py` describes it to the browser, which sends back only what was entered. `filling.py` reads that.
"""

import json
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from starlette.requests import Request
from starlette.routing import Route

from kavach.agents.answers import BadAnswer, happened, refuse_value, result_type
from kavach.agents.answers.corrections import ABSENT, KEEP, edited, misfits_of, new_misfits, type_named
from kavach.agents.answers.details import review_of
from kavach.agents.stores.rows import Answer, ApprovalRow
from kavach.check.bounds import why_not
from kavach.check.tree import Program
from kavach.check.types import UNIT, Type
from kavach.data import json_text
from kavach.data.json_text import Tree
from kavach.host.operator.results import checked_outside
from kavach.host.serve.problems import Problem
from kavach.host.ui.access import Person
from kavach.host.ui.api import Api, Json, route
from kavach.host.ui.forms.filling import MOST_FAULTS, ROOT, Fault, Filling
from kavach.host.ui.forms.shapes import Start, shapes_of
from kavach.host.ui.stores import Stores
from kavach.interp.errors import Panic

_LONGEST_KEY = 4_000


class Form(NamedTuple):
    """The form of one request."""

    type: Type
    shown: Tree  # the value under review, or `ABSENT` for a result

    @property
    def stamp(self) -> str:
        """Differs once the type does, so that entries are never read by another type than they were made for."""
        return sha256(json.dumps(shapes_of(self.type)).encode()).hexdigest()[:16]

    def described(self) -> Json:
        found: Json = {"type": str(self.type), "stamp": self.stamp, "shapes": shapes_of(self.type), "fits": True}
        if self.shown is ABSENT:
            return found
        start = Start(self.type, self.shown)
        return found | {"start": start.value, "fits": start.fits}


class NoForm(BadAnswer):
    """The reason why a request's value cannot be entered on this page."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "form")


class _Faulty(BadAnswer):
    """Entries that make no value of the form's type."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        super().__init__("the form has faults, so nothing was answered", "form")
        self.faults = list(dict.fromkeys(faults))[:MOST_FAULTS]


def routes(api: Api) -> list[Route]:
    async def described(request: Request) -> Json:
        return await api.scan(_describe, api.who(request), request.path_params["id"])

    return [route("GET", "/api/forms/{id}", described)]


def form_of(program: Program | None, request: ApprovalRow) -> Form:
    """Raises `NoForm`."""
    review = None if request.about else review_of(request)
    if not (review or request.about):
        raise NoForm(f"`{request.id}` is about a call, whose arguments cannot be changed")
    if program is None:
        how = "To enter it, start the page in the project, once `kavach check` passes"
        raise NoForm(f"this page was started without the program, so it does not know the value's type. {how}")
    if review:
        if (type := type_named(program, review.known_as)) is None:
            raise NoForm(f"the program, as this page read it when it started, has no type `{review.type}` any more")
        return Form(_readable(type), review.value)
    if (type := result_type(program, request)) is None:
        raise NoForm(f"the program, as this page read it when it started, has no `{request.name}` any more")
    return Form(_readable(type), ABSENT)


def answer_with(program: Program | None, request: ApprovalRow, word: str, who: str, reason: str, given: Tree) -> Answer:
    """The answer "approved" or "happened", with the value that was entered in a form. Raises `Problem`."""
    entries = _entries_in(given)
    try:
        form = form_of(program, request)
        if form.shown is not ABSENT:
            refuse_value(request, word)
        elif word != "happened":
            raise NoForm("only a call that happened has a result")
        if given.get("stamp") != form.stamp:
            raise Problem(422, "the program has changed since this form was opened", is_outdated=True)
        assert program is not None
        answer = Answer(request.id, word, who, reason)
        return checked_outside(program, lambda program: _checked(program, request, form, entries, answer))
    except _Faulty as faulty:
        fields = [fault._asdict() | {"offers": list(fault.offers)} for fault in faulty.faults]
        raise Problem(422, faulty.args[0], fields=fields) from None
    except BadAnswer as bad:
        raise Problem(422, "; ".join(bad.args), path=bad.path) from None


def _describe(stores: Stores, person: Person, id: str) -> Json:
    request = _waiting(stores, person, id)
    try:
        form = form_of(stores.program, request)
    except NoForm as none:
        return {"form": None, "why": none.args[0]}
    return {"form": None if form.type == UNIT and form.shown is ABSENT else form.described()}


def _waiting(stores: Stores, person: Person, id: str) -> ApprovalRow:
    for place in stores.holding(id) if id.isprintable() else ():
        with place.visit() as visit:
            for request in filter(person.sees, visit.waiting(id=id) if visit else []):
                return request
    raise Problem(404, "no such request waits, or it is not yours to see")


def _readable(type: Type) -> Type:
    if type != UNIT and why_not(type, "Decodable") is not None:
        raise NoForm(f"a `{type}` is not plain data, so it cannot be entered in a form")
    return type


def _entries_in(given: Tree) -> dict[str, str]:
    entries = given.get("entries") if isinstance(given, dict) else None
    if not isinstance(entries, dict) or not all(type(text) is str for text in entries.values()):
        raise Problem(422, "`form` needs `entries`, an object of texts")
    if any(len(key) > _LONGEST_KEY or key.partition("/")[0] != ROOT for key in entries):
        raise Problem(422, "`form` has an entry for no field")
    return entries


def _checked(program: Program, request: ApprovalRow, form: Form, entries: dict[str, str], answer: Answer) -> Answer:
    """For code in a task, since invariants are the program's own code. Raises `BadAnswer`."""
    filling, is_result = Filling(form.type, form.shown, entries), form.shown is ABSENT
    if filling.faults:
        raise _Faulty(filling.faults)
    if filling.edit == KEEP:
        return answer
    tree = edited(form.shown, filling.edit)
    try:
        misfits = misfits_of(form.type, tree) if is_result else new_misfits(form.type, form.shown, filling.edit)
    except Panic as panic:
        raise _Faulty([Fault(ROOT, panic.message)]) from None
    if misfits:
        raise _Faulty([fault for misfit in misfits[:MOST_FAULTS] for fault in filling.faults_for(misfit)])
    if is_result:
        return happened(program, request, tree, answer.who, answer.reason)
    return answer._replace(result=json_text.write(filling.edit))
