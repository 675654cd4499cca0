"""Calls as people and the store see them: without secrets, and with text from `env` shown by its source."""

from __future__ import annotations

import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from math import inf
from typing import TYPE_CHECKING

from kavach.agents.digests import Digests, is_credential, is_left_out
from kavach.agents.lazy import lazy
from kavach.agents.wording import clipped, one_line
from kavach.check.types import NUMBERS, Field, Kind
from kavach.data.credentials import in_address, in_header
from kavach.data.encoder import NO_DATA, shown_as_json
from kavach.data.json_text import Tree
from kavach.data.quoting import signs_of
from kavach.data.secrets import MOST_REMEMBERED, Secrets, masked, replaced, spellings
from kavach.interp.columns import columns_in
from kavach.interp.effects import Call
from kavach.interp.errors import SECRET
from kavach.interp.machine import current_machine
from kavach.interp.printing import ends_plainly, show_plainly
from kavach.interp.running import task_folder
from kavach.interp.values import ErrorValue, Record, Value
from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    from kavach.data.outlines import Outline

# The bytes of its attachments are `secret` only so that they are not shown. A failed event keeps them for its retry.
LETTER = "std.mail.Letter"
_MODEL = "std.ai.Model"
_LONGEST_KEY = 8_192  # bytes; more is a file, which no message would quote whole
_SHORTEST_SECRET = 4  # a shorter one is hidden from people, but in a result it is more likely chance than an echo
_SHORTEST_CREDENTIAL = 8  # the same for a value that only the name of its header marks as secret
_NO_KEY = re.compile("idempoten|author(?!i[sz])", re.IGNORECASE)  # named like a credential, with an ordinary value
_CONTAINERS = (list, tuple, dict, ErrorValue)
_NO_RECORDS = (*NUMBERS, Kind.BOOL, Kind.STRING, Kind.BYTES, Kind.LIST, Kind.MAP, Kind.OPTIONAL, Kind.TUPLE)
_WRITTEN_AT_ONCE = 10_000  # characters of an argument, which serve the journal, the audit log and the timeline
_PATHS = ("path", "root")  # the parameters of file calls that hold one


