"""Rewrites the JSON Schema of a tool's parameters into a form that providers take.

A provider refuses a whole request for one schema that it dislikes, and MCP servers send schemas of every draft, many of
them invalid. So a schema is rebuilt from the keywords that are known to pass. A rule that cannot be sent is told to the
model in a description, and the tool still checks its own arguments.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from kavach.ai.messages import Tool, ToolCall
from kavach.data.references import target_of

Schema = dict[str, Any]

_DEEPEST = 24
_MOST_INLINED = 2000  # schemas in one tool; references that share others could multiply without end
_MOST_REPEATS = 1000  # llama.cpp spells out each repeat in a grammar, and refuses many
_LONGEST_NAME = 64
_ODD_IN_NAME = re.compile(r"[^A-Za-z0-9_.-]+")
_TYPES = {name: name for name in ("object", "array", "string", "integer", "number", "boolean", "null")} | {
    "dict": "object",
    "list": "array",
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
}
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_CHOICES = ("oneOf", "anyOf")
_TOLD = (
    *_COUNTS,
    *("pattern", "multipleOf", "uniqueItems", "contains", "contentEncoding", "examples", "not", "if", "then", "else"),
    *("propertyNames", "patternProperties", "minProperties", "maxProperties", "dependencies", "dependentRequired"),
)
_AT_THE_TOP = ("type", "title", "description", "properties", "required", "additionalProperties")


def fitted(tool: Tool, plain: bool) -> Tool:
    """`plain` is for servers that know only the core of JSON Schema: no references, tuples, `allOf` or `oneOf`."""
    if plain not in tool.fitted:
        parameters, choices = _fitted(json.dumps(tool.parameters), plain)
        tool.fitted[plain] = Tool(tool.name, _joined(tool.description, choices), parameters)
    return tool.fitted[plain]


def flattened(schema: Schema) -> Schema:
    """The schema as one object, with no `$ref`, `allOf`, `oneOf` or `anyOf` at its top.

    It has the properties of every alternative, and requires those that all of them require.
    """
    return _Flattening(schema).object(schema)


def with_own_names(call: ToolCall, tools: Iterable[Tool]) -> ToolCall:
    """The call, with the tool's own name for each parameter that `fitted` renamed."""
    schema = next((tool.parameters for tool in tools if tool.name == call.name), {})
    if own := {new: name for name, new in _new_names(flattened(schema)["properties"]).items()}:
        with suppress(ValueError, RecursionError):
            json.loads(call.arguments)
            return call._replace(arguments=_renamed(call.arguments, own))
    return call


def _renamed(arguments: str, names: dict[str, str]) -> str:
    """Changes the outermost keys in the text itself, so that numbers keep their digits."""
    depth = 0

    def token(found: re.Match[str]) -> str:
        nonlocal depth
        depth += {"{": 1, "}": -1}.get(found[0], 0)
        return f"{json.dumps(names[found[1]])}:" if depth == 1 and found[2] and found[1] in names else found[0]

    return re.sub(r'"((?:[^"\\]|\\.)*+)"(\s*:)?|[{}]', token, arguments)


@lru_cache(maxsize=1024)  # each run makes the same tools anew
def _fitted(text: str, plain: bool) -> tuple[Schema, str]:
    """The parameters, and the words for the rules that their top has lost."""
    root = json.loads(text, parse_constant=lambda _: None)
    flattening, fitting = _Flattening(root), _Fitting(root, plain)
    flat = flattening.object(root)
    if "patternProperties" in flat:
        flat.pop("additionalProperties", None)
    top = fitting.node({keyword: flat[keyword] for keyword in _AT_THE_TOP if keyword in flat}, 0)
    names = _new_names(flat["properties"])
    top["properties"] = {names.get(name, name): inner for name, inner in top["properties"].items()}
    if "required" in top:
        top["required"] = [names.get(name, name) for name in top["required"]]
    if definitions := fitting.definitions():
        top["$defs"] = definitions
    choices = [
        "Give the arguments of one of these forms: "
        + " or ".join([f"({', '.join([names.get(name, name) for name in form])})" for form in forms])
        for forms in flattening.choices
    ]
    return top, _joined(*choices, _told({keyword: flat[keyword] for keyword in _TOLD if keyword in flat}))


def _new_names(names: Iterable[str]) -> dict[str, str]:
    """Claude takes only some characters in the name of a parameter, through whichever API it is reached."""
    taken, new_names = set(names), {}
    for name in names:
        if not 0 < len(name) <= _LONGEST_NAME or _ODD_IN_NAME.search(name):
            new = stem = _ODD_IN_NAME.sub("_", name).strip("_")[: _LONGEST_NAME - 8] or "argument"
            if new in taken:
                new = f"{stem}_{len(taken)}"
            while new in taken:
                new += "_"
            taken.add(new)
            new_names[name] = new
    return new_names


