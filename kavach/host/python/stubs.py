"""Writes the `.pyi` file that gives type checkers the types of what `kavach.load` returns.

A program may give a field or a function any name, `list` and `date` too. So the file spells Python's types through
their modules, and the program's own through aliases that start with `_`.
"""

from collections.abc import Iterator, Sequence

from kavach.check.symbols import Agent, Function
from kavach.check.tree import Program
from kavach.check.types import UNIT, Definition, Field, Kind, Type, Variant
from kavach.data.from_python import tag_of
from kavach.host.python.calls import omittable
from kavach.host.python.implementations import method_name
from kavach.host.python.surface import (
    Surface,
    attribute_names,
    handlers_of,
    is_enum,
    parameter_names,
    params_of,
    variant_names,
    why_not_callable,
)

HEADER = "# Written by `kavach doc --stubs`, which replaces any change.\n"
_IMPORTS = """# ruff: noqa
# fmt: off
import builtins as _b
import collections.abc as _abc
import datetime as _datetime
import decimal as _decimal
import enum as _enum
import os as _os
import typing as _t

import pydantic as _pydantic

_Json: _t.TypeAlias = _b.dict[_b.str, _t.Any]

class _Approvals:
    def waiting(self, most: _b.int | None = ...) -> _b.list[_b.dict[_b.str, _t.Any]]: ...
    def answer(
        self, id: _b.str, approved: _b.bool, *, by: _b.str, reason: _b.str = ..., value: _b.object = ...
    ) -> _b.dict[_b.str, _t.Any]: ...
    def settle(self, id: _b.str, result: _b.object = ..., *, by: _b.str) -> _b.dict[_b.str, _t.Any]: ...

_Plain = _t.TypeVar("_Plain")
_Async = _t.TypeVar("_Async")

class _Starting(_t.Generic[_Plain, _Async]):
    def open(self) -> _Plain: ...
    def __enter__(self) -> _Plain: ...
    def __exit__(self, *args: _b.object) -> None: ...
    async def __aenter__(self) -> _Async: ...
    async def __aexit__(self, *args: _b.object) -> None: ...
    def __await__(self) -> _abc.Generator[_t.Any, None, _Async]: ...
"""
_LEAVES = {
    "Int": "_b.int",
    "Float": "_b.float",
    "Decimal": "_decimal.Decimal",
    "Bool": "_b.bool",
    "String": "_b.str",
    "Char": "_b.str",
    "Bytes": "_b.bytes",
    "Never": "_t.NoReturn",
    "Duration": "_datetime.timedelta",
    "std.time.Date": "_datetime.date",
    "std.time.DateTime": "_datetime.datetime",
}
_CONTAINERS = {Kind.LIST: "list", Kind.SET: "set", Kind.MAP: "dict", Kind.TUPLE: "tuple"}
_OPERATOR = (  # each method but `audit`, with its parameters and its result
    ("status", "agent: _b.str", "_Json"),
    ("events", "agent: _b.str, *, most: _b.int = ..., after: _b.str | None = ...", "_b.list[_Json]"),
    ("pause", "agent: _b.str, *, by: _b.str, reason: _b.str = ...", "_Json"),
    ("resume", "agent: _b.str, *, by: _b.str", "_Json"),
    ("cancel", "id: _b.str, *, by: _b.str, reason: _b.str = ...", "_b.list[_Json]"),
    ("limits", "*, key: _b.str | None = ...", "_b.list[_Json]"),
    ("erase", "name: _b.str, value: _b.str, *, by: _b.str", "_Json"),
    ("backup", "path: _b.str | _os.PathLike[_b.str], *, by: _b.str", "_Json"),
    ("restore", "path: _b.str | _os.PathLike[_b.str], *, by: _b.str", "_Json"),
    ("reconcile", "agent: _b.str, *, by: _b.str", "None"),
    ("check_deploy", "", "_Json"),
)
_AUDIT = "def audit(self, *, agent: {0}, since: {0}, event: {0}) -> _abc.{1}[_Json]: ..."
_CLOSE = "def close({}timeout: _b.float = ...) -> None: ..."


def stubs(program: Program) -> str:
    return HEADER + _IMPORTS + "".join([f"{line}\n" for line in _Stubs(Surface(program)).lines()])


