"""Model providers written in Python. One stands where HTTP does: below retries, the throttle and an agent's rules."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from inspect import isawaitable, iscoroutinefunction
from typing import Any, TypeVar

from kavach.ai import messages
from kavach.ai.messages import Delta, Embeddings, Fault, Listener, Message, Stop, Text, Tool, ToolCall, Usage
from kavach.ai.settings import CUSTOM, BadSetting, Settings
from kavach.ai.transport import responses
from kavach.ai.transport.endpoint import Endpoint, MissingKey
from kavach.ai.transport.throttle import Throttle
from kavach.ai.tries import Tries
from kavach.interp.python_calls import Raised, call_python, described
from kavach.interp.tasks.threads import in_daemon_thread

T = TypeVar("T")

ENTRY_POINTS = "kavach.providers"


@dataclass(frozen=True)
class Request:
    """What a provider is asked. The fields after `tools` are the `Model`'s own."""

    model: str
    messages: tuple[Message, ...]
    schema: dict[str, Any] | None = None  # the JSON Schema of the answer, under `structured: true`
    tools: tuple[Tool, ...] = ()
    instructions: str | None = None
    max_tokens: int = 4096
    stop: tuple[str, ...] = ()
    effort: str | None = None
    thinking: bool | None = None
    extra: str | None = None
    api_url: str | None = None
    api_key: str | None = field(default=None, repr=False)  # the value of `api_key_env`
    headers: dict[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Reply:
    """What a provider answers. Without `usage`, limits count an estimate."""

    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    usage: Usage | None = None
    cut_off: bool = False  # it ended at `max_tokens`


class ProviderError(Exception):
    """A failed request. With `status` 0, 408, 409, 429 or 500 and up it is sent again, after `retry_after` seconds."""

    def __init__(self, status: int, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = int(status)
        self.retry_after = None if retry_after is None else max(0.0, float(retry_after))


Provider = Callable[[Request], str | Reply | Awaitable[str | Reply]]

_registered: dict[str, Provider] = {}


def register_provider(name: str, provider: Provider) -> None:
    """Makes `Provider.Custom(name)` call `provider`, in place of any earlier one or any entry point of that name."""
    if not isinstance(name, str) or not name.strip():
        raise ValueError("a provider needs a name")
    if not callable(provider) or isinstance(provider, type):
        raise TypeError("a provider is a function of one request, or an object that can be called as one")
    _registered[name] = provider


class CustomRoute:
    """Sends one model's requests to a provider in Python. Making one may raise `BadSetting` or `MissingKey`."""

    def __init__(self, model: Settings, throttle: Throttle, tries: Tries) -> None:
        self._model, self._throttle, self._tries = model, throttle, tries
        self._name = model.provider.removeprefix(CUSTOM)
        self._provider = _registered.get(self._name) or _installed(self._name)
        self._key = os.environ.get(model.api_key_env, "").strip() if model.api_key_env else None
        if self._key == "":
            raise MissingKey(model.api_key_env)

    def send(self, request: messages.Request, listener: Listener | None) -> messages.Reply | Fault:
        model = self._model
        turns = [messages.for_provider(message, model.provider) for message in request.messages]
        asked = self._request(tuple([turn for turn in turns if turn.parts]), request.schema, request.tools)
        outcome = self._post(partial(self._provider, asked), _reply)
        if isinstance(outcome, Fault):
            return outcome
        reply = responses.settled(outcome, request, model.provider)
        if listener and request.stream:
            listener.restart()
            listener.delta(Delta("text", reply.message.text))
        return reply

    def embed(self, texts: tuple[str, ...]) -> Embeddings | Fault:
        embed = getattr(self._provider, "embed", None)
        if embed is None:
            raise BadSetting(f"the provider `{self._name}` has no `embed` method")
        outcome = self._post(partial(embed, self._request(()), list(texts)), lambda vectors: Embeddings(list(vectors)))
        return outcome if isinstance(outcome, Fault) else responses.checked(outcome, len(texts))

    def _request(
        self, turns: tuple[Message, ...], schema: dict[str, Any] | None = None, tools: tuple[Tool, ...] = ()
    ) -> Request:
        names = ("instructions", "max_tokens", "stop", "effort", "thinking", "extra", "api_url")
        settings = {name: getattr(self._model, name) for name in names}
        return Request(
            self._model.name, turns, schema, tools, api_key=self._key, headers=dict(self._model.headers), **settings
        )

    def _post(self, call: Callable[[], Any], read: Callable[[Any], T]) -> T | Fault:
        return self._throttle.send(self._model, lambda: partial(self._noted_try, call, read))

    async def _noted_try(self, call: Callable[[], Any], read: Callable[[Any], T]) -> T | Fault:
        self._tries.begin()
        self._tries.end(outcome := await self._try(call, read))
        return outcome

    async def _try(self, call: Callable[[], Any], read: Callable[[Any], T]) -> T | Fault:
        limit = asyncio.timeout(self._model.timeout / 1000)
        try:
            async with limit:
                result = call() if iscoroutinefunction(call) else await in_daemon_thread(call)
                return read(await result if isawaitable(result) else result)
        except ProviderError as error:
            fault = Fault(error.status, str(error), messages.is_transient(error.status), wait=error.retry_after)
        except (Exception, SystemExit) as error:
            what = f"gave no answer in {self._model.timeout} ms" if limit.expired() else f"failed: {described(error)}"
            fault = Fault(0, f"the provider `{self._name}` {what}", isinstance(error, TimeoutError | ConnectionError))
        place = Endpoint("", None, secrets=(self._key or "",))
        return fault._replace(message=responses.printable(fault.message, self._model, place))


def _reply(given: object) -> messages.Reply:
    reply = Reply(given) if isinstance(given, str) else given
    if not isinstance(reply, Reply) or not isinstance(reply.text, str):
        raise TypeError("it must return text, or a `kavach.providers.Reply` that holds text")
    calls, usage = list(reply.tool_calls), reply.usage
    if not all(isinstance(call, ToolCall) and all(isinstance(part, str) for part in call[:3]) for call in calls):
        raise TypeError("each of `tool_calls` must be a `ToolCall` whose id, name and arguments are text")
    if usage is not None and not (isinstance(usage, Usage) and all(type(n) is int and n >= 0 for n in usage)):
        raise TypeError("`usage` must be a `Usage` of whole numbers, none below 0")
    parts = [Text(reply.text)] * bool(reply.text or not calls)
    message = Message("assistant", (*parts, *[ToolCall(*call[:3]) for call in calls]))
    return messages.Reply(message, Stop.CUT_OFF if reply.cut_off else Stop.END, usage)


def _installed(name: str) -> Provider:
    """An entry point may name a class, which is then made with no arguments."""

    def load() -> Provider | None:
        from importlib.metadata import entry_points

        for entry in entry_points(group=ENTRY_POINTS, name=name):
            loaded: Any = entry.load()
            provider: Provider = loaded() if isinstance(loaded, type) else loaded
            return provider
        return None

    try:
        provider: Provider | None = call_python(load)
    except Raised as raised:
        raise BadSetting(f"the provider `{name}` cannot be loaded: {described(raised.error)}") from None
    if provider is None:
        raise BadSetting(
            f"no provider is named `{name}`: call `kavach.register_provider`, "
            f"or install a package that has it under the entry point `{ENTRY_POINTS}`"
        )
    return _registered.setdefault(name, provider)
