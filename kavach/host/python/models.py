"""Makes Python classes for a program's records and unions.

A record is a frozen pydantic model. A union with no fields is an enum. Any other union is a base class that holds one
subclass for each variant, and a field of that type is pydantic's union of those.
"""

from copy import deepcopy
from datetime import date, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any, Literal, Union

import pydantic

from kavach.check.types import UNIT, Definition, Field, Kind, Type, Variant
from kavach.data.from_python import Modelled, may_be_rounded, tag_of
from kavach.data.to_python import Build, Converters, as_plain
from kavach.host.python.surface import Surface, attribute_names, is_enum, variant_names
from kavach.interp.machine import current_machine
from kavach.interp.printing import show
from kavach.interp.values import INT_MAX, INT_MIN, ErrorValue, Record, Value


def _exact(given: object) -> object:
    """A short float is taken as it was written, since web frameworks make floats of JSON's numbers."""
    if isinstance(given, float) and may_be_rounded(given):
        raise ValueError("a `float` of over 15 digits is not exact: give a `Decimal`, or digits as text")
    return given


_LEAVES: dict[str, Any] = {
    "Int": Annotated[int, pydantic.Field(ge=INT_MIN, le=INT_MAX)],
    "Float": float,
    "Decimal": Annotated[Decimal, pydantic.BeforeValidator(_exact)],
    "Bool": bool,
    "String": str,
    "Char": Annotated[str, pydantic.Field(min_length=1, max_length=1)],
    "Bytes": bytes,
    "Duration": timedelta,
    "std.time.Date": date,
    "std.time.DateTime": pydantic.AwareDatetime,
}
_CONTAINERS: dict[Kind, Any] = {Kind.LIST: list, Kind.SET: set, Kind.MAP: dict, Kind.TUPLE: tuple}


class Model(pydantic.BaseModel, Modelled):
    """The pydantic base class of every record and variant."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,  # it may be a secret
        protected_namespaces=(),
        validate_by_name=True,
        serialize_by_alias=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )


def _unpickler(made: type[Model]) -> Build:
    """Makes what `model_construct` would, in the way of `pickle` and `copy`, which is three times as quick."""
    attributes = made.__kavach_attributes__
    tag = {name: field.default for name, field in made.model_fields.items() if name not in attributes}

    def build(fields: list[Any]) -> Model:
        values, model = tag.copy(), made.__new__(made)
        values.update(zip(attributes, fields, strict=True))
        model.__setstate__(
            {
                "__dict__": values,
                "__pydantic_fields_set__": set(attributes),
                "__pydantic_extra__": None,
                "__pydantic_private__": None,
            }
        )
        return model

    return build


class Models:
    """The Python classes of one program's types. Make it in a task, which works out the defaults."""

    def __init__(self, surface: Surface, module: str) -> None:
        self.classes: dict[Definition, Any] = {}
        self._module = module
        self._variants: dict[Variant, Any] = {}  # a class, or an enum's member
        self._converters = Converters(self._builder)
        self._defaults: dict[Field, object] = {}
        modelled = [variant for each in surface.types if not is_enum(each) for variant in each.variants]
        self._references = {variant: f"_model_{index}" for index, variant in enumerate(modelled)}
        for definition, name in sorted(surface.types.items(), key=lambda item: not is_enum(item[0])):
            self.classes[definition] = self._class(definition, name)
        known = {reference: self._variants[variant] for variant, reference in self._references.items()}
        for variant in modelled:
            self._variants[variant].model_rebuild(_types_namespace=known)
        for field in [field for variant in modelled for field in variant.fields if field.has_default]:
            self._defaults[field] = self.to_python(current_machine().default(field))

    def to_python(self, value: Value) -> Any:
        return self._converters.convert(value)

    def error(self, value: Value) -> Any:
        """An `Error` may hold a type that no signature names, which has no class, and is given as its text."""
        inner = value.value if isinstance(value, ErrorValue) else value
        has_no_class = isinstance(inner, Record) and inner.variant not in self._variants
        return show(inner) if has_no_class else self.to_python(inner)

    def _builder(self, variant: Variant) -> Build:
        made = self._variants.get(variant)
        if made is None or not isinstance(made, type):
            return as_plain(variant) if made is None else lambda _: made
        assert issubclass(made, Model)
        return _unpickler(made)

    def _class(self, definition: Definition, name: str) -> Any:
        if definition.kind is Kind.RECORD:
            return self._model(definition.variants[0], name, Model)
        variants = dict(zip(variant_names(definition), definition.variants, strict=True))
        if is_enum(definition):
            members = {member: variant.name for member, variant in variants.items()}
            enum: Any = StrEnum(name, members, module=self._module)  # type: ignore[misc]
            enum.__doc__ = definition.doc
            self._variants |= {variant: enum[member] for member, variant in variants.items()}
            return enum
        base = pydantic.create_model(name, __base__=Model, __module__=self._module, __doc__=definition.doc)
        for member, made in [(member, self._model(variant, member, base)) for member, variant in variants.items()]:
            made.__qualname__ = f"{name}.{member}"
            setattr(base, member, made)
        return base

    def _model(self, variant: Variant, name: str, base: type[Model]) -> Any:
        attributes = attribute_names(variant)
        fields: dict[str, Any] = {}
        if variant.owner.kind is Kind.UNION:
            fields[tag_of(variant)] = Literal[variant.name], pydantic.Field(variant.name, repr=False)
        for field, attribute in zip(variant.fields, attributes, strict=True):
            options: dict[str, Any] = {"description": field.doc or None, "repr": not field.secret}
            if field.secret:
                options["exclude"] = True
            if attribute != field.name:
                options["alias"] = field.name
            if field.has_default:
                options["default_factory"] = self._default_of(field)
            elif not field.required:
                options["default"] = None
            fields[attribute] = self._annotation(field.type), pydantic.Field(**options)
        made = pydantic.create_model(name, __base__=base, __module__=self._module, __doc__=variant.doc, **fields)
        made.__kavach_variant__, made.__kavach_attributes__ = variant, attributes
        self._variants[variant] = made
        return made

    def _default_of(self, field: Field) -> Any:
        return lambda: deepcopy(self._defaults[field])

    def _annotation(self, type: Type) -> Any:
        """A model is named by a reference, since it may not be made yet."""
        definition, args = type.definition, tuple([self._annotation(arg) for arg in type.args])
        if type == UNIT:
            return None
        if type.kind is Kind.OPTIONAL:
            return Union[args[0], None]  # noqa: UP007
        if type.kind in _CONTAINERS:
            return _CONTAINERS[type.kind][args]
        if definition in self.classes and is_enum(definition):
            return self.classes[definition]
        references = tuple([self._references[v] for v in definition.variants if v in self._references])
        return Union[references] if references else _LEAVES.get(definition.qualified, Any)  # noqa: UP007