class Masks:
    """The texts to hide from people. `secrets` has those of them that are also taken out of results.

    A run has one of these, for its keys and what `env` read. Each event has one below it, for the secrets that it and
    its calls were given: a server may echo one, and the echo may become an argument of a later call.
    """

    def __init__(self, parent: Masks | None = None) -> None:
        self.texts: dict[str, None] = {}  # the longest unused first
        self.parent = parent
        self.secrets: Secrets = Secrets(parent.secrets if parent else None)
        self.rotating: list[str] = []  # the secret parameters of an event's agent, which a restart may change
        self.lacks_echoes = False  # its event replays an outcome that was wiped of one
        self._kept: list[str] = []  # an event's own, for which no later text makes room
        self._variables: dict[str, str] = {}  # for each of `texts` that only `env` gave, the variable's name

    def add(self, text: str) -> None:
        for spelling in _spelled([text]):
            self.texts.pop(spelling, None)
            self.texts[spelling] = None
            self._variables.pop(spelling, None)

    def add_variable(self, name: str, text: str) -> None:
        """For what `env` gave, which is shown as `<env NAME>` unless it is a secret too."""
        for spelling in _spelled([text]):
            if spelling in self._variables or spelling not in self.texts:
                self.texts[spelling], self._variables[spelling] = None, name

    def add_key(self, variable: str | None, key: str) -> None:
        """For the key of a provider or a server."""
        self.add(key)
        self.secrets.keep(key.strip(), variable and f"env {variable}")

    def learn(self, params: Sequence[Field], values: Sequence[Value]) -> None:
        """Adds the secrets among a call's arguments, until many others have come after them."""
        if found := _secrets_in(params, values):
            self._make_room()
        for each in found:
            for text in each.forms:
                self.add(text)
            for secret in each.secrets:
                self.secrets.add(secret)

    def learn_arguments(self, params: Sequence[Field], values: Sequence[Value]) -> None:
        """Adds the secrets among a handler's arguments, for good."""
        if found := _secrets_in(params, values):
            self._keep("event", found)

    def learn_rotating(self, params: Sequence[Field], values: Sequence[Value]) -> None:
        """Adds the secrets among an agent's parameters, for good. `blanks` hides these too."""
        if not (found := _secrets_in(params, values)):
            return
        self.rotating += self._keep("agent", found)
        for secret in [secret for each in found for secret in each.secrets]:
            (self.parent or self).secrets.add(secret)  # an echo may reach another agent in a result

    def learn_fields(self, implementations: list[Value]) -> None:
        """Adds the secret fields of an agent's implementations."""
        for text in declared_texts([(implementations, False)]):
            self.add(text)
        records = [value for value in implementations if isinstance(value, Record)]
        self._keep("field", _found_in([(record.variant.owner.qualified, record, None) for record in records]))

    def _keep(self, source: str, found: list[_Found]) -> list[str]:
        spelled = _spelled([text for each in found for text in each.forms])
        self._kept += [spelling for spelling in spelled if spelling not in self._kept]
        for each in found:
            for number, secret in enumerate(each.secrets):
                self.secrets.keep(secret, f"{source} {each.path} {number}")
        return spelled

    def add_journaled_form(self, secret: str, form: str) -> None:
        """For a form of an echo that a replay rebuilds from that day's secret. `blanks` hides it as it does that."""
        if form not in self.rotating and self.blanks(secret) == SECRET:
            self.rotating.append(form)

    def _make_room(self) -> None:
        while len(self.texts) > MOST_REMEMBERED:
            del self.texts[next(iter(self.texts))]

    def name_of(self, secret: str) -> str | None:
        """Words by which `named` finds the secret in a later run, if there are any."""
        variable = (self.parent or self)._variables.get(secret)
        return self.secrets.name_of(secret) or (variable and f"env {variable}")

    def named(self, name: str) -> str | None:
        source, _, variable = name.partition(" ")
        return os.environ.get(variable, "").strip() if source == "env" else self.secrets.named(name)

    def hidden(self) -> Iterator[str]:
        """The usual spellings of all that `hide` hides, and the forms that echoes have come in."""
        return chain(self.texts, self._kept, self.parent.texts if self.parent else (), self.secrets.all_spellings())

    def hide(self, text: str, also: Iterable[str] = ()) -> str:
        return masked(text, chain(self.hidden(), also), self._mask_for)

    def may_hide(self, text: str, also: Iterable[str] = ()) -> bool:
        """If not, neither `hide` nor `blanks` changes any piece of the text."""
        return any(map(text.__contains__, signs_of(chain(self.hidden(), self.rotating, also))))

    def hider(self) -> Callable[[str], str]:
        """`hide`, for many texts in a row. It knows no secret that is added later."""
        signs = signs_of(self.hidden())

        def hide(text: str) -> str:
            for sign in signs:
                if sign in text:
                    return self.hide(text)
            return text

        return hide

    def blanks(self, text: str) -> str:
        """For digests, which are stored: hides only what a replay knows too, and always in the same way."""
        return replaced(text, chain((self.parent or self).texts, self.rotating))

    def _mask_for(self, text: str) -> str:
        variable = (self.parent or self)._variables.get(text)
        own = chain(self.texts if self.parent else (), self._kept, self.secrets.all_spellings())
        return SECRET if variable is None or text in own else f"<env {variable}>"


class Sightings:
    """What the program has read with `env`, and lately given to `reveal`. A recording must hold neither."""

    def __init__(self) -> None:
        self.variables: dict[str, str] = {}
        self.revealed: deque[Value] = deque(maxlen=MOST_REMEMBERED)

    def take_revealed(self) -> list[str]:
        found = declared_texts([(value, True) for value in self.revealed])
        self.revealed.clear()
        return found


class ErrorMasks(Masks):
    """The secrets to hide in errors on standard error, which include those of the events that failed last."""

    def __init__(self) -> None:
        super().__init__(current_machine().local(Masks))

    def inherit(self, event: Masks) -> None:
        if event.texts or event._kept:
            self._make_room()
            self.texts |= event.texts | dict.fromkeys(event._kept)


class SecretEntries:
    """Knows the maps of headers or variables in which the checker found a secret, while the program holds them."""

    def __init__(self) -> None:
        functions = current_machine().program.library_functions.values()
        self.library_params = {param for function in functions for param in function.params if param.secret}
        self._marks: dict[int, tuple[dict[str, str], list[str] | None]] = {}  # by the map's `id`
        self._room = MOST_REMEMBERED

    def marked(self, entries: dict[str, str], names: list[str] | None) -> dict[str, str]:
        """A copy that is known to hold secrets under `names`, or with None under any."""
        if len(self._marks) >= self._room:  # a mark and `getrefcount` hold two references to its map
            self._marks = {key: mark for key, mark in self._marks.items() if sys.getrefcount(mark[0]) > 2}
            self._room = 2 * len(self._marks) + MOST_REMEMBERED
        entries = dict(entries)
        self._marks[id(entries)] = entries, names
        return entries

    def is_secret(self, entries: dict[str, str], name: str) -> bool:
        _, names = self._marks.get(id(entries), (entries, []))
        return names is None or name in names


