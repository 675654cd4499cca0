"""Sends a request of `std.http`, and follows its redirects.

Most often all of that is one call. In an event each redirect is a call of its own, so that the agent's rules judge it
before it is sent, and it can wait for a person like any other. The call before it then ends with the redirect as its
response, marked as one to follow. A replay goes by that mark, so it follows just those that the first run did.
"""

from collections.abc import Callable, Coroutine
from functools import partial
from time import monotonic
from typing import Any

from kavach.check.symbols import Function
from kavach.interp.effects import Call, may_have_happened, perform, refuse
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine, make
from kavach.interp.tasks import tasks
from kavach.interp.values import Record, Value
from kavach.net.http import NoResponse, Request, Response, TooLarge, address

BODY_LIMIT = 100_000_000
_MOST_REDIRECTS = 10
_FOLLOWED = ":followed"  # the mark, among the headers. No server can send this name


class Exchange:
    """One request of a program, up to the response that the program gets."""

    def __init__(self, request: Request, timeout_ms: int, retries: int) -> None:
        self._request = request  # the one that was sent last, or is about to be
        self._left_ms = float(timeout_ms)  # waiting for a person takes none of it
        self._began = 0.0  # the last try
        self._redirects = 0
        self._retries = None
        if retries:
            from kavach.natives.http_retries import Retries

            self._retries = Retries(request, retries)

    def perform(self, name: str, *arguments: Value) -> Record:
        """Makes it as a call of the function of `std.http` that has this name."""
        first = self._call(_function(name), list(arguments))
        try:
            response: Record = perform(first)
            return self._follow(first, response) if _FOLLOWED in response.get("headers") else response
        finally:
            first.run = first.put_in_doubt = None  # both lead back to the call

    def _call(self, function: Function, arguments: list[Value]) -> Call:
        call = Call("Net", function.name, function, arguments, function.result, function.error)
        call.run, call.detail = lambda: self._send(call), self
        return call

    def answer_by(self, rule: Callable[[Record], Record]) -> Record:
        """For a test's fake, which gets each try. The waits between them are the same in every run."""
        send = partial(rule, make("std.http.Request", *self._request))
        return self._retries.run(send, lambda: 1.0) if self._retries else send()

    def _try(self) -> Record:
        """Each try has all of the time that the requests before a redirect have left."""
        from kavach.net.client import Client

        self._began = monotonic()
        sending = current_machine().local(Client).send(*self._request, max(1, round(self._left_ms)), BODY_LIMIT)
        return awaited(sending, BODY_LIMIT)

    def _send(self, call: Call) -> Record:
        method, stops_at_redirect = self._request.method, call.put_in_doubt is not None
        while True:
            try:
                response = self._retries.run(self._try) if self._retries else self._try()
            except Failure as failure:
                raise failure if stops_at_redirect or not self._redirects else _after_redirect(failure) from None
            self._left_ms -= (monotonic() - self._began) * 1000
            if (request := self._next(response)) is None:
                if self._request.method != method and response.get("status") >= 400:
                    may_have_happened()  # it was carried out, and only the page that tells of it is refused
                return response
            if stops_at_redirect:
                status, headers, _ = response
                return make("std.http.Response", status, headers | {_FOLLOWED: "true"}, b"")
            self._go_on_to(request)
            if call.confinements:
                self._refuse_other_hosts(call)

    def _refuse_other_hosts(self, call: Call) -> None:
        """For a redirect that is followed inside `call`, where no effect handler sees it."""
        from kavach.net.confined import request_refusal

        if reason := request_refusal(self._request.url, self._request.headers, call.confinements):
            try:
                refuse(call, reason)
            except Failure as failure:
                raise failure if call.is_harmless else _after_redirect(failure) from None

    def _next(self, response: Record) -> Request | None:
        from kavach.net.redirects import redirected

        return redirected(self._request, Response(*response))

    def _go_on_to(self, request: Request) -> None:
        if self._redirects == _MOST_REDIRECTS:
            raise _unknown(f"more than {_MOST_REDIRECTS} redirects, the last from {address(self._request.url).origin}")
        self._request, self._redirects = request, self._redirects + 1

    def _follow(self, first: Call, response: Record) -> Record:
        """If `first` was unsafe, it has reached its server. Unless the program learns so, it is left in doubt."""
        call, is_accounted_for = first, False
        try:
            while _FOLLOWED in response.get("headers") and (request := self._next(response)):
                call = self._redirect(call, request)
                self._go_on_to(request)
                try:
                    response = perform(call)
                except Failure as failure:
                    cause = _variant(failure)
                    is_accounted_for = cause == "Unknown" and not call.is_harmless  # by its own doubt
                    raise failure if cause == "Denied" and first.is_harmless else _after_redirect(failure) from None
            is_accounted_for = response.get("status") < 400 or not call.is_harmless
            return response
        finally:
            if not is_accounted_for and not first.is_harmless and first.put_in_doubt:
                first.put_in_doubt()

    def _redirect(self, last: Call, request: Request) -> Call:
        """The same call to the new address, or a `get` if the redirect has changed the method."""
        function = last.function if request.method == self._request.method else _function("get")
        assert function is not None
        changed = {"url": request.url, "headers": last.argument("headers") if request.headers else {}}
        return self._call(function, [changed.get(p.name, last.argument(p.name)) for p in function.call_params])


def awaited(sending: Coroutine[Any, Any, Response], limit: int) -> Record:
    """Waits for a request, and gives its `Response` or fails with its `HttpError`."""
    try:
        return make("std.http.Response", *tasks.wait_for(sending))
    except NoResponse as error:
        raise Failure(make(f"std.http.HttpError.{'Unknown' if error.sent else 'Unreachable'}", str(error))) from None
    except TooLarge:
        raise Failure(make("std.http.HttpError.TooLarge", limit)) from None


def _function(name: str) -> Function:
    return current_machine().program.library_functions[f"std.http.{name}"]


def _variant(failure: Failure) -> str:
    name: str = failure.value.variant.name
    return name


def _after_redirect(failure: Failure) -> Failure:
    """An earlier request has been sent, so the error must not say that none was."""
    if _variant(failure) == "TooLarge":
        return failure
    refused = "the next request was refused: " * (_variant(failure) == "Denied")
    return _unknown(f"after a redirect, {refused}{failure.value[0]}")


def _unknown(message: str) -> Failure:
    return Failure(make("std.http.HttpError.Unknown", message))
