"""`ask<T>`: asks, reads the answer, and asks again with what was wrong.

Each request to a model, resends included, is one `Call`, whose outcome is plain data: a `Reply` or a `Fault`. All
that happens here follows from those outcomes, so a handler that supplies them drives the real loop.
"""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from kavach.ai import providers
from kavach.ai.answers.reasoning import is_blank
from kavach.ai.calls import failure, fall_back, model_call
from kavach.ai.live import Relay, live_outside
from kavach.ai.messages import Attachment, CountRequest, Fault, Listener, Message, Reply, Request, Stop, assistant, user
from kavach.ai.meter import CountMeter, RequestMeter
from kavach.ai.settings import Settings
from kavach.ai.validation import verify
from kavach.check.symbols import Function
from kavach.check.types import STRING, Field, Type
from kavach.interp import effects
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine
from kavach.interp.running import current
from kavach.interp.values import Record, Value
from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    from kavach.ai.answers.forms import Form
    from kavach.ai.progress import Progress
    from kavach.ai.transport.client import Client

_OK = 200
REJECTED = (400, 422)
EMPTY = "the reply was empty"


class Question(NamedTuple):
    """The arguments of `ask`, as the program gave them."""

    prompt: str
    model: Record | None
    attachments: list[Record]


def ask(type: Type, question: Question, models: list[Settings], progress: Progress | None = None) -> Value:
    """`models` is the lineup for the question's. Raises `BadSetting`, or the `Failure` of an `AiError`."""
    asking = _Asking(type, question, models, progress)
    verify(models, asking.files)
    return asking.plain() if type == STRING else asking.typed()


def count_tokens(prompt: str, given: Record | None, model: Settings) -> int:
    """No fallback is tried, since each model has tokens of its own."""
    function = current_machine().program.library_functions["std.ai.count_tokens"]
    request = Request(model, (user(prompt),))
    call = model_call(function, (prompt, given), CountRequest(request), CountMeter(model), lambda c: c.count(request))
    outcome: int | Fault = effects.perform(call)
    if isinstance(outcome, Fault):
        raise failure("Failed", outcome.status, outcome.message)
    return outcome