class Shown:
    """A call or a send with its secrets hidden: as text, JSON and hashes, each worked out when first needed."""

    def __init__(self, name: str, params: Sequence[Field], values: Sequence[Value], masks: Masks | None = None) -> None:
        """`masks` are those of the event that makes the call."""
        self._name, self._params, self._values = name, params, values
        self._given = [(p, value) for p, value in zip(params, values, strict=False) if not is_left_out(p, value)]
        self._masks = masks or Masks(current_machine().local(Masks))
        self._masks.learn(params, values)
        self._has_headers = False
        self._written: tuple[float, list[str]] = (0, [])  # each argument, and for how many characters they are right
        self._folder: str | None = None  # where its relative paths start, if they are shown as absolute

    @classmethod
    def of(cls, call: Call, masks: Masks | None = None) -> Shown:
        """Call it in the task that makes the call. With an event's `masks`, paths are shown as absolute."""
        params = call.function.params if call.function else []
        params = params[:1] if call.meter else params  # which model answers may change
        shown = cls(call.name, params, call.arguments, masks)
        shown._has_headers = call.capability == "Net"
        if masks and call.is_on_files:
            with suppress(OSError):  # the process's folder is gone, and the call will say so
                shown._folder = task_folder() or os.getcwd()
        return shown

    def _parts(self, most: int | None) -> list[str]:
        if not self._written[0] and (plain := self._as_hashed()) is not None:
            self._written = inf, plain
        elif self._written[0] < (most or inf):
            most = most and max(most, _WRITTEN_AT_ONCE)
            parts = [f"{param.name}: {self._argument(param, value, most)}" for param, value in self._given]
            self._written = most if most and max(map(len, parts), default=0) >= most else inf, parts
        return self._written[1]

    def _as_hashed(self) -> list[str] | None:
        """The arguments as the digests have written them, unless people are to see something else."""
        if self._folder is not None or (self._has_headers and any(param.secret for param, _ in self._given)):
            return None
        texts = self.digests.short
        return None if texts is None or self._masks.may_hide(" ".join(texts)) else texts

    def _argument(self, param: Field, value: Value, most: int | None = None) -> str:
        if param.secret:
            return self._headers(value) if self._has_headers else SECRET
        if self._folder is not None and param.name in _PATHS and value:
            return show_plainly(self._path(value))
        return show_plainly(value, self._masks.hide, self._masks.may_hide, most)

    def _path(self, path: str) -> str:
        assert self._folder is not None
        if (hidden := self._masks.hide(path)) == path:
            return _absolute(self._folder, path)
        return hidden if os.path.isabs(path) else os.path.join(self._folder, hidden)

    def _headers(self, headers: dict[str, str]) -> str:
        hide, entries = self._masks.hide, []
        for name, value in headers.items():
            shown = SECRET if _is_secret_header(headers, name) else show_plainly(value, hide)
            entries.append(f"{show_plainly(name, hide)}: {shown}")
        return f"[{', '.join(entries)}]"

    def tree(self, most: int = sys.maxsize) -> dict[str, Tree]:
        """The arguments as JSON, by name. One that is no plain data is the text that shows it.

        One whose JSON has more than `most` characters is right only so far.
        """
        return {param.name: self._as_tree(param, value, most) for param, value in self._given}

    def _as_tree(self, param: Field, value: Value, most: int) -> Tree:
        if param.secret and not self._has_headers:
            return SECRET
        if param.secret:
            value = {name: SECRET if _is_secret_header(value, name) else text for name, text in value.items()}
        elif self._folder is not None and param.name in _PATHS and value:
            return self._path(value)
        tree = shown_as_json(value, self._masks.hider(), most)
        return self._argument(param, value) if tree is NO_DATA else tree

    def in_full(self, known: dict[object, tuple[Tree, Outline]]) -> tuple[dict[str, Tree], dict[str, Outline]]:
        """The arguments by name, as JSON and for a person to read.

        A handler often passes its argument on. So a send and its call may share `known`, while no secret is learned.
        """
        trees, read = {}, {}
        for param, value in self._given:
            key = object() if param.secret or param.name in _PATHS else (self._masks, id(value))
            if key not in known:
                known[key] = self._as_tree(param, value, sys.maxsize), self._as_outline(param, value)
            trees[param.name], read[param.name] = known[key]
        return trees, read

    def _as_outline(self, param: Field, value: Value) -> Outline:
        from kavach.data import outlines

        hide = self._masks.hider()
        if param.secret and not self._has_headers:
            return ["secret"]
        if param.secret:
            texts = [["secret"] if _is_secret_header(value, n) else outlines.of_text(value[n], hide) for n in value]
            return ["map", [[outlines.of_text(name, hide), text] for name, text in zip(value, texts, strict=True)]]
        if self._folder is not None and param.name in _PATHS and value:
            return self._path(value) if hide(value) == value else outlines.of_text(value, self._path)
        return outlines.of_value(value, hide)

    def text(self, most: int | None = None) -> str:
        """With `most`, each argument is cut to that many characters."""
        parts = self._parts(most)
        if most and parts and max(map(len, parts)) > most:
            parts = [clipped(part, most) for part in parts]
        return one_line(f"{self._name}({', '.join(parts)})")

    @lazy
    def digests(self) -> Digests:
        return Digests(self._name, self._params, self._values, self._masks.blanks, self._masks.may_hide)

    def result(self, value: Value, most: int | None = None) -> str:
        """A result or an error, which may echo what the call was given, such as any of a process's variables.

        With `most`, it is cut to that many characters.
        """
        hide, may_hide = self._result_masks()
        own = has_secret_places(value) and declared_texts([(value, False)])  # such as a model that no call was given
        shown = show_plainly(value, hide, may_hide, None if own else most)
        if own and "api_url" in shown:
            shown = masked(shown, _spelled(own))
        return clipped(one_line(shown), most) if most else one_line(shown)

    def ends_of_result(self, value: Value, most: int) -> tuple[str, str]:
        """The start and the end of `result`, as `ends_plainly` gives them. What is between them is not written."""
        if has_secret_places(value):  # which may be echoed anywhere in it
            return self.result(value), ""
        start, end = ends_plainly(value, self._result_masks()[0], most)
        return one_line(start), end and one_line(end)

    def _result_masks(self) -> tuple[Callable[[str], str], Callable[[str], bool]]:
        """`hide` and `may_hide`, which also know all that the secret arguments hold."""
        if secrets := [(each, True) for p, each in self._given if p.secret and not self._has_headers]:
            given = _spelled(declared_texts(secrets))
            return partial(self._masks.hide, also=given), partial(self._masks.may_hide, also=given)
        return self._masks.hide, self._masks.may_hide