class _Flattening:
    """Merges the schemas that describe one object."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._followed: dict[str, Schema] = {}
        self.choices: list[list[list[str]]] = []  # for each `oneOf` or `anyOf`, the names that tell its forms apart

    def object(self, schema: Any, depth: int = 0) -> Schema:
        own = dict(schema) if isinstance(schema, dict) and depth < _DEEPEST else {}
        parts = [self.object(part, depth + 1) for part in _list(own.pop("allOf", None))]
        if isinstance(reference := own.pop("$ref", None), str):
            if reference not in self._followed:
                self._followed[reference] = {}  # what it is inside itself
                self._followed[reference] = self.object(target_of(reference, self._root), depth + 1)
            parts.append(self._followed[reference])
        for keyword in _CHOICES:
            options = [option for option in _list(own.pop(keyword, None)) if _types(option) != ["null"]]
            if options:
                parts.append(self._either([self.object(option, depth + 1) for option in options]))
        flat = _all_of([own, *parts])
        properties = _dict(flat.get("properties"))
        missing: Schema = {name: {} for name in _required(flat) if name not in properties}
        return flat | {"type": "object", "properties": properties | missing}

    def _either(self, options: list[Schema]) -> Schema:
        forms = _distinct([_form(option) for option in options])
        if len(forms) > 1:
            self.choices.append(forms)
        kinds: dict[str, list[Any]] = {}
        for option in options:
            for name, inner in option["properties"].items():
                kinds.setdefault(name, []).extend([inner] if inner != {} else [])
        required = set.intersection(*[set(_required(option)) for option in options])
        properties = {name: _any_of(each) for name, each in kinds.items()}
        return {"properties": properties, "required": [name for name in properties if name in required]}


class _Fitting:
    """Rebuilds one tool's schema. A reference is written out if `plain`, and otherwise points into a new `$defs`."""

    def __init__(self, root: Schema, plain: bool) -> None:
        self._root, self._plain = root, plain
        self._names: dict[str, str] = {}  # of the definitions, by reference
        self._waiting: list[str] = []
        self._open = {"#"}
        self._nodes = 0

    def definitions(self) -> Schema:
        """Fitting one may add to those that wait."""
        return {self._names[reference]: self.node(target_of(reference, self._root), 1) for reference in self._waiting}

    def node(self, schema: Any, depth: int) -> Schema:
        self._nodes += 1
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return self.node({"type": schema}, 0) if isinstance(schema, str) else {}
        found = _facts(schema)
        told = {keyword: schema[keyword] for keyword in _TOLD if keyword in schema and keyword not in found}
        types = _types(schema)
        if "object" in types:
            found |= self._fields(schema, depth + 1)
        if "array" in types:
            found |= self._items(schema, depth + 1)
        for keyword in (*_CHOICES, "allOf"):
            if options := [self.node(option, depth + 1) for option in _list(schema.get(keyword))]:
                found["anyOf" if self._plain and keyword == "oneOf" else keyword] = options
        if self._plain and "prefixItems" in found:
            told["prefixItems"] = found.pop("prefixItems")
        if told:
            found["description"] = _joined(found.get("description", ""), _told(told))
        parts = found.pop("allOf", []) if self._plain else []
        if isinstance(reference := schema.get("$ref"), str):
            parts.append(self._referred(reference, depth + 1))
        return _all_of([found, *parts]) if parts else found

    def _fields(self, schema: Schema, depth: int) -> Schema:
        found: Schema = {}
        properties, required = _dict(schema.get("properties")), _required(schema)
        if "properties" in schema or required:
            fields = {name: self.node(inner, depth) for name, inner in properties.items() if inner is not False}
            found["properties"] = fields | {name: {} for name in required if name not in fields}
        if required or schema.get("required") == []:
            found["required"] = required
        if isinstance(others := schema.get("additionalProperties"), bool | dict):
            found["additionalProperties"] = others if isinstance(others, bool) else self.node(others, depth)
        if "patternProperties" in schema:  # it is only told, so the names that it allows must not be shut out
            found.pop("additionalProperties", None)
        return found

    def _items(self, schema: Schema, depth: int) -> Schema:
        """Every array needs `items`, a tuple too. Drafts before 2020 give a tuple as a list in `items`."""
        rest = schema.get("items")
        firsts = [self.node(item, depth) for item in _list(schema.get("prefixItems")) or _list(rest)]
        if not firsts:
            return {"items": self.node(rest, depth)}
        others = [self.node(rest, depth)] if isinstance(rest, dict) else []
        return {"prefixItems": firsts, "items": _any_of([*firsts, *others])}

    def _referred(self, reference: str, depth: int) -> Schema:
        target, name = (
            target_of(reference, self._root),
            re.sub(r"\W", "_", reference.rpartition("/")[2], flags=re.ASCII),
        )
        if not isinstance(target, dict):
            return {}
        if not self._plain:
            if reference not in self._names:
                is_usual = name and reference == f"#/$defs/{name}"
                self._names[reference] = name if is_usual else f"{name}.{len(self._names)}"
                self._waiting.append(reference)
            return {"$ref": f"#/$defs/{self._names[reference]}"}
        if reference in self._open:
            return self.node({"type": _types(target), "description": "Has the form of a value that holds it."}, depth)
        if self._nodes > _MOST_INLINED:
            return self.node({"type": _types(target)}, depth)
        self._open.add(reference)
        found = self.node(target, depth)
        self._open.remove(reference)
        return found


