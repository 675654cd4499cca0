"""Calls as people and the store see them: without secrets, header values or text that `env` read."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain

from kavach.agents.digests import Digests, is_left_out
from kavach.agents.wording import clipped, one_line
from kavach.check.types import Field
from kavach.interp.effects import Call
from kavach.interp.errors import SECRET
from kavach.interp.machine import current_machine
from kavach.interp.printing import show_plainly
from kavach.interp.values import ErrorValue, Record, Value

_SHORTEST_KEY = 6  # a shorter text is masked only where it stands as a word, or `1` would spoil every number
_LONGEST_KEY = 8_192  # bytes; more is a file, which no message would quote whole
_MOST_FOR_AN_EVENT = 256  # spellings; an event may send a new header value with each of its calls


class Masks:
    """The secrets to hide in whatever is shown or stored.

    A run has one of these, for its keys and what `env` read. Each event has one below it, for the secrets that its
    calls were given: a server may echo one, and the echo may become an argument of a later call.
    """

    def __init__(self, parent: Masks | None = None) -> None:
        self.texts: dict[str, None] = {}  # the longest unused first
        self.parent = parent
        self.rotating: list[str] = []  # the secret parameters of an event's agent, which a restart may change

    def add(self, text: str) -> None:
        if text := text.strip():
            for spelling in _spellings(text):
                self.texts.pop(spelling, None)
                self.texts[spelling] = None

    def learn(self, params: Sequence[Field], values: Sequence[Value]) -> None:
        """Adds the text of secret parameters, and of secret fields at any depth."""
        found = _secret_texts([(value, param.secret) for param, value in zip(params, values, strict=False)])
        if found:
            self._make_room()
        for text in found:
            self.add(text)

    def learn_rotating(self, params: Sequence[Field], values: Sequence[Value]) -> None:
        """Adds the secrets among an agent's parameters, which `blanks` hides too."""
        found = _secret_texts([(value, param.secret) for param, value in zip(params, values, strict=False)])
        self.rotating += [spelling for text in found if text.strip() for spelling in _spellings(text.strip())]
        self.learn(params, values)

    def _make_room(self) -> None:
        while len(self.texts) > _MOST_FOR_AN_EVENT:
            del self.texts[next(iter(self.texts))]

    def learn_fields(self, value: Value) -> None:
        for text in _secret_texts([(value, False)]):
            self.add(text)

    def hide(self, text: str) -> str:
        return _replaced(text, chain(self.texts, self.parent.texts if self.parent else ()), self._mask_for)

    def blanks(self, text: str) -> str:
        """For digests, which are stored: hides only what a replay knows too, and always in the same way."""
        return _replaced(text, chain((self.parent or self).texts, self.rotating), lambda _: SECRET)

    def _mask_for(self, secret: str) -> str:
        return SECRET


class Sightings:
    """What the program has read with `env`, and lately given to `reveal`. A recording must hold neither."""

    def __init__(self) -> None:
        self.variables: dict[str, str] = {}
        self.revealed: deque[Value] = deque(maxlen=_MOST_FOR_AN_EVENT)

    def take_revealed(self) -> list[str]:
        found = _secret_texts([(value, True) for value in self.revealed])
        self.revealed.clear()
        return found


class ErrorMasks(Masks):
    """The secrets to hide in errors on standard error, which include those of the events that failed last."""

    def __init__(self) -> None:
        super().__init__(current_machine().local(Masks))

    def inherit(self, event: Masks) -> None:
        if event.texts:
            self._make_room()
            self.texts |= event.texts


def _replaced(text: str, secrets: Iterable[str], mask_for: Callable[[str], str]) -> str:
    found = sorted([secret for secret in secrets if secret in text], key=len, reverse=True)
    forms = [re.escape(t) if len(t) >= _SHORTEST_KEY else rf"(?<!\w){re.escape(t)}(?!\w)" for t in found]
    return re.sub("|".join(forms), lambda match: mask_for(match[0]), text) if found else text


def _spellings(text: str) -> set[str]:
    """As it is, and as a URL, JSON or Kavach would quote it."""
    if text.isascii() and text.replace("-", "").replace("_", "").isalnum():
        return {text}
    import json
    from urllib.parse import quote, quote_plus

    data, in_json = text.encode(errors="replace"), json.dumps(text)[1:-1]
    raw = {text, quote(data, safe=""), quote_plus(data), in_json, in_json.replace("/", "\\/")}
    return raw | {show_plainly(spelling)[1:-1] for spelling in raw}


class Shown:
    """A call or a send with its secrets hidden: as text, JSON and hashes, each worked out when first needed."""

    def __init__(self, name: str, params: Sequence[Field], values: Sequence[Value], masks: Masks | None = None) -> None:
        """`masks` are those of the event that makes the call."""
        self._name, self._params, self._values = name, params, values
        self._given = [(p, value) for p, value in zip(params, values, strict=False) if not is_left_out(p, value)]
        self._masks = masks or Masks(current_machine().local(Masks))
        self._masks.learn(params, values)

    @classmethod
    def of(cls, call: Call, masks: Masks | None = None) -> Shown:
        params = call.function.params if call.function else []
        params = params[:1] if call.meter else params  # which model answers may change
        return cls(call.name, params, call.arguments, masks)

    @cached_property
    def _parts(self) -> list[str]:
        return self._spell(self._masks.hide)

    def _spell(self, hide: Callable[[str], str]) -> list[str]:
        return [f"{p.name}: {SECRET if p.secret else show_plainly(value, hide)}" for p, value in self._given]

    def text(self, most: int | None = None) -> str:
        """With `most`, each argument is cut to that many characters."""
        return one_line(f"{self._name}({', '.join([clipped(part, most) if most else part for part in self._parts])})")

    @cached_property
    def digests(self) -> Digests:
        return Digests(self._name, self._params, self._values, self._masks.blanks)

    def result(self, value: Value) -> str:
        """A result or an error, which may echo what the call was given."""
        return one_line(show_plainly(value, self._masks.hide))


def _secret_texts(pending: list[tuple[Value, bool]]) -> list[str]:
    found = []
    while pending:
        value, secret = pending.pop()
        if isinstance(value, str) and secret:
            found += [value, value.rpartition(" ")[2]]  # the key of `Bearer KEY` too
        elif isinstance(value, bytes) and secret and len(value) <= _LONGEST_KEY:
            found.append(value.decode(errors="surrogateescape"))
        elif isinstance(value, Record):
            pending += [(item, secret or field.secret) for field, item in zip(value.variant.fields, value, strict=True)]
        elif isinstance(value, ErrorValue):
            pending.append((value.value, secret))
        elif isinstance(value, list | tuple | dict):
            pending += [(item, secret) for item in (value.values() if isinstance(value, dict) else value)]
    return found