def _is_secret_header(headers: dict[str, str], name: str) -> bool:
    return is_credential(name) or current_machine().local(SecretEntries).is_secret(headers, name)


def _absolute(folder: str, path: str) -> str:
    """After a link, `..` leads elsewhere than it seems to. So a path that has one is shown as it would be opened."""
    whole = os.path.join(folder, path)
    if os.pardir in whole.split(os.sep) and "\0" not in whole:
        with suppress(OSError, UnicodeError):
            whole = os.path.join(os.path.realpath(os.path.dirname(whole)), os.path.basename(whole))
    return os.path.normpath(whole)


class _Found(NamedTuple):
    """A secret text among some values."""

    path: str  # the parameter, and the fields and items that lead to it
    text: str
    shortest: int = _SHORTEST_SECRET

    @property
    def forms(self) -> list[str]:
        return _forms(self.text) + self.secrets

    @property
    def secrets(self) -> list[str]:
        """What to look for in results."""
        return [secret for secret in in_header(self.path, self.text) if len(secret) >= self.shortest]


def _secrets_in(params: Sequence[Field], values: Sequence[Value]) -> list[_Found]:
    holders = []
    for param, value in zip(params, values, strict=False):
        if param.secret or has_secret_places(value):
            holders.append((param.name, value, param if param.secret else None))
    return _found_in(holders) if holders else []


def has_secret_places(value: Value) -> bool:
    """Whether it holds a record with a `secret` field, or a model, whose address may have a password in it."""
    if not isinstance(value, _CONTAINERS):
        return False
    if isinstance(value, Record) and not _may_hold_records(type(value)):
        return _has_secret_field(type(value))
    return any(_has_secret_field(kind) for kind, _ in columns_in(value, _may_hold_records) if issubclass(kind, Record))


