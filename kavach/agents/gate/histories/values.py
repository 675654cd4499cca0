"""The fields of a call in a history: as the call has them, and as JSON that holds no secret.

The JSON is an object. `values` has the fields by name. `masked` has those with a secret or text from `env` in them,
each as a journal would keep it, beside a hash that shows whether today's secrets make it whole again. `names` lists
all that the call had, so that a field which was left out is not taken for one that the method has gained since.
`erased` comes last, once `kavach erase` has taken fields out.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from kavach.agents.digests import hashed
from kavach.agents.gate.arguments import argument, holds_nan, places_of
from kavach.agents.gate.histories import reading
from kavach.agents.gate.histories.calls import Fields, Past
from kavach.agents.gate.histories.kept import RESULT, Kept
from kavach.agents.gate.places import read_url, restored_path, saved_path
from kavach.agents.journal import echoes, outcomes
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.masking import Masks
from kavach.agents.stores.past_calls import NO_VALUES, PastCall
from kavach.check.types import STRING, Field, list_of
from kavach.data import codec
from kavach.data.json_text import Tree
from kavach.data.quoting import forms_in
from kavach.data.secrets import rewritten, spellings, text_in
from kavach.interp.effects import Call
from kavach.interp.errors import SECRET, Panic
from kavach.interp.machine import current_machine
from kavach.interp.values import Record, Value

_LONGEST_UNREAD = 1_000  # bytes of a field that is stored though no rule reads it, since an edited rule may
_READINGS = "path readings"  # is stored as a field is


def arguments_of(kept: Kept, call: Call, is_to_store: bool = False) -> Fields:
    """Those that rules read, as a rule on the history's target would. To store, also the others that are short."""
    fields = Fields()
    for param in kept.params:
        is_read = param.name in kept.read
        if is_read or (is_to_store and not param.secret):
            try:
                value = argument(kept.target, param.name, call, None)
            except Panic as panic:
                fields.flaws[param.name] = panic.message
                continue
            if is_read or _is_short(value):
                _take(fields, param.name, value)
    if kept.place and kept.place in fields.values:
        fields.places = places_of(call, kept.place)
    return fields


def result_of(kept: Kept, value: Value, is_to_store: bool = False) -> Fields:
    fields, value = Fields(), _as_rules_see(kept, value)
    if kept.result and (RESULT in kept.read or (is_to_store and _is_short(value))):
        _take(fields, RESULT, value)
    return fields


def result_from_tree(kept: Kept, result: Field, tree: Tree) -> Fields:
    """For an outcome in the journal of an event that runs on another version."""
    fields = from_trees(kept, [result], {RESULT: tree}, None)
    fields.values = {name: _as_rules_see(kept, value) for name, value in fields.values.items()}
    return fields


def _as_rules_see(kept: Kept, result: Value) -> Value:
    """An MCP tool's data, if it gave any. The outcome has that beside the text, as `stdlib/mcp/mcp.kav` describes."""
    is_of_mcp = kept.target.partition(".")[0] == "Mcp" and isinstance(result, Record)
    if is_of_mcp and result.variant.owner.qualified == "Json" and result.variant.name == "Object":
        return result[0].get("structuredContent", result)
    return result


def unknown(kept: Kept, why: str) -> Fields:
    return Fields({}, dict.fromkeys(kept.read, why))


def mask_changed(fields: Fields, masks: Masks) -> None:
    """For a replayed call that was made with other secrets or variables, so that no text with one is as it was."""
    hidden = list(masks.hidden())
    fields.masked = [name for name, value in fields.values.items() if _holds_any(value, [SECRET, *hidden])]
    for name in fields.masked:
        fields.values[name] = rewritten(fields.values[name], masks.hide)
    if fields.places and _holds_any([place.text for place in fields.places], [SECRET, *hidden]):
        fields.places = ()


def _holds_any(value: Value, texts: list[str]) -> bool:
    return bool(forms_in(text_in(value, texts), texts))


def _take(fields: Fields, name: str, value: Value) -> None:
    fields.values[name] = value
    if holds_nan([value]):
        fields.flaws[name] = "it holds a NaN"


def size_of(values: Iterable[Value], most: float = float("inf")) -> int:
    """About as many bytes as their JSON has. It stops counting once it is past `most`."""
    size, pending = 0, list(values)
    while pending and size <= most:
        value = pending.pop()
        size += 8
        if isinstance(value, str | bytes):
            size += len(value)
        elif isinstance(value, list | tuple):
            pending += value
        elif isinstance(value, dict):
            pending += [*value, *value.values()]
    return size


def _is_short(value: Value) -> bool:
    return size_of([value], _LONGEST_UNREAD) <= _LONGEST_UNREAD


# As JSON


