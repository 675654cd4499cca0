"""Turns what a person has entered in a form into an edit of the value, as `agents/answers/corrections.py` stores one.

The browser sends only entries: the text of each field that was touched, under a key such as `value/lines/3/amount`.
What has no entry is kept, so it never makes the trip and cannot be changed by it. An item keeps the number that it had
when shown, and added ones are `+1`, `+2` and so on. Beside a field's own key are those of its switches:

| Key | Holds |
|---|---|
| `…/:none` | `yes` or `no`, for an optional |
| `…/:variant` | the variant's name. Its fields are under `…/NAME` |
| `…/+1/:added`, `…/3/:removed` | `yes` |
| `…/:replaced` | `yes`, if a secret or a very long text is written anew |
| `…/:empty` | `yes`, if a new text or list is meant to be empty |
| `…/:base64` | `yes` or `no`. Bytes that were shown start as Base64, and new ones as text |
| `…/:meant` | a number such as `1.200`, once its point is confirmed as a decimal one |
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from kavach.agents.answers.corrections import ABSENT, KEEP, edit_between, edited, has_mask
from kavach.check.types import Kind, Type
from kavach.data import json_text
from kavach.data.encoder import is_object_key
from kavach.data.json_text import Tree
from kavach.data.misfits import Mismatch, key_step
from kavach.host.ui.forms.numbers import ask_if_grouped
from kavach.host.ui.forms.shapes import Closed, Part, item_of, items_in, parts_of, variant_in, why_closed
from kavach.host.ui.forms.typed import Leaf, as_base64, leaf_of, with_line_ends
from kavach.host.ui.forms.unfit import Unfit

ROOT = "value"
MOST_FAULTS = 50
_DEEPEST = json_text.MAX_DEPTH
_MASKED = "`<secret>` and `<env …>` only stand for a secret. Leave one where it was, or write its text in full."
_UNREAD: Tree = ["set", None]  # the edit of a field that is at fault


class Fault(NamedTuple):
    """What is wrong at one field."""

    at: str  # its key
    message: str
    offers: tuple[str, ...] = ()  # texts that may have been meant


class _Enough(Exception):
    """There are more faults than a person would read."""


class _Item(NamedTuple):
    """An item of a list or a map that stays, or is new."""

    key: str
    place: int | None  # in what was shown
    was: Tree
    edit: Tree


class Filling:
    """The `edit` that some entries make to what was `shown`, which is `ABSENT` for an empty form, or their `faults`."""

    def __init__(self, type: Type, shown: Tree, entries: Mapping[str, str]) -> None:
        self._entries = entries
        self._touched = {key[: end.start()] for key in entries for end in re.finditer("/|$", key)}
        self._added = defaultdict(list)  # the keys of a list's new items, by its own
        for found in filter(None, [re.fullmatch(r"((.*)/\+[0-9]+)/:added", key) for key in entries]):
            self._added[found[2]].append(found[1])
        self._steps: dict[str, dict[str, str]] = {}  # by a key, those of its parts by their steps in a `Mismatch`
        self.faults: list[Fault] = []
        self.edit: Tree = KEEP
        with suppress(_Enough):
            self.edit = self._edit(type, shown, ROOT)

    def faults_for(self, mismatch: Mismatch) -> list[Fault]:
        """A broken invariant is said at the touched fields that it names, or else at their record."""
        key = self._key_at(mismatch.path)
        if not mismatch.invariant:
            return [Fault(key, f"Expected {mismatch.expected}.")]
        named = [f"{key}/{word}" for word in dict.fromkeys(re.findall(r"\w+", mismatch.invariant))]
        places = [each for each in named if each in self._touched] or [key]
        return [Fault(at, f"This breaks the rule `{mismatch.invariant}`.") for at in places]

    def _key_at(self, path: str) -> str:
        key = ROOT
        for step in re.findall(r'\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\]|[^.\[]+', path):
            if step not in self._steps.get(key, {}):
                break
            key = self._steps[key][step]
        return key

    def _is_on(self, key: str, switch: str) -> bool:
        return self._entries.get(f"{key}/:{switch}") == "yes"

    def _edit(self, type: Type, was: Tree, key: str) -> Tree:
        if was is not ABSENT and key not in self._touched:
            return KEEP
        try:
            return self._changed(type, self._opened(type, was, key), key)
        except Unfit as unfit:
            self._note(Fault(key, unfit.message, tuple(unfit.offers)))
            return _UNREAD

    def _note(self, fault: Fault) -> None:
        self.faults.append(fault)
        if len(self.faults) >= MOST_FAULTS:
            raise _Enough

    def _opened(self, type: Type, was: Tree, key: str) -> Tree:
        """What the entries change. A secret or a very long text is only ever replaced whole."""
        closed = None if was is ABSENT else why_closed(type, was)
        if closed is Closed.MISFIT or (closed and not self._is_on(key, "replaced")):
            raise Unfit("This cannot be edited here.")
        return ABSENT if closed else was

    def _changed(self, type: Type, was: Tree, key: str) -> Tree:
        if key.count("/") > _DEEPEST:
            raise Unfit("This is nested too deeply.")
        if leaf := leaf_of(type):
            return self._leaf(leaf, was, key)
        match type.kind:
            case Kind.OPTIONAL:
                return self._optional(type, was, key)
            case Kind.RECORD:
                return self._fields(parts_of(type), was, key)
            case Kind.TUPLE:
                return self._tuple(type, was, key)
            case Kind.LIST | Kind.SET | Kind.MAP:
                return self._collection(type, was, key)
        return self._union(type, was, key)

    def _optional(self, type: Type, was: Tree, key: str) -> Tree:
        said = self._entries.get(f"{key}/:none")
        if said == "yes" or (was is None and said is None):
            return KEEP if was is None else ["set", None]
        if was is ABSENT and key not in self._touched:
            raise Unfit("Fill this in, or tick None.")
        return self._changed(type.args[0], ABSENT if was is None else was, key)

    def _leaf(self, leaf: Leaf, was: Tree, key: str) -> Tree:
        if self._is_on(key, "empty") and leaf.name in ("text", "bytes"):
            return KEEP if was == "" else ["set", ""]
        shown = None if was is ABSENT else leaf.write(was)
        text = self._entries.get(key, shown or "")
        if leaf.name == "text":
            text = with_line_ends(text, shown or "")
        if leaf.name == "bytes" and self._entries.get(f"{key}/:base64", "no" if shown is None else "yes") == "no":
            text = as_base64(text)
        if text == shown:
            return KEEP
        if not text and (shown is None or leaf.name not in ("text", "bytes")):
            raise Unfit(_what_is_missing(leaf))
        if leaf.name in ("float", "decimal") and self._entries.get(f"{key}/:meant") != text:
            ask_if_grouped(text)
        try:
            return edit_between(None, was, leaf.read(text))
        except Mismatch:
            raise Unfit(_MASKED) from None

    def _fields(self, parts: list[Part], was: Tree, key: str) -> Tree:
        """A value from another version of the program keeps the fields that it has, and gains none."""
        self._steps[key] = {part.name: f"{key}/{part.name}" for part in parts}
        edits = {} if was is ABSENT else dict.fromkeys(was, KEEP)
        for part in [part for part in parts if was is ABSENT or part.name in was]:
            edits[part.name] = self._edit(part.type, was if was is ABSENT else was[part.name], f"{key}/{part.name}")
        return _unless_kept(was, list(edits.values()), ["fields", edits])

    def _tuple(self, type: Type, was: Tree, key: str) -> Tree:
        if not type.args:
            return ["set", None] if was is ABSENT else KEEP
        self._steps[key] = {f"[{at}]": f"{key}/{at}" for at in range(len(type.args))}
        parts = [ABSENT] * len(type.args) if was is ABSENT else was
        edits = [self._edit(item, parts[at], f"{key}/{at}") for at, item in enumerate(type.args)]
        return _unless_kept(was, edits, ["items", [[None if was is ABSENT else at, e] for at, e in enumerate(edits)]])

    def _union(self, type: Type, was: Tree, key: str) -> Tree:
        old, fields = variant_in(type, was) or (None, ABSENT)
        name = self._entries.get(f"{key}/:variant", old and old.name)
        variant = next((each for each in type.definition.variants if each.name == name), None)
        if variant is None:
            raise Unfit("Choose one.")
        if not variant.fields:
            return KEEP if variant is old else ["set", variant.name]
        self._steps[key] = {variant.name: (inner := f"{key}/{variant.name}")}
        edit = self._fields(parts_of(type, variant), fields if variant is old else ABSENT, inner)
        return KEEP if edit == KEEP else ["fields", {variant.name: edit}]

    def _collection(self, type: Type, was: Tree, key: str) -> Tree:
        shown, faults = [] if was is ABSENT else items_in(type, was), len(self.faults)
        items = self._items(item_of(type), shown, key)
        if was is ABSENT and not items and not self._is_on(key, "empty"):
            raise Unfit("Add an item, or tick Empty.")
        if was is not ABSENT and len(items) == len(shown) and all(item.edit == KEEP for item in items):
            return KEEP
        if len(self.faults) > faults:
            return _UNREAD
        if type.kind is not Kind.LIST:
            self._refuse_repeats(items, type.kind is Kind.MAP)
        if type.kind is Kind.MAP and is_object_key(type.args[0].definition):
            return self._object(items, key)
        self._steps[key] = {f"[{at}]": item.key for at, item in enumerate(items)}
        if isinstance(was, dict):  # a map whose keys may be none is an object until one is
            return ["items", [[None, _written_anew(item.was, item.edit)] for item in items]]
        return ["items", [[item.place, item.edit] for item in items]]

    def _items(self, type: Type, shown: list[Tree], key: str) -> list[_Item]:
        old = [(f"{key}/{at}", at, was) for at, was in enumerate(shown)]
        staying = [item for item in old if not self._is_on(item[0], "removed")]
        added = [(inner, None, ABSENT) for inner in sorted(self._added[key], key=lambda inner: (len(inner), inner))]
        return [_Item(inner, at, was, self._edit(type, was, inner)) for inner, at, was in [*staying, *added]]

    def _refuse_repeats(self, items: list[_Item], are_pairs: bool) -> None:
        """A set would drop one without a word, and a map's object would too. The one that was touched is blamed."""
        seen = set()
        for item in sorted(items, key=lambda item: item.edit != KEEP):
            tree = edited(item.was, item.edit)
            spelled = json_text.write(tree[0] if are_pairs else tree)
            if spelled in seen and item.edit != KEEP and not has_mask(spelled):
                self._note(Fault(f"{item.key}/0" if are_pairs else item.key, "Another item has this already."))
            seen.add(spelled)

    def _object(self, items: list[_Item], key: str) -> Tree:
        """The edit of a map that JSON has as an object. That finds a value by its name, so a renamed one is copied."""
        edits, self._steps[key] = {}, {}
        for item in items:
            name = str(edited(item.was, item.edit)[0])
            if has_mask(name):
                raise Unfit("One of its keys holds a secret, so no item can be changed unless that one is removed.")
            edit = KEEP if item.edit == KEEP else item.edit[1][1][1]
            is_renamed = item.was is not ABSENT and str(item.was[0]) != name
            edits[name] = _written_anew(item.was[1], edit) if is_renamed else edit
            self._steps[key][key_step(name)] = f"{item.key}/1"
        return ["fields", edits]


def _what_is_missing(leaf: Leaf) -> str:
    if leaf.name in ("text", "bytes"):
        return "Fill this in, or tick Empty."
    return "Choose yes or no." if leaf.name == "bool" else "Fill this in."


def _unless_kept(was: Tree, parts: list[Tree], edit: Tree) -> Tree:
    return KEEP if was is not ABSENT and all(part == KEEP for part in parts) else edit


def _written_anew(was: Tree, edit: Tree) -> Tree:
    """An edit with the same result that reads nothing of the real value, and so can keep none of its secrets."""
    if has_mask(tree := edited(was, edit)):
        raise Unfit("An item that holds a secret cannot keep it through this change. Replace the secret too.")
    return ["set", tree]
