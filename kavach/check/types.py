"""The one type model. The checker, prompts, schemas, validation and generated values all read it.

Every type is a definition applied to arguments: `[Int]` is `Type(LIST, (INT,))`. Definitions compare by identity
and types by structure, so a type can be the key of a cache.
"""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum

from kavach.light_dataclass import field, light_dataclass
from kavach.named_tuple import NamedTuple
from kavach.syntax.source import Span


class Kind(Enum):
    INT = "Int"
    FLOAT = "Float"
    DECIMAL = "Decimal"
    BOOL = "Bool"
    CHAR = "Char"
    STRING = "String"
    BYTES = "Bytes"
    RANGE = "Range"
    ERROR = "Error"
    LIST = "List"
    MAP = "Map"
    SET = "Set"
    OPTIONAL = "Optional"  # never nested: `T??` is `T?`
    TUPLE = "Tuple"  # with no items, the type of "no value"
    FUNCTION = "Function"  # its arguments are the parameters, then the result, then the error
    NEVER = "Never"  # of an expression that does not end, and the error of what cannot fail
    UNKNOWN = "?"  # of a mistake already reported; it fits everything
    RECORD = "record"
    UNION = "union"
    OPAQUE = "opaque"  # an `extern type`, such as `Task<T>`
    INTERFACE = "interface"
    CAPABILITY = "capability"
    AGENT = "agent"
    PARAMETER = "type parameter"
    VARIABLE = "type variable"  # only while a body is being checked


@light_dataclass
class Definition:
    """What a type's name stands for. A record has one variant, named as the record is."""

    kind: Kind
    name: str
    module: str = "prelude"
    span: Span | None = None
    doc: str = ""
    public: bool = True
    params: tuple[Definition, ...] = ()
    variants: list[Variant] = field(default_factory=list)
    bounds: list[Definition] = field(default_factory=list)  # of a type parameter: the interfaces it must implement

    @property
    def qualified(self) -> str:
        """`std.time.Date`; the prelude's types go by their bare names."""
        return self.name if self.module == "prelude" else f"{self.module}.{self.name}"

    @property
    def in_library(self) -> bool:
        return is_library(self.module)

    @property
    def type(self) -> Type:
        """This definition applied to its own parameters."""
        return Type(self, tuple(Type(p) for p in self.params))


class _BuiltIn(Definition):
    __slots__ = ()

    def __reduce__(self) -> tuple[object, tuple[Kind]]:
        return built_in, (self.kind,)  # stays the one object when a cached program is read back


@light_dataclass
class Field:
    """A field of a variant, or a parameter of a function. An optional field's `type` is the optional type."""

    name: str
    type: Type
    span: Span
    doc: str = ""
    secret: bool = False
    public: bool = True
    has_default: bool = False  # a written one, whose body is in `Program.defaults`
    only_if_set: bool = False  # while it is `none`, the record's text, JSON and hashes leave it out

    @property
    def required(self) -> bool:
        """Whether a value must be given for this field. An optional with no written default is `none`."""
        return not self.has_default and self.type.kind is not Kind.OPTIONAL


@light_dataclass
class Variant:
    """One way to make a record or a union."""

    owner: Definition
    name: str
    fields: list[Field] = field(default_factory=list)
    doc: str = ""
    invariants: list[str] = field(default_factory=list)  # as written; the checked ones are in `Program.invariants`

    @property
    def qualified(self) -> str:
        """`std.fs.FsError.NotFound` for a union's variant, `std.time.Date` for a record."""
        return f"{self.owner.qualified}.{self.name}" if self.owner.kind is Kind.UNION else self.owner.qualified


class Type(NamedTuple):
    definition: Definition
    args: tuple[Type, ...] = ()

    @property
    def kind(self) -> Kind:
        return self.definition.kind

    def mentions(self, definition: Definition) -> bool:
        return self.definition is definition or True in [arg.mentions(definition) for arg in self.args]

    def field_types(self, variant: Variant) -> list[Type]:
        """The types of a variant's fields, with this type's arguments put in."""
        known = dict(zip(self.definition.params, self.args, strict=True))
        return [substitute(f.type, known) for f in variant.fields]

    def __str__(self) -> str:
        args = [str(a) for a in self.args]
        match self.kind:
            case Kind.LIST:
                return f"[{args[0]}]"
            case Kind.MAP:
                return f"[{args[0]}: {args[1]}]"
            case Kind.OPTIONAL:
                return f"({args[0]})?" if self.args[0].kind is Kind.FUNCTION else f"{args[0]}?"
            case Kind.TUPLE:
                return f"({', '.join(args)})"
            case Kind.FUNCTION:
                result = "" if self.args[-2] == UNIT else f" -> {args[-2]}"
                error = "" if self.args[-1].kind in (Kind.NEVER, Kind.VARIABLE) else f" ! {args[-1]}"
                return f"fn({', '.join(args[:-2])}){result}{error}"
        return self.definition.name + (f"<{', '.join(args)}>" if args else "")


def is_library(module: str) -> bool:
    return module == "prelude" or module.startswith("std.")


_PARAMETERS = {Kind.LIST: "T", Kind.SET: "T", Kind.OPTIONAL: "T", Kind.MAP: "KV"}
_BUILT_IN: dict[Kind, Definition] = {
    kind: _BuiltIn(kind, kind.value, params=tuple(Definition(Kind.PARAMETER, p) for p in _PARAMETERS.get(kind, "")))
    for kind in Kind
    if not kind.value.islower()
}


def built_in(kind: Kind) -> Definition:
    return _BUILT_IN[kind]


INT = built_in(Kind.INT).type
FLOAT = built_in(Kind.FLOAT).type
DECIMAL = built_in(Kind.DECIMAL).type
BOOL = built_in(Kind.BOOL).type
CHAR = built_in(Kind.CHAR).type
STRING = built_in(Kind.STRING).type
BYTES = built_in(Kind.BYTES).type
RANGE = built_in(Kind.RANGE).type
ERROR = built_in(Kind.ERROR).type
UNIT = built_in(Kind.TUPLE).type
NEVER = built_in(Kind.NEVER).type
UNKNOWN = built_in(Kind.UNKNOWN).type
NUMBERS = (Kind.INT, Kind.FLOAT, Kind.DECIMAL)  # the narrowest first


def list_of(item: Type) -> Type:
    return Type(built_in(Kind.LIST), (item,))


def map_of(key: Type, value: Type) -> Type:
    return Type(built_in(Kind.MAP), (key, value))


def tuple_of(*items: Type) -> Type:
    return Type(built_in(Kind.TUPLE), items)


def optional(inner: Type) -> Type:
    return inner if inner.kind is Kind.OPTIONAL else Type(built_in(Kind.OPTIONAL), (inner,))


def function_of(params: list[Type], result: Type, error: Type) -> Type:
    return Type(built_in(Kind.FUNCTION), (*params, result, error))


def substitute(type: Type, known: Mapping[Definition, Type]) -> Type:
    """`type` with each type parameter in `known` replaced."""
    if not type.args:
        return known.get(type.definition, type)
    args = tuple([substitute(a, known) for a in type.args])
    return optional(args[0]) if type.kind is Kind.OPTIONAL else Type(type.definition, args)
