"""The short description of a type that goes into a prompt: its JSON, with a word in the place of each value.

A type is written where it is used, unless it has notes or is used more than once, which includes holding itself.
Then it is written once below, under its name. So the description grows in step with the declarations.
"""

from collections import Counter

from kavach.check.types import Field, Kind, Type, Variant
from kavach.data import codec, json_text
from kavach.data.scalars import DATE, DATE_TIME
from kavach.interp.machine import current_machine

_WORDS = {
    "Int": "int",
    "Float": "number",
    "Decimal": "number",
    "Bool": "bool",
    "String": "string",
    "Char": "string of one character",
    DATE: '"YYYY-MM-DD"',
    DATE_TIME: '"YYYY-MM-DDThh:mm:ssZ"',
}


def describe(type: Type) -> str:
    return _Description(type).text()


class _Description:
    def __init__(self, root: Type) -> None:
        self.root = root
        self.uses: Counter[Type] = Counter()
        self.names: dict[Type, str] = {}
        self.named: list[Type] = []
        pending = [root]
        while pending:
            type = pending.pop()
            if type.kind in (Kind.LIST, Kind.OPTIONAL):
                pending.append(type.args[0])
            elif type.definition.qualified not in _WORDS:
                self.uses[type] += 1
                if self.uses[type] == 1:
                    pending += [part for variant in type.definition.variants for part in type.field_types(variant)]

    def text(self) -> str:
        lines = [self._in_full(self.root) if self.uses[self.root] == 1 else self._mention(self.root)]
        for type in self.named:  # which grows on the way
            lines.append(self._in_full(type, f"{self.names[type]} = "))
        return "\n".join(lines)

    def _mention(self, type: Type) -> str:
        if type.definition.qualified in _WORDS:
            return _WORDS[type.definition.qualified]
        if type.kind is Kind.LIST:
            return f"[{self._mention(type.args[0])}, ...]"
        if type.kind is Kind.OPTIONAL:
            return f"{self._mention(type.args[0])}|null"
        if self.uses[type] == 1 and not _has_notes(type):
            return self._in_full(type)
        if type not in self.names:
            name = str(type)
            self.names[type] = f"{name}{len(self.named)}" if name in self.names.values() else name
            self.named.append(type)
        return self.names[type]

    def _in_full(self, type: Type, label: str = "") -> str:
        definition = type.definition
        heading = f"// {_one_line(definition.doc)}\n" if definition.doc and not definition.in_library else ""
        if type.kind is Kind.RECORD:
            return heading + label + self._object(type, definition.variants[0])
        choices = [(self._choice(type, variant), _one_line(variant.doc)) for variant in definition.variants]
        if not any(note for _, note in choices):
            return heading + label + "|".join([choice for choice, _ in choices])
        return f"{heading}{label}one of:\n" + "\n".join([_noted(choice, note) for choice, note in choices])

    def _choice(self, type: Type, variant: Variant) -> str:
        return f'{{"{variant.name}": {self._object(type, variant)}}}' if variant.fields else f'"{variant.name}"'

    def _object(self, type: Type, variant: Variant) -> str:
        parts = zip(variant.fields, type.field_types(variant), strict=True)
        entries = [f'"{field.name}": {self._mention(part)}' for field, part in parts]
        notes = [_field_note(field) for field in variant.fields]
        if not any(notes) and not variant.invariants:
            return "{" + ", ".join(entries) + "}"
        entries[:-1] = [entry + "," for entry in entries[:-1]]
        lines = [_noted(entry, note) for entry, note in zip(entries, notes, strict=True)]
        lines += [f"// must hold: {_one_line(invariant)}" for invariant in variant.invariants]
        return "\n".join(["{", *lines, "}"])


def _has_notes(type: Type) -> bool:
    variants = type.definition.variants
    fields = [field for variant in variants for field in variant.fields]
    return bool(
        type.definition.doc
        or any(variant.doc or variant.invariants for variant in variants)
        or any(field.doc or field.has_default for field in fields)
    )


def _field_note(field: Field) -> str:
    note = _one_line(field.doc)
    if not field.has_default:
        return note
    return f"{note} (default {json_text.write(codec.encode(current_machine().default(field)))})".lstrip()


def _noted(code: str, note: str) -> str:
    return f"{code} // {note}" if note else code


def _one_line(text: str) -> str:
    return " ".join(text.split())
