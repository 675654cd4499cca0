"""Finds known secrets in values, and takes them out.

The checker keeps a secret from leaving by the program's own code. But a service that was given one may send it back as
ordinary text, which is called an echo. So each outcome of a call is searched for the secrets known at that moment, and
those that are found are masked in whatever goes on to a model, a client or a file. Text that merely becomes a secret
later, such as a token that a service issued, is no echo. Nor is a secret that the program passed to `reveal`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from kavach.data.quoting import forms_in, longest_run, printed_bytes, signs_of
from kavach.interp.columns import columns_in
from kavach.interp.equality import from_key, to_key
from kavach.interp.errors import SECRET
from kavach.interp.printing import show_plainly
from kavach.interp.values import ErrorValue, Record, Value

MOST_REMEMBERED = 256  # an event may send a new credential with each of its calls
_MOST_ECHOES = 4_096
_SHORTEST_KEY = 6  # a shorter text is masked only where it stands as a word, or `1` would spoil every number
_TELLING_RUN = 8  # so many letters and digits of a secret in a row count as an echo, whatever is around them

Spellings = tuple[str, ...]


def spellings(text: str) -> Spellings:
    """As it is, and as a URL, JSON or Kavach would quote it. Journals and digests depend on this list."""
    if text.isascii() and text.replace("-", "").replace("_", "").isalnum():
        return (text,)
    import json
    from urllib.parse import quote, quote_plus

    data, in_json = text.encode(errors="replace"), json.dumps(text)[1:-1]
    raw = text, quote(data, safe=""), quote_plus(data), in_json, in_json.replace("/", "\\/")
    return *raw, *[show_plainly(spelling)[1:-1] for spelling in raw]


def replaced(text: str, secrets: Iterable[str], mask_for: Callable[[str], str] = lambda _: SECRET) -> str:
    """Replaces them only as they are written, so its result may go into a digest."""
    found = sorted({secret for secret in secrets if secret in text}, key=len, reverse=True)
    forms = [re.escape(t) if len(t) >= _SHORTEST_KEY else rf"(?<!\w){re.escape(t)}(?!\w)" for t in found]
    return re.sub("|".join(forms), lambda match: mask_for(match[0]), text) if found else text


def masked(text: str, secrets: Iterable[str], mask_for: Callable[[str], str] = lambda _: SECRET) -> str:
    """Replaces them however they are quoted."""
    forms = forms_in(text, secrets)
    return replaced(text, forms, lambda form: mask_for(forms[form][0])) if forms else text


class Secrets:
    """The secrets that one event knows, beside those of the run in `parent`, and which of them have been echoed."""

    def __init__(self, parent: Secrets | None = None) -> None:
        self._parent = parent
        self._kept: dict[str, Spellings] = {}
        self._recent: dict[str, Spellings] = {}  # the longest unused first
        self._echoed: dict[str, Spellings] = {}  # the same
        self._quoted: dict[str, Spellings] = {}  # other forms that echoes came in, for a stream that cuts one in two
        self._named: dict[str, str | None] = {}  # None for a name that two secrets have

    def add(self, secret: str) -> None:
        """Until many others have come after it."""
        _refresh(self._recent, secret, MOST_REMEMBERED)

    def keep(self, secret: str, name: str | None = None) -> None:
        """For good. `name` says where it came from, in words by which a later run finds that run's value."""
        if secret not in self._kept:
            self._kept[secret] = spellings(secret)
        if name is not None:
            self._named[name] = secret if self._named.get(name, secret) == secret else None

    def add_echo(self, secret: str) -> None:
        _refresh(self._echoed, secret, _MOST_ECHOES)

    @property
    def has_echoes(self) -> bool:
        return bool(self._echoed)

    def name_of(self, secret: str) -> str | None:
        name = next((name for name, each in self._named.items() if each == secret), None)
        return name or (self._parent.name_of(secret) if self._parent else None)

    def named(self, name: str) -> str | None:
        return self._named.get(name) or (self._parent.named(name) if self._parent else None)

    def _known(self) -> dict[str, Spellings]:
        return {**self._kept, **self._recent, **self._echoed, **(self._parent._known() if self._parent else {})}

    def all_spellings(self) -> Iterator[str]:
        return chain(self._quoted, *self._known().values())

    def notice(self, value: Value) -> list[str]:
        """Searches what has come from outside, and gives the secrets that it echoes."""
        if not (known := self._known()):
            return []
        text, found = text_in(value, known), []
        printed = printed_bytes(text)
        for secret, spelled in known.items():
            if (run := longest_run(secret)) not in text and run not in printed:
                continue
            if (forms := forms_in(text, spelled)) or len(run) >= _TELLING_RUN:
                found.append(secret)
                self.add_echo(secret)
            for form in forms.keys() - spelled:
                _refresh(self._quoted, form, MOST_REMEMBERED)
        return found

    def without_echoes(self, value: Value) -> Value:
        return _without(value, set(chain.from_iterable(self._echoed.values())))

    def without_any(self, value: Value) -> Value:
        """Without any known secret, however it got there."""
        return _without(value, set(self.all_spellings()))


def _refresh(table: dict[str, Spellings], secret: str, most: int) -> None:
    table[secret] = table.pop(secret) if secret in table else spellings(secret)
    if len(table) > most:
        del table[next(iter(table))]


def _without(value: Value, secrets: set[str]) -> Value:
    if not secrets or not (forms := forms_in(text_in(value, secrets), secrets)):
        return value
    return rewritten(value, lambda text: replaced(text, forms))


def text_in(value: Value, secrets: Iterable[str]) -> str:
    """All its text, joined for one search. Its bytes are slow to decode, and are added only if they may hold one."""
    texts: list[str] = []
    data: list[bytes] = []
    for kind, values in columns_in(value):
        if kind is str:
            texts += values
        elif kind is bytes:
            data += values
    joined = b"\0".join(data)
    if joined and any(sign.encode() in joined for sign in signs_of(secrets)):
        texts.append(joined.decode(errors="surrogateescape"))
    return "\0".join(texts)


def rewritten(value: Value, change: Callable[[str], str]) -> Value:
    """A copy in which each text, in bytes too, has passed through `change`. Secret fields stay as they are."""
    done: list[Value] = []
    pending: list[tuple[Value, int | None]] = [(value, None)]  # with a count, that many of its parts are done
    while pending:
        value, count = pending.pop()
        if count is not None:
            done[-count:] = [_rebuilt(value, done[-count:])]
        elif type(value) is str:
            done.append(change(value))
        elif type(value) is bytes:
            done.append(change(value.decode(errors="surrogateescape")).encode(errors="surrogateescape"))
        elif parts := _parts(value):
            pending += [(value, len(parts)), *[(part, None) for part in reversed(parts)]]
        else:
            done.append(value)
    return done[0]


def _parts(value: Value) -> list[Value]:
    if isinstance(value, dict):
        return [part for key, item in value.items() for part in (from_key(key), item)]
    if isinstance(value, ErrorValue):
        return [value.value, value.context]
    return list(value) if isinstance(value, list | tuple) else []


def _rebuilt(value: Value, parts: list[Value]) -> Value:
    if isinstance(value, dict):
        return type(value)(zip(map(to_key, parts[::2]), parts[1::2], strict=True))
    if isinstance(value, ErrorValue):
        return ErrorValue(*parts)
    if isinstance(value, Record):
        parts = [old if f.secret else new for f, old, new in zip(value.variant.fields, value, parts, strict=True)]
    return type(value)(parts)