class Saver:
    """Writes fields for a store. `known` has the secrets of their event, and `lasting` those that any event has."""

    def __init__(self, known: Masks, lasting: Masks) -> None:
        self._known = known
        self._lasting = lasting

    def arguments(self, kept: Kept, fields: Fields) -> str:
        values = {name: value for name, value in fields.values.items() if name not in fields.masked}
        if kept.place == "path" and "path" in values:
            values[_READINGS] = saved_path(fields.places)
        values = {kept.stored_name(name): value for name, value in values.items()}
        return self._save(values, [kept.stored_name(param.name) for param in kept.params])

    def result(self, kept: Kept, fields: Fields) -> str:
        return self._save(fields.values, [RESULT] * bool(kept.result))

    def _save(self, values: Mapping[str, Value], names: list[str]) -> str:
        hidden = list(self._known.hidden())
        saved: dict[str, Tree] = {"names": names, "values": {}}
        for name, value in values.items():
            try:
                tree = codec.encode(value, mask=True)
                if hidden and (secrets := _secrets_in(value, hidden)):
                    text = outcomes.write({"ok": tree})
                    masked = echoes.wiped(echoes.for_journal(text, secrets, self._lasting))
                    saved.setdefault("masked", {})[name] = [masked, hashed(text)]
                else:
                    saved["values"][name] = tree
            except (TypeError, Unreadable):  # it is no plain data, so a rule that reads it finds it left out
                continue
        try:
            return outcomes.write(saved)
        except Unreadable:
            return outcomes.write({"names": names, "values": {}})


def _secrets_in(value: Value, hidden: list[str]) -> list[str]:
    """Each in its first spelling, by which it has a name."""
    spelled = {spelling for spelling, _ in forms_in(text_in(value, hidden), hidden).values()}
    secrets = []
    for secret in hidden:
        if spelled and (found := spelled.intersection(spellings(secret))):
            secrets.append(secret)
            spelled -= found
    return secrets


def load(kept: Kept, row: PastCall, lasting: Masks) -> Past:
    """It never fails: a field that cannot be read is a flaw, for the rules that read it."""
    arguments = _load(kept, row.arguments, kept.params, lasting)
    result = _load(kept, row.result, [kept.result] if kept.result else [], lasting) if row.result else None
    began, ended = (row.began, row.number), (row.ended, row.number)
    return Past(row.id, began, row.size, arguments, result, ended, row.at, row.spelling, hash(row))


def _load(kept: Kept, text: str, wanted: Sequence[Field], lasting: Masks) -> Fields:
    if not any(field.name in kept.read for field in wanted):
        return Fields()
    try:
        saved = outcomes.parse(text)
    except Unreadable as why:
        return unknown(kept, str(why))
    trees, masked = {kept.todays_name(name): tree for name, tree in saved.get("values", {}).items()}, []
    for name, (stored, digest) in [(kept.todays_name(name), pair) for name, pair in saved.get("masked", {}).items()]:
        whole = echoes.from_journal(stored, _Lookup(lasting.named))
        if hashed(whole) != digest:
            whole = echoes.from_journal(stored, _Lookup(lambda _: None))
            masked.append(name)
        trees[name] = outcomes.parse(whole).get("ok")
    fields = from_trees(kept, wanted, trees, map(kept.todays_name, saved["names"]) if "names" in saved else None)
    if "erased" in saved:
        fields.flaws |= {name: "it was erased" for name in fields.flaws if name not in trees}
    fields.masked = masked
    if kept.place and kept.place in fields.values and kept.place not in masked:
        if kept.place == "url":
            fields.places = read_url(fields.values["url"])
        elif _READINGS in trees and _READINGS not in masked:
            fields.places = restored_path(codec.restore(list_of(STRING), trees[_READINGS]))
        else:
            fields.masked = [*masked, kept.place]
    return fields


def erased(text: str, has_it: Callable[[str], bool] | None) -> str:
    """Stored fields without those whose JSON `has_it`, or with None without any."""
    if has_it is None or not has_it(text):
        return text if has_it else NO_VALUES
    try:
        saved = outcomes.parse(text)
    except Unreadable:
        return NO_VALUES
    parts = [part for part in ("values", "masked") if part in saved]
    left = {part: {name: t for name, t in saved[part].items() if not has_it(outcomes.write(t))} for part in parts}
    return text if saved | left == saved else outcomes.write(saved | left | {"erased": True})


def is_erased(row: PastCall) -> bool:
    return any(text.endswith('"erased":true}') for text in (row.arguments, row.result))


def from_trees(kept: Kept, wanted: Sequence[Field], trees: Mapping[str, Tree], names: Iterable[str] | None) -> Fields:
    """In today's types. `names` are all the fields that the call had, if that is known."""
    fields, machine, had = Fields(), current_machine(), set(names or ())
    gone = had - {field.name for field in wanted}
    for field in [field for field in wanted if field.name in kept.read]:
        name = field.name
        if name in trees:
            try:
                _take(fields, name, reading.read(field.type, trees[name], kept.parts))
            except codec.Mismatch as mismatch:  # a model may be shown a flaw, and a path can hold a map's keys
                fields.flaws[name] = f"it is no `{field.type}`: expected {mismatch.expected}"
            except Panic:  # whose message may quote the value
                fields.flaws[name] = f"a default or an invariant of `{field.type}` panics on it"
        elif names is None or name in had or name == RESULT:
            fields.flaws[name] = "it was not kept"
        elif gone or name not in kept.optional:  # its default would falsify one that was only renamed
            fields.flaws[name] = "the call had no such argument"
        else:
            fields.values[name] = machine.default(param) if (param := kept.optional[name]).has_default else None
    return fields


class _Lookup(Masks):
    """Finds secrets by name in this way, and no other."""

    def __init__(self, find: Callable[[str], str | None]) -> None:
        super().__init__()
        self._find = find

    def named(self, name: str) -> str | None:
        return self._find(name)
