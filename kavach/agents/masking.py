"""Calls as people and the store see them: without secrets, header values or text that `env` read."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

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

    def _make_room(self) -> None:
        while len(self.texts) > _MOST_FOR_AN_EVENT:
            del self.texts[next(iter(self.texts))]

    def learn_fields(self, value: Value) -> None:
        for text in _secret_texts([(value, False)]):
            self.add(text)

    def hide(self, text: str) -> str:
        found = [t for t in chain(self.texts, self.parent.texts if self.parent else ()) if t in text]
        if not found:
            return text
        found.sort(key=len, reverse=True)
        forms = [re.escape(t) if len(t) >= _SHORTEST_KEY else rf"(?<!\w){re.escape(t)}(?!\w)" for t in found]
        return re.sub("|".join(forms), lambda found: self._mask_for(found[0]), text)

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


def _spellings(text: str) -> set[str]:
    """As it is, and as a URL, JSON or Kavach would quote it."""
    if text.isascii() and text.replace("-", "").replace("_", "").isalnum():
        return {text}
    import json
    from urllib.parse import quote, quote_plus

    data, in_json = text.encode(errors="replace"), json.dumps(text)[1:-1]
    raw = {text, quote(data, safe=""), quote_plus(data), in_json, in_json.replace("/", "\\/")}
    return raw | {show_plainly(spelling)[1:-1] for spelling in raw}


class Digests(NamedTuple):
    """Two hashes of a call's arguments: with their secrets hidden, and as they are."""

    masked: str
    exact: str


class Shown:
    """A call or a send with its secrets hidden: as text, JSON and hashes, each worked out when first needed."""

    def __init__(self, name: str, params: Sequence[Field], values: Sequence[Value], masks: Masks | None = None) -> None:
        """`masks` are those of the event that makes the call."""
        self._name = name
        self._given = [(p, value) for p, value in zip(params, values, strict=False) if not _is_left_out(p, value)]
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
        """Two calls are the same if either digest is."""
        run = self._masks.parent or self._masks  # what an event has learnt would not be known again on replay
        masked = _digest(self._name, self._spell(run.hide) if self._masks.texts else self._parts)
        return Digests(masked, _digest(self._name, self._spell(str)) if run.texts else masked)

    def result(self, value: Value) -> str:
        """A result or an error, which may echo what the call was given."""
        return one_line(show_plainly(value, self._masks.hide))


def _is_left_out(param: Field, value: Value) -> bool:
    """An empty map of headers, or a `none` that is the default, tells a reader nothing."""
    return (param.secret and value == {} and not param.required) or (value is None and not param.has_default)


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


def _digest(name: str, parts: list[str]) -> str:
    from hashlib import blake2b

    return blake2b("\n".join([name, *parts]).encode(errors="surrogatepass"), digest_size=16).hexdigest()