class _Stubs:
    def __init__(self, surface: Surface) -> None:
        self._surface = surface

    def lines(self) -> Iterator[str]:
        surface = self._surface
        for definition, name in surface.types.items():
            yield from ["", *self._class(definition, name), f"_Type_{name}: _t.TypeAlias = {name}"]
        for name, agent in surface.agents.items():
            yield from self._agent(agent, name)
        for name, function in surface.functions.items():
            yield from ["", *self._function("def", name, function, [])]
        yield from [
            *_operator("_Operator", "def", "Iterator"),
            *_operator("_AioOperator", "async def", "AsyncIterator"),
        ]
        yield from ["", _CLOSE.format(""), f"{surface.operator}: _Operator"]
        yield from ["", "class _Aio:", f"    {surface.operator}: _AioOperator"]
        for name in [*surface.types.values(), *surface.agents]:
            yield f"    {name}: _b.type[_Type_{name}]"
        for name, function in surface.functions.items():
            yield from _indented(self._function("async def", name, function, ["self"]))
        yield from ["    async " + _CLOSE.format("self, "), "", "aio: _Aio"]

    def _type(self, type: Type) -> str:
        args = [self._type(arg) for arg in type.args]
        if type == UNIT:
            return "None"
        if type.kind is Kind.OPTIONAL:
            return f"{args[0]} | None"
        if type.kind in _CONTAINERS:
            return f"_b.{_CONTAINERS[type.kind]}[{', '.join(args)}]"
        name = self._surface.types.get(type.definition)
        return f"_Type_{name}" if name else _LEAVES.get(type.definition.qualified, "_t.Any")

    def _class(self, definition: Definition, name: str) -> list[str]:
        if definition.kind is Kind.RECORD:
            return self._model(definition.variants[0], name, "_pydantic.BaseModel")
        variants = dict(zip(variant_names(definition), definition.variants, strict=True))
        if is_enum(definition):
            members = [f'{member} = "{variant.name}"' for member, variant in variants.items()]
            return _block(f"class {name}(_enum.StrEnum):", definition.doc, members)
        inner = [line for member, variant in variants.items() for line in self._model(variant, member, f"_Type_{name}")]
        return _block(f"class {name}(_pydantic.BaseModel, frozen=True):", definition.doc, inner)

    def _model(self, variant: Variant, name: str, base: str) -> list[str]:
        fields = [
            f"{attribute}: {self._type(field.type)}{'' if field.required else ' = ...'}"
            for attribute, field in zip(attribute_names(variant), variant.fields, strict=True)
        ]
        if variant.owner.kind is Kind.UNION:
            fields.append(f'{tag_of(variant)}: _t.Literal["{variant.name}"] = ...')
        return _block(f"class {name}({base}, frozen=True):", variant.doc, fields)

    def _params(self, params: Sequence[Field]) -> list[str]:
        each = zip(parameter_names(params), params, omittable(params), strict=True)
        return [f"{name}: {self._type(param.type)}{' = ...' * can_omit}" for name, param, can_omit in each]

    def _function(self, word: str, name: str, function: Function, first: list[str]) -> list[str]:
        params = ", ".join(first + self._params(params_of(function)))
        return _block(f"{word} {name}({params}) -> {self._type(function.result)}:", function.doc, [])

    def _agent(self, agent: Agent, name: str) -> Iterator[str]:
        needs = []
        for need in agent.needs:
            if need.kind is Kind.AGENT:
                is_public = any(each.definition is need for each in self._surface.agents.values())
                needs.append(f"{need.name}: " + (f"_Plain_{need.name} | _Async_{need.name}" if is_public else "_t.Any"))
                continue
            protocol = f"_{need.name}_for_{name}"
            methods = [self._method(method) for method in self._surface.methods(agent, need)]
            yield from ["", *_block(f"class {protocol}(_t.Protocol):", need.doc, methods)]
            owners = [self._surface.types.get(each) for each in self._surface.exports.implementers.get(need, [])]
            needs.append(f"{need.name}: " + " | ".join([protocol, *[f"_Type_{owner}" for owner in owners if owner]]))
        handlers = {own: handler for own, handler in handlers_of(agent).items() if why_not_callable(handler) is None}
        plain, waited = f"_Plain_{agent.name}", f"_Async_{agent.name}"
        for title, word, more in ((plain, "", [f"aio: {waited}"]), (waited, "async ", [])):
            sends = [
                line for own, each in handlers.items() for line in self._function(f"{word}def", own, each, ["self"])
            ]
            more += ["approvals: _Approvals"] * ("approvals" not in handlers)
            yield from ["", *_block(f"class {title}:", "", [*more, *sends, word + _CLOSE.format("self, ")])]
        params = ", ".join([*self._params(agent.params), *["*"] * bool(needs), *needs])
        start = ["@_b.staticmethod", f"def start({params}) -> _Starting[{plain}, {waited}]: ..."]
        yield from ["", *_block(f"class {name}:", agent.definition.doc, start), f"_Type_{name}: _t.TypeAlias = {name}"]

    def _method(self, method: Function) -> str:
        """Its arguments go by position, and it may be `async`."""
        each = zip(parameter_names(method.params), method.params, strict=True)
        params = ", ".join(["self", *[f"{name}: {self._type(param.type)}" for name, param in each], "/"])
        result = self._type(method.result)
        return f"def {method_name(method.name)}({params}) -> {result} | _abc.Awaitable[{result}]: ..."


def _operator(title: str, word: str, iterator: str) -> list[str]:
    methods = [f"{word} {name}(self, {params}) -> {result}: ..." for name, params, result in _OPERATOR]
    return ["", *_block(f"class {title}:", "", [*methods, _AUDIT.format("_b.str | None = ...", iterator)])]


def _block(head: str, doc: str, body: list[str]) -> list[str]:
    inner = [repr(doc)] * bool(doc) + body
    return [head, *_indented(inner)] if inner else [f"{head} ..."]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]
