"""Words a value that does not fit its place, with the conversion that would."""

from kavach.check.hints import short
from kavach.check.solver import ANY
from kavach.check.types import NEVER, UNIT, Kind, Type

_NUMBERS = ("Int", "Float", "Decimal")


def mismatch(code: str, actual: Type, expected: Type) -> tuple[str, str | None]:
    found, wanted = f"`{actual}`", f"`{expected}`"
    if actual == UNIT:
        found = "no value"
    elif actual.kind is Kind.OPTIONAL and actual.args[0].definition.name == ANY:
        return f"expected {wanted}, found `none`", f"only an optional can be `none`: make the type `{expected}?`"
    elif found == wanted and actual.definition is not expected.definition:
        found, wanted = f"{found} of `{actual.definition.module}`", f"{wanted} of `{expected.definition.module}`"
    return f"expected {wanted}, found {found}", _conversion(short(code), actual, expected)


def _conversion(code: str, actual: Type, expected: Type) -> str | None:
    if expected.kind is Kind.OPTIONAL and actual.kind is not Kind.OPTIONAL:
        expected = expected.args[0]
    have, want = str(actual), str(expected)
    if actual == UNIT:
        return "an empty map is written `[:]`" if code == "{}" and expected.kind is Kind.MAP else None
    if actual.kind is Kind.OPTIONAL and (str(actual.args[0]) == want or expected.kind is not Kind.BOOL):
        return (
            None if expected.kind is Kind.OPTIONAL else f"it may be `none`: use `{code} ?? …`, `if let` or `.unwrap()`"
        )
    if expected.kind is Kind.BOOL:
        tests = {Kind.OPTIONAL: f"{code} != none", Kind.LIST: f"not {code}.is_empty()", Kind.STRING: f'{code} != ""'}
        test = f"{code} != 0" if have in _NUMBERS else tests.get(actual.kind)
        return test and f"only a `Bool` is true or false: write `{test}`"
    if want in _NUMBERS and have in _NUMBERS:
        return f"nothing converts by itself: write `{want}({code})`"
    if want in _NUMBERS and have == "String":
        return f"nothing converts by itself: write `try {want}({code})`"
    if want == "String" and actual.kind is not Kind.FUNCTION:
        return f"nothing converts by itself: write `String({code})`"
    if want == "Error" and have == "String":
        return f"write `Error({code})`"
    if want == "Duration" and have == "Int":
        return f"give it a unit: `{code}.seconds` or `{code}.ms`"
    if want == "Json":
        return f"add `use std.json` and write `json.of({code})`"
    if expected.kind is Kind.LIST and actual.kind in (Kind.RANGE, Kind.SET):
        return f"write `({code}).to_list()`"
    if expected.kind in (Kind.INTERFACE, Kind.CAPABILITY):
        return f"`{actual}` does not implement it: add `extend {actual.definition.name}: {want} {{ … }}`"
    if actual.kind is Kind.FUNCTION and expected.definition.qualified == "std.assistant.Tool":
        return f'write `Tool.of({code}, name: "…", description: "…")`'
    if actual.kind is Kind.FUNCTION and expected.kind is not Kind.FUNCTION:
        return f"to call it, write `{code}(…)`"
    if actual.kind is Kind.FUNCTION and expected.args[-1] == NEVER and actual.args[-1] != NEVER:
        return "a function that can fail does not fit here: wrap it in a lambda that uses `catch`"
    return None