@lru_cache(maxsize=256)
def _has_secret_field(kind: type[Record]) -> bool:
    return kind.variant.owner.qualified == _MODEL or any(field.secret for field in kind.variant.fields)


@lru_cache(maxsize=256)
def _may_hold_records(kind: type[Record]) -> bool:
    """Other than those of `Json`, which has no secret place."""
    types = [field.type for field in kind.variant.fields]
    for type in types:
        types += type.args
    return any(type.kind not in _NO_RECORDS and type.definition.qualified != "Json" for type in types)


def _found_in(pending: list[tuple[str, Value, Field | None]]) -> list[_Found]:
    """Each value comes with its path, and with the `secret` parameter or field that holds it, if one does."""
    found = []
    while pending:
        path, value, holder = pending.pop()
        if isinstance(value, str | bytes):
            if holder and (isinstance(value, str) or len(value) <= _LONGEST_KEY):
                found.append(_Found(path, value if isinstance(value, str) else value.decode(errors="surrogateescape")))
        elif isinstance(value, Record):
            found += [_Found(f"{path}.api_url.{at}", text) for at, text in enumerate(_in_models_address(value))]
            for field, item in zip(value.variant.fields, value, strict=True):
                if field.secret and not holder and value.variant.owner.in_library and not isinstance(item, str):
                    found += _entries(f"{path}.{field.name}", item) if isinstance(item, dict) else []  # or a file
                elif holder or field.secret or isinstance(item, _CONTAINERS):
                    pending.append((f"{path}.{field.name}", item, holder or (field if field.secret else None)))
        elif isinstance(value, ErrorValue):
            pending.append((path, value.value, holder))
        elif isinstance(value, dict) and holder and holder in current_machine().local(SecretEntries).library_params:
            found += _entries(path, value)
        elif isinstance(value, list | tuple | dict):
            items = enumerate(value.values() if isinstance(value, dict) else value)
            pending += [(f"{path}.{at}", item, holder) for at, item in items if holder or isinstance(item, _CONTAINERS)]
    return found


def _in_models_address(record: Record) -> tuple[str, ...]:
    """The credentials in the `api_url` of a `Model`, which are as secret as its headers. Other records have none."""
    return in_address(record.get("api_url") or "") if record.variant.owner.qualified == _MODEL else ()


def _entries(path: str, entries: dict[str, str]) -> list[_Found]:
    """The library takes headers and variables as `secret`, so that they may hold one. Most of them do not."""
    marks, found = current_machine().local(SecretEntries), []
    for name, text in entries.items():
        if marks.is_secret(entries, name):
            found.append(_Found(f"{path}.{name}", text))
        elif is_credential(name) and not _NO_KEY.search(name):
            found.append(_Found(f"{path}.{name}", text, _SHORTEST_CREDENTIAL))
    return found


def declared_texts(pending: list[tuple[Value, bool]]) -> list[str]:
    """All text in `secret` places, every header included. Each value comes with whether it stands in one."""
    found, pending = [], [(value, secret) for value, secret in pending if secret or has_secret_places(value)]
    while pending:
        value, secret = pending.pop()
        if isinstance(value, str) and secret:
            found += _forms(value)
        elif isinstance(value, bytes) and secret and len(value) <= _LONGEST_KEY:
            found.append(value.decode(errors="surrogateescape"))
        elif isinstance(value, Record) and (secret or value.variant.owner.qualified != LETTER):
            found += _in_models_address(value)
            pending += [(item, secret or field.secret) for field, item in zip(value.variant.fields, value, strict=True)]
        elif isinstance(value, ErrorValue):
            pending.append((value.value, secret))
        elif isinstance(value, dict):
            pending += [(item, secret) for item in value.values()]
            for name, item in value.items() if secret else ():
                found += in_header(name, item)[1:] if isinstance(name, str) and isinstance(item, str) else []
        elif isinstance(value, list | tuple) and not isinstance(value, Record):
            pending += [(item, secret) for item in value]
    return found


def _forms(text: str) -> list[str]:
    return [text, text.rpartition(" ")[2]]  # the key of `Bearer KEY` too


def _spelled(texts: Iterable[str]) -> list[str]:
    return [spelling for text in texts if text.strip() for spelling in spellings(text.strip())]