def _facts(schema: Schema) -> Schema:
    """The keywords that hold no schema, where their values are valid."""
    types = _types(schema)
    found: Schema = {"type": types[0] if len(types) == 1 else types} if types else {}
    found |= {name: schema[name] for name in ("title", "description", "format") if isinstance(schema.get(name), str)}
    if values := [schema["const"]] if "const" in schema else _list(schema.get("enum")):
        found["enum"] = _distinct(values)
    if "default" in schema:
        found["default"] = schema["default"]
    found |= {name: schema[name] for name in _BOUNDS if type(schema.get(name)) in (int, float)}
    found |= {name: n for name in _COUNTS if type(n := schema.get(name)) is int and 0 <= n <= _MOST_REPEATS}
    for bound in ("minimum", "maximum"):
        if schema.get(exclusive := f"exclusive{bound.title()}") is True and bound in found:  # as draft 4 says it
            found[exclusive] = found.pop(bound)
    return found


def _types(schema: Any) -> list[str]:
    """The types that a schema names, or else implies."""
    given = _dict(schema).get("type")
    names = [_TYPES.get(str(name).lower()) for name in (given if isinstance(given, list) else [given])]
    if not any(names):
        implied = {"properties": "object", "required": "object", "items": "array", "prefixItems": "array"}
        names = [name for keyword, name in implied.items() if isinstance(_dict(schema).get(keyword), dict | list)]
        names += [_TYPES.get(type(value).__name__, "null") for value in _list(_dict(schema).get("enum"))]
    if any(names) and schema.get("nullable") is True:
        names.append("null")
    return [name for name in dict.fromkeys(names) if name]


def _required(schema: Schema) -> list[str]:
    """Draft 3 marks a property itself as required."""
    marked = [name for name, inner in _dict(schema.get("properties")).items() if _dict(inner).get("required") is True]
    return list(dict.fromkeys([name for name in _list(schema.get("required")) if isinstance(name, str)] + marked))


def _form(option: Schema) -> list[str]:
    """The arguments that tell one alternative from the others, each with its value if that is fixed."""
    fields = {name: _facts(_dict(inner)).get("enum", []) for name, inner in option["properties"].items()}
    names = _required(option) or fields
    fixed = {name: f"{name}: {json.dumps(values[0])}" for name, values in fields.items() if len(values) == 1}
    return [*fixed.values(), *[name for name in names if name not in fixed]]


def _all_of(parts: list[Schema]) -> Schema:
    """One schema for several that all hold. Where two differ, the first wins."""
    whole: Schema = {}
    properties: Schema = {}
    for part in parts:
        whole |= {keyword: value for keyword, value in part.items() if keyword not in whole}
        for name, inner in _dict(part.get("properties")).items():
            properties[name] = inner if properties.get(name, {}) == {} else properties[name]
    if properties:
        whole["properties"] = properties
    if required := list(dict.fromkeys([name for part in parts for name in _required(part)])):
        whole["required"] = required
    return whole


def _any_of(options: list[Any]) -> Any:
    options = _distinct(options)
    return {"anyOf": options} if len(options) > 1 else options[0] if options else {}


def _told(rules: Schema) -> str:
    return f"Also, in JSON Schema: {json.dumps(rules, ensure_ascii=False)}" if rules else ""


def _joined(*lines: str) -> str:
    return "\n".join(filter(None, lines))


def _distinct(values: list[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _dict(value: Any) -> Schema:
    return value if isinstance(value, dict) else {}
