"""Hashes of a call's arguments, by which a store knows the call again. Stores keep them, so none may change."""

import re
from _blake2 import blake2b  # what `hashlib` hands out, without the wait for OpenSSL
from collections.abc import Callable, Container, Iterable, Sequence
from decimal import Decimal, InvalidOperation
from functools import lru_cache, partial
from itertools import repeat

from kavach.agents.lazy import lazy
from kavach.check.symbols import Function
from kavach.check.types import Field, Variant
from kavach.data.bulk import uncollected
from kavach.interp import columns
from kavach.interp.equality import from_key
from kavach.interp.errors import SECRET
from kavach.interp.printing import show_plainly
from kavach.interp.values import ErrorValue, Record, Value

_LONG = 1_000  # characters. Shorter arguments are written once, for all that show or hash them
_CREDENTIAL = re.compile("auth|cookie|key|token|secret|passw|session|signature|credential|jwt", re.IGNORECASE)


class Digests:
    """The hashes of one call or send, each worked out when first needed.

    `blank` hides the keys in a text, and `may_blank` is its `may_hide`, as in `show_plainly`.
    """

    def __init__(
        self,
        name: str,
        params: Sequence[Field],
        values: Sequence[Value],
        blank: Callable[[str], str],
        may_blank: Callable[[str], bool] | None = None,
    ) -> None:
        self._name = name
        self._given = given = list(zip(params, values, strict=False))
        while given and is_left_out(*given[-1]):
            given.pop()
        self._blank, self._may_blank = blank, may_blank

    @lazy
    def short(self) -> list[str] | None:
        """Each argument as `exact` has it, so with no key hidden. None if one is long."""
        texts = self._spelled(str, _LONG)
        return texts if sum(map(len, texts)) < _LONG else None

    @lazy
    def exact(self) -> str:
        """Of the call as it is written, without its secret parameters and fields."""
        return hashed(self._name, *(self._spelled(str) if self.short is None else self.short))

    @lazy
    def masked(self) -> str:
        """Also without keys and text from `env`, so that changing one leaves it the same."""
        if self.short is not None and self._may_blank and not self._may_blank(" ".join(self.short)):
            return self.exact
        is_exact = True

        def blank(text: str) -> str:
            nonlocal is_exact
            blanked = self._blank(text)
            is_exact &= blanked == text
            return blanked

        digest = hashed(self._name, *self._spelled(blank))
        if is_exact:  # which saves spelling the arguments again
            self.exact = digest
        return digest

    @lazy
    def same(self) -> str:
        """Of the values alone, secret ones too, but for credentials in headers. Equal values give the same hash."""
        is_http = self._name.startswith("Net.")
        values = [_without_credentials(value) if is_http and p.name == "headers" else value for p, value in self._given]
        return hash_of_value(values)

    @lazy
    def public(self) -> str:
        """The same without any secret parameter or field, so it may be kept after those are wiped."""
        return hashed(_canonical([None if p.secret else value for p, value in self._given], keeps_secrets=False))

    def _spelled(self, hide: Callable[[str], str], most: int | None = None) -> list[str]:
        texts = []
        for param, value in self._given:
            if not is_left_out(param, value):
                text = SECRET if param.secret else show_plainly(value, hide, self._may_blank, most)
                texts.append(f"{param.name}: {text}")
        return texts


@lru_cache(maxsize=256)
def shape_of(method: Function) -> str:
    """A hash of its parameters and of the fields of their types. Calls of two shapes cannot be told to be unequal."""
    return shape_of_fields(method.params)


def shape_of_fields(params: Sequence[Field], without: Container[Field] = ()) -> str:
    fields = _with_inner_fields([param for param in params if param not in without], without)
    return hashed(*[f"{field.name}: {field.type}" for field in fields])[:16]


def hash_of_value(value: Value) -> str:
    return hashed(_canonical(value, keeps_secrets=True))


def shape_of_values(params: Sequence[Field], without: Container[Field] = ()) -> str:
    """The same without the names of the parameters, on which `Digests.public` does not depend."""
    inner = [f"{field.name}: {field.type}" for field in _with_inner_fields(params, without)[len(params) :]]
    return hashed(*[f"{param.type} {param.secret}" for param in params], *inner)[:16]


def variants_in(params: Sequence[Field]) -> list[Variant]:
    """The program's own records and variants that values of these parameters may hold."""
    types = [field.type for field in _with_inner_fields(params)]
    for type in types:
        types += type.args
    own = dict.fromkeys([type.definition for type in types if not type.definition.in_library])
    return [variant for definition in own for variant in definition.variants]


def _with_inner_fields(params: Sequence[Field], without: Container[Field] = ()) -> list[Field]:
    fields, seen = list(params), set()
    for field in fields:
        types = [field.type]
        for type in types:
            types += type.args
            if type.definition not in seen:
                seen.add(type.definition)
                inner = [f for variant in type.definition.variants for f in variant.fields]
                fields += [f for f in inner if not f.only_if_set and f not in without]
    return fields