class _Asking:
    def __init__(self, type: Type, question: Question, models: list[Settings], progress: Progress | None) -> None:
        self.type = type
        self.prompt = question.prompt
        self.models = deque(models)  # a model that stays down is not tried again by a re-ask
        self.progress = progress
        self.function = current_machine().program.library_functions["ask"]
        self.arguments: tuple[Value, ...] = question
        self.files: tuple[Attachment, ...] = ()
        if question.attachments:
            from kavach.ai.attachments import checked, described

            self.files = checked([(record.get("name"), record.get("data")) for record in question.attachments])
            self.function = with_input(self.function)
            self.arguments = (self.prompt, [described(part) for part in self.files]), *question

    def plain(self) -> str:
        reasks = 0
        while True:
            model = self.models[0]
            outcome = self._perform(Request(model, (user(self.prompt, self.files),), is_reask=reasks > 0))
            if isinstance(outcome, Fault):
                fall_back(self.models, outcome)
            elif not is_blank(text := complete(outcome, model).message.text):
                return text
            elif (reasks := reasks + 1) > model.reasks:
                raise unanswered(EMPTY)

    def typed(self) -> Value:
        from kavach.ai.answers.forms import Forms
        from kavach.ai.answers.reader import Misfit

        form = current_machine().local(Forms)[self.type]
        for model in self.models:
            form.verify(model)
        corrections: list[tuple[str, str]] = []
        while True:
            request, reply = self._typed_reply(form, corrections)
            answer = reply.message.text
            try:
                if reply.stop is Stop.OFF_SCHEMA:
                    raise Misfit("it does not match the form")
                return form.reader.read(answer, request.wrapped)
            except Misfit as misfit:
                if len(corrections) >= request.model.reasks:
                    from kavach.ai.transport.endpoint import without_key

                    raise failure("InvalidOutput", without_key(answer, request.model)) from None
                corrections.append((answer, str(misfit)))

    def _typed_reply(self, form: Form, corrections: list[tuple[str, str]]) -> tuple[Request, Reply]:
        while True:
            model = self.models[0]
            request = self._request(form, corrections, bool(corrections) or structured_at_first(model))
            outcome = self._perform(request)
            rejected = isinstance(outcome, Fault) and outcome.status in REJECTED and not outcome.overflow
            if rejected and corrections and request.schema is not None and not structured_at_first(model):
                # The first try went through without a schema, so this model or server may have no such mode.
                request = self._request(form, corrections, structured=False)
                outcome = self._perform(request)
            if isinstance(outcome, Reply):
                return request, outcome if outcome.stop is Stop.OFF_SCHEMA else complete(outcome, self.models[0])
            fall_back(self.models, outcome)

    def _request(self, form: Form, corrections: list[tuple[str, str]], structured: bool) -> Request:
        model = self.models[0]
        schema = form.schema(model) if structured else None
        wrapped = schema is not None and form.needs_wrapper
        messages: list[Message] = [user(f"{self.prompt}\n\n{form.instruction(wrapped)}", self.files)]
        for answer, wrong in corrections:
            messages.append(assistant(answer if answer.strip() else "(no answer)"))
            messages.append(correction(wrong))
        return Request(model, tuple(messages), self.type, schema, wrapped, is_reask=bool(corrections))

    def _perform(self, request: Request) -> Reply | Fault:
        progress = self.progress
        if progress:
            request = request._replace(stream=True)
            progress.begin(request)
        # An event may be replayed, and must then see what it saw before. So it gets the reply, and no pieces.
        listener: Listener | None = progress if current().group is None else None
        if outside := live_outside() if self.type == STRING else None:
            request = request._replace(stream=True)

        def send(client: Client) -> Reply | Fault:
            return client.send(request, Relay(outside) if outside else listener)

        call = model_call(self.function, self.arguments, request, RequestMeter(request), send)
        call.result = self.type
        outcome: Reply | Fault = effects.perform(call)
        if progress:
            progress.end(outcome if isinstance(outcome, Reply) and outcome.stop is Stop.END else None)
        return outcome


def complete(reply: Reply, model: Settings) -> Reply:
    """The text of an answer that stopped early may well parse, and still be only a part."""
    most = model.max_tokens
    match reply.stop:
        case Stop.END:
            return reply
        case Stop.CUT_OFF:
            message = f"the answer was cut off: raise the model's `max_tokens`, which is {most}"
            if reply.usage and 0 < reply.usage.output < most:
                message += ", or shorten the prompt if the model's context is full"
        case Stop.WINDOW_FULL:
            message = "the answer was cut off because the model's context is full: shorten the prompt"
        case Stop.REFUSED:
            message = "the model refused to answer"
        case _:
            message = "the model stopped without finishing its answer"
    raise unanswered(f"{message}: {reply.detail}" if reply.detail else message)


def unanswered(why: str) -> Failure:
    """The error for a request that went through and gave no answer."""
    return failure("Failed", _OK, why)


def unread_call(reply: Reply) -> str:
    return "the provider could not read a tool call" + (f" ({reply.detail})" if reply.detail else "")


def correction(wrong: str) -> Message:
    return user(f"That answer cannot be used:\n{wrong}\nAnswer again, in full, with only the JSON.")


def structured_at_first(model: Settings) -> bool:
    if model.structured is not None:
        return model.structured
    provider = providers.find(model.provider)
    return provider is not None and provider.SERVICE.structured


def with_input(function: Function) -> Function:
    """A model request is shown, and known again on replay, by its first argument alone.

    So one with attachments leads with a parameter that holds both the prompt and their digests. Rules still find
    the others by name.
    """
    from copy import copy

    led = copy(function)
    led.params = [Field("input", STRING, function.span), *function.params]
    return led
