"""Turns a model's answer into a value of the type asked for, or says what is wrong with it."""

from kavach.ai.answers.decoding import Answers, is_object
from kavach.ai.answers.locate import Misfit, Wanted, fold, locate
from kavach.check.types import NUMBERS, Kind, Type
from kavach.data import codec
from kavach.data.bulk import in_bulk
from kavach.data.json_text import Tree
from kavach.interp.machine import current_machine
from kavach.interp.values import Value

__all__ = ["Misfit", "Reader", "decoded"]

_WRAPPER = frozenset(["value"])
_A_NUMBER = r"-?\d+(?:[.,:/-]\d+)*"
_A_TRUTH = r"\b(?:[Tt]rue|[Ff]alse|TRUE|FALSE|Yes|No)\b"
_PLACEHOLDERS = ("string", "<string>", "...", "…")


class Reader:
    """Reads a model's replies as values of one type. A `String` needs none: its answer is the reply as it is."""

    def __init__(self, type: Type, decoder: type[Answers] = Answers) -> None:
        self._type = type
        self._decoder = decoder
        present = type.args[0] if type.kind is Kind.OPTIONAL else type
        self._wanted = _wanted(present)._replace(may_be_null=present is not type)
        variants = present.definition.variants
        self._fields = {fold(field.name) for field in variants[0].fields} if is_object(present) else set()
        self._has_own_value = "value" in self._fields or (
            present.kind is Kind.UNION and any(fold(variant.name) == "value" for variant in variants)
        )

    def read(self, answer: str, wrapped: bool = False) -> Value:
        """Raises `Misfit`. `wrapped` says that `{"value": …}` was asked for, which settles whose `value` it is."""
        return in_bulk(answer, lambda: self._read(answer, wrapped))

    def _read(self, answer: str, wrapped: bool) -> Value:
        tree = locate(answer, self._wanted)
        if type(tree) is dict and tree.keys() == _WRAPPER and (wrapped or not self._has_own_value):
            tree = tree["value"]
        if self._fields and type(tree) is dict:
            self._refuse_echo(tree)
        return decoded(self._type, tree, self._decoder)

    def _refuse_echo(self, tree: dict[str, Tree]) -> None:
        """A schema, or the form itself, can pass for a record with few demands."""
        given = [value for value in tree.values() if value is not None]
        if len(given) > 1 and all(value in _PLACEHOLDERS for value in given):
            raise Misfit("it repeats the form instead of filling it in")
        inner = tree.get("properties")
        if type(inner) is dict and "properties" not in self._fields and not self._fields.isdisjoint(map(fold, inner)):
            raise Misfit("the fields and their values belong at the top, not inside `properties`")


def decoded(type: Type, tree: Tree, decoder: type[Answers]) -> Value:
    """Raises `Misfit`."""
    try:
        return current_machine().local(decoder).decode(type, tree)
    except codec.Mismatch as mismatch:
        raise Misfit(str(mismatch)) from None


def _wanted(type: Type) -> Wanted:
    variants = type.definition.variants
    if is_object(type):
        return Wanted(_WRAPPER | {fold(field.name) for field in variants[0].fields})
    match type.kind:
        case Kind.LIST:
            item = type.args[0].args[0] if type.args[0].kind is Kind.OPTIONAL else type.args[0]
            return Wanted(None, is_list=True, of_numbers=item.kind in NUMBERS)
        case Kind.UNION:
            return Wanted(None, word=rf"\b(?:{'|'.join([variant.name for variant in variants])})\b")
        case Kind.BOOL:
            return Wanted(None, word=_A_TRUTH, common_word=True)
        case Kind.CHAR:
            return Wanted(None, word=r"^\S$", common_word=True)
        case Kind.STRING:
            return Wanted(None)  # only quoted text counts, or "I found none" would be the value
    return Wanted(None, word=_A_NUMBER, common_word=True)