def hashed(*parts: str) -> str:
    return blake2b("\n".join(parts).encode(errors="surrogatepass"), digest_size=16).hexdigest()


def is_left_out(param: Field, value: Value) -> bool:
    """An empty map of headers, or a `none` that is the default, tells a reader nothing."""
    return (param.secret and value == {} and not param.required) or (value is None and not param.has_default)


def is_credential(header: str) -> bool:
    return _CREDENTIAL.search(header) is not None


def _without_credentials(headers: dict[str, str]) -> dict[str, str]:
    return {name.lower(): "" if is_credential(name) else value for name, value in headers.items()}


def _canonical(value: Value, keeps_secrets: bool, in_columns: bool = True) -> str:
    """A text that equal values share, and no others: `1.50` is `1.5`, and the order of a map does not count.

    Each value that holds others is its heading, and then those from the last to the first.
    """
    parts, pending = [], [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            parts.append(_text(value))
        elif isinstance(value, list | tuple):
            heading, items = _opened(_by_value(value) if isinstance(value, Record) else value, keeps_secrets)
            parts.append(heading)
            if in_columns and len(items) >= columns.FEWEST:
                parts += uncollected(_column, items[::-1], keeps_secrets, 0)
            else:
                pending += items
        elif isinstance(value, dict):
            keys = [*map(from_key, value)]
            if in_columns and len(keys) >= columns.FEWEST:
                texts = _column(keys, keeps_secrets, 0)
            else:
                texts = [_canonical(key, keeps_secrets, False) for key in keys]
            pending.append(_pairs(texts, value))
        elif isinstance(value, ErrorValue):
            pending.append((value.context, value.value))
        else:
            parts.append(_LEAVES.get(type(value), repr)(value))
    return " ".join(parts)


def _opened(value: Value, keeps_secrets: bool) -> tuple[str, Sequence[Value]]:
    """The heading of a record, list or tuple, and what it holds."""
    if not isinstance(value, Record):
        return f"[{len(value)}", value
    variant = value.variant
    items = [item if keeps_secrets or not field.secret else None for field, item in value.listed()]
    return f"{variant.name if len(variant.owner.variants) > 1 else ''}({len(items)}", items


def _by_value(value: Value) -> Value:
    """A JSON number with a `Decimal` in place of its digits. Any other value is itself."""
    return type(value)([_as_decimal(value[0])]) if _is_json_number(type(value)) else value


def _as_decimal(digits: str) -> Decimal | str:
    try:
        return Decimal(digits)
    except InvalidOperation:
        return digits


def _is_json_number(kind: type) -> bool:
    return issubclass(kind, Record) and kind.variant.name == "Number" and kind.variant.owner.qualified == "Json"


def _pairs(keys: Iterable[str], table: dict[Value, Value]) -> list[tuple[str, Value]]:
    """What stands for a map or a set, given the canonical text of each key."""
    return sorted(dict(zip(keys, table.values(), strict=True)).items())


def _column(values: Sequence[Value], keeps_secrets: bool, depth: int) -> Iterable[str]:
    return columns.texts_of(values, partial(_alike, keeps_secrets, depth + 1))


def _alike(keeps_secrets: bool, depth: int, kind: type, values: Sequence[Value]) -> Iterable[str]:
    """The canonical text of each of these values, which are of one class."""
    if leaf := _LEAVES.get(kind):
        return map(leaf, values)
    if depth < columns.DEEPEST and issubclass(kind, dict):
        keys = _column([*map(from_key, columns.flattened(values))], keeps_secrets, depth)
        kind, values = list, [*map(_pairs, columns.regrouped(keys, values), values)]
    if depth < columns.DEEPEST and kind is list:
        rows = columns.regrouped(_column(columns.flattened(values), keeps_secrets, depth), values)
        return [" ".join([_opened(row, keeps_secrets)[0], *row[::-1]]) for row in rows]
    if depth < columns.DEEPEST and columns.have_one_layout(kind, values):
        heading, items = _opened(columns.as_one(values), keeps_secrets)
        items = [[*map(_as_decimal, items[0])]] if _is_json_number(kind) else items
        texts = [_column(column or [None] * len(values), keeps_secrets, depth) for column in reversed(items)]
        return map(" ".join, zip(repeat(heading, len(values)), *texts, strict=True))
    return [_canonical(value, keeps_secrets, False) for value in values]


def _text(text: str) -> str:
    return f"{len(text)}:{text}"


def _decimal(number: Decimal) -> str:
    """Its digits without zeros at either end, and their power of ten."""
    if not number.is_finite():
        return repr(number)
    if not (digits := str(number).upper().partition("E")[0].replace(".", "").strip("-0")):
        return "0"
    return f"{'-' * number.is_signed()}{digits}e{number.adjusted() - len(digits) + 1}"


_LEAVES: dict[type, Callable[[Value], str]] = {
    str: _text,
    Decimal: _decimal,
    bytes: bytes.hex,
    **dict.fromkeys([int, float, bool, type(None)], repr),
}
