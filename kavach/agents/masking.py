"""Calls as people and the store see them: without secrets, header values or text that `env` read."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from kavach.agents.wording import clipped, one_line
from kavach.check.types import Field
from kavach.interp.effects import Call
from kavach.interp.errors import SECRET
from kavach.interp.machine import current_machine
from kavach.interp.printing import show_plainly
from kavach.interp.values import ErrorValue, Record, Value

_SHORTEST_KEY = 6  # a shorter text is masked only where it stands as a word, or `1` would spoil every number


class Masks:
    """The texts to hide. A run has one of these, to which `env` adds."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts: set[str] = set()
        self._pattern: re.Pattern[str] | None = None
        for text in texts:
            self.add(text)

    def add(self, text: str) -> None:
        if (text := text.strip()) and text not in self.texts:
            from urllib.parse import quote, quote_plus

            data = text.encode(errors="replace")
            self.texts |= {text, quote(data, safe=""), quote_plus(data), show_plainly(text)[1:-1]}
            self._pattern = None

    def hide(self, text: str) -> str:
        if not self.texts:
            return text
        if self._pattern is None:
            ordered = sorted(self.texts, key=len, reverse=True)
            forms = [re.escape(t) if len(t) >= _SHORTEST_KEY else rf"(?<!\w){re.escape(t)}(?!\w)" for t in ordered]
            self._pattern = re.compile("|".join(forms))
        return self._pattern.sub(SECRET, text)


class Digests(NamedTuple):
    masked: str
    exact: str


class Shown:
    """One call or send. Each form is worked out when it is first needed."""

    def __init__(self, name: str, params: Sequence[Field], values: Sequence[Value]) -> None:
        self._name = name
        self._given = [(p, value) for p, value in zip(params, values, strict=False) if not _is_left_out(p, value)]
        self._masks = current_machine().local(Masks)

    @classmethod
    def of(cls, call: Call) -> Shown:
        params = call.function.params if call.function else []
        return cls(call.name, params[:1] if call.meter else params, call.arguments)  # which model answers may change

    @cached_property
    def _parts(self) -> list[str]:
        return self._spell(self._masks)

    def _spell(self, masks: Masks) -> list[str]:
        return [f"{p.name}: {SECRET if p.secret else show_plainly(value, masks.hide)}" for p, value in self._given]

    def text(self, most: int | None = None) -> str:
        """With `most`, each argument is cut to that many characters."""
        return one_line(f"{self._name}({', '.join([clipped(part, most) if most else part for part in self._parts])})")

    @cached_property
    def digests(self) -> Digests:
        """Two calls are the same if either digest is."""
        masked = _digest(self._name, self._parts)
        if not self._masks.texts:
            return Digests(masked, masked)
        return Digests(masked, _digest(self._name, self._spell(Masks())))

    def result(self, value: Value) -> str:
        """A result or an error, which may echo what the call was given."""
        secrets = _secret_texts([(value, param.secret) for param, value in self._given])
        masks = Masks([*self._masks.texts, *secrets]) if secrets else self._masks
        return one_line(show_plainly(value, masks.hide))


def _is_left_out(param: Field, value: Value) -> bool:
    """An empty map of headers, or a `none` that is the default, tells a reader nothing."""
    return (param.secret and value == {} and not param.required) or (value is None and not param.has_default)


def _secret_texts(pending: list[tuple[Value, bool]]) -> list[str]:
    found = []
    while pending:
        value, secret = pending.pop()
        if isinstance(value, str) and secret:
            found += [value, value.rpartition(" ")[2]]  # the key of `Bearer KEY` too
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
