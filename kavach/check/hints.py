"""Wording that many rules share: near misses, and the Kavach spelling of other languages' names."""

from collections.abc import Iterable, Sequence
from itertools import islice

FOR_LITERAL = {
    **dict.fromkeys(("null", "nil", "None", "NULL", "undefined"), "write `none`"),
    "True": "write `true`",
    "False": "write `false`",
}
FOR_VALUE = FOR_LITERAL | {
    **dict.fromkeys(("println", "printf", "puts", "echo", "console"), "write `print(…)`"),
    **dict.fromkeys(("Some", "some"), "a value fits an optional as it is: leave this out"),
    "this": "write `self`",
    "Ok": "give the value itself: a function that does not `fail` has succeeded",
    "Err": "write `fail error`",
    "len": "write `value.len()`",
    "range": "write `0..n`",
    "str": "write `String(value)`",
    "int": "write `Int(value)`",
    "float": "write `Float(value)`",
    "input": "add `use std.term` and write `term.prompt(…)`",
    "Attachment": "add `use std.ai`",
    "sleep": "add `use std.time` and write `time.sleep(…)`",
    "self": "only a method whose first parameter is `self` has one",
    **{word: f"in a rule, give it a call: `{word}(Orders.find)`" for word in ("earlier", "tried")},
    "result": "`result` exists only in an `ensure`",
    **{name: f"it is a method: write `value.{name}(…)`" for name in ("abs", "min", "max", "sum", "round")},
}
FOR_TYPE = {
    **dict.fromkeys(("int", "integer", "Integer", "long"), "write `Int`"),
    **dict.fromkeys(("str", "string", "Str", "Text"), "write `String`"),
    **dict.fromkeys(("bool", "boolean", "Boolean"), "write `Bool`"),
    **dict.fromkeys(("float", "double", "Double", "f64"), "write `Float`"),
    **dict.fromkeys(("number", "Number"), "write `Int`, `Float` or `Decimal`"),
    **dict.fromkeys(("List", "list", "Array", "Vec"), "a list of `T` is written `[T]`"),
    **dict.fromkeys(("Map", "Dict", "dict", "HashMap"), "a map is written `[K: V]`"),
    **dict.fromkeys(("Option", "Optional"), "an optional `T` is written `T?`"),
    **dict.fromkeys(("Void", "void", "Unit", "None"), "leave out `-> …` when there is no result"),
    **dict.fromkeys(("Any", "any", "object"), "use a type parameter, a union or `Json`"),
    "Result": "a function that can fail is written `-> T ! E`",
    "Self": "write the type's name",
}
_MEMBERS = {
    **dict.fromkeys(("length", "size"), "len"),
    **dict.fromkeys(("append", "add"), "push"),
    **dict.fromkeys(("includes", "has"), "contains"),
    **dict.fromkeys(("toUpperCase", "to_uppercase", "to_upper"), "upper"),
    **dict.fromkeys(("toLowerCase", "to_lowercase", "to_lower"), "lower"),
    "strip": "trim",
    "sorted": "sort",
    "reversed": "reverse",
    "every": "all",
    "some": "any",
}
_MOST_CANDIDATES = 2_000


def did_you_mean(name: str, candidates: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    spelled = {c.lower(): c for c in islice(candidates, _MOST_CANDIDATES) if c != name}
    close = get_close_matches(name.lower()[:100], spelled, n=1, cutoff=0.7)
    return f"did you mean `{spelled[close[0]]}`?" if close else None


def for_member(name: str, members: Sequence[str]) -> str | None:
    if _MEMBERS.get(name) in members:
        return f"write `{_MEMBERS[name]}(…)`"
    if name in ("to_string", "toString", "to_str"):
        return "write `String(value)`, or put the value in braces inside text"
    return did_you_mean(name, members)


def listed(names: Sequence[str], last: str = "and") -> str:
    """`a`, `b` and `c`."""
    quoted = [f"`{n}`" for n in names]
    return quoted[0] if len(quoted) == 1 else f"{', '.join(quoted[:-1])} {last} {quoted[-1]}"


def counted(n: int, noun: str) -> str:
    return f"{n} {noun}" if n == 1 else f"{n} {noun}s"


def short(code: str) -> str:
    """Code to quote in a hint, or a stand-in when it is too long for that."""
    return code if len(code) <= 40 and "\n" not in code else "…"
