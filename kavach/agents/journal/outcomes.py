"""Values and outcomes as the store keeps them: JSON that is read back by type."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from kavach.agents.masking import LETTER, declared_texts
from kavach.check.types import UNIT, Definition, Field, Kind, Type
from kavach.check.written import renames
from kavach.data import codec, json_text
from kavach.data.json_text import Tree
from kavach.interp.effects import Meter, as_refusal, quotes_refusal
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine
from kavach.interp.printing import show
from kavach.interp.values import ErrorValue, Record, Value
from kavach.named_tuple import NamedTuple

MOST_DEPTH = 2_000
_NO_LIMIT = 2**62
_OLD_REFUSAL = "` was refused: "  # all that marks one in a stored failure that has no `refused`

Errors = Mapping[str, Definition]
"""The types that an `Error` may hold in some version of the program, by their qualified names."""


class Unreadable(Exception):
    """Stored data does not fit the program's types, or a value cannot be stored."""


class Outcome(NamedTuple):
    """What a call or a handler came to: a value, or else a problem."""

    value: Value = None
    problem: Failure | Panic | None = None
    is_refusal: bool = False  # of a failure whose type has no variant to say so

    def result(self) -> Value:
        if isinstance(self.problem, Failure):
            failure = Failure(self.problem.value, self.problem.context)
            raise as_refusal(failure) if self.is_refusal else failure
        if self.problem is not None:
            raise self.problem
        return self.value


def of_problem(problem: Failure | Panic) -> Outcome:
    """Call it in the task that met the problem."""
    return Outcome(None, problem, isinstance(problem, Failure) and quotes_refusal(problem))


def save_fields(fields: Sequence[Field], values: Sequence[Value]) -> str:
    return _write_values({field.name: value for field, value in zip(fields, values, strict=True)})


def load_fields(fields: Sequence[Field], text: str) -> list[Value]:
    return read_fields(fields, parse(text))


def read_fields(fields: Sequence[Field], given: dict[str, Tree]) -> list[Value]:
    """A parameter that was added since takes its default."""
    stored = renamed(fields, given)
    if missing := [field.name for field in fields if field.required and field.name not in stored]:
        raise Unreadable(f"it has no `{missing[0]}`")
    default = current_machine().default
    return [restore(f.type, stored[f.name]) if f.name in stored else default(f) for f in fields]


def renamed(fields: Sequence[Field], stored: dict[str, Tree]) -> dict[str, Tree]:
    """Stored values, under the names that their parameters have now."""
    new = renames(dict.fromkeys(stored, ""), {field.name: "" for field in fields})
    return {new.get(name, name): item for name, item in stored.items()} if new else stored


def save_parameters(fields: Sequence[Field], values: Sequence[Value]) -> str:
    """An agent's, without those that hold a secret."""
    kept = [(field, value) for field, value in zip(fields, values, strict=True) if not is_secret(field, value)]
    return save_fields([field for field, _ in kept], [value for _, value in kept])


def load_parameters(fields: Sequence[Field], text: str, current: Sequence[Value]) -> list[Value]:
    """Those that hold a secret, or are new, have their `current` values."""
    plain = [field for field in fields if not holds_secret(field)]
    stored = renamed(plain, parse(text))
    kept = {field.name: restore(field.type, stored[field.name]) for field in plain if field.name in stored}
    return [kept.get(field.name, value) for field, value in zip(fields, current, strict=True)]


def is_secret(field: Field, value: Value) -> bool:
    """Whether this value of a parameter holds a secret. A `Model` does only if it has headers."""
    return holds_secret(field) or bool(declared_texts([(value, False)]))


def holds_secret(field: Field) -> bool:
    """Whether every value of the parameter counts as holding one."""
    return field.secret or _has_secret_field(field.type)


@lru_cache(maxsize=256)
def _has_secret_field(type: Type) -> bool:
    pending, seen = [type], set()
    for each in pending:
        if each.definition.qualified == LETTER:
            continue
        fields = [] if each.definition in seen else [f for v in each.definition.variants for f in v.fields]
        if any(field.secret and not field.only_if_set for field in fields):
            return True
        seen.add(each.definition)
        pending += [*each.args, *[field.type for field in fields]]
    return False


def save(outcome: Outcome, meter: Meter | None = None, errors: Errors | None = None) -> str:
    problem = outcome.problem
    if problem is None:
        try:
            return write({"ok": meter.save(outcome.value)}) if meter else _write_values({"ok": outcome.value})
        except TypeError:  # which the check rules out for all that a journal must have
            raise Unreadable("a result that is no plain data cannot be stored") from None
    if isinstance(problem, Panic):
        return write({"panic": problem.message})
    error, context = problem.cause, problem.error.context if isinstance(problem.error, ErrorValue) else ()
    stored: dict[str, Tree] = {"message": show(error), "context": list(context), "refused": outcome.is_refusal}
    if isinstance(error, Record) and error.variant.owner.qualified in _or_todays(errors):
        stored |= {"type": error.variant.owner.qualified, "error": codec.encode(error, for_store=True)}
    return write(stored)


def load(text: str, result: Type, error: Type, meter: Meter | None = None, errors: Errors | None = None) -> Outcome:
    stored = parse(text)
    if "ok" in stored:
        return Outcome(meter.load(stored["ok"]) if meter else None if result == UNIT else restore(result, stored["ok"]))
    if "panic" in stored:
        return Outcome(problem=Panic(stored["panic"]))
    if not {"context", "message"} <= stored.keys():
        raise Unreadable("it is damaged")
    context = tuple(stored["context"])
    if error.kind is not Kind.ERROR:
        return Outcome(problem=Failure(restore(error, stored.get("error")), context))
    try:
        value = restore(_or_todays(errors)[stored["type"]].type, stored["error"])
    except (KeyError, Unreadable):
        value = ErrorValue(stored["message"])  # an `Error` whose type is gone still has its words
    return Outcome(None, Failure(value, context), stored.get("refused", _OLD_REFUSAL in stored["message"]))


def _or_todays(errors: Errors | None) -> Errors:
    return current_machine().program.storable_errors if errors is None else errors


def write(tree: Tree) -> str:
    return _within_depth(json_text.write(tree))


def _write_values(named: dict[str, Value]) -> str:
    return codec.stringify(named, for_store=True, if_deep=_within_depth)


def _within_depth(text: str) -> str:
    if json_text.is_deeper(text.encode(), MOST_DEPTH):
        raise Unreadable(f"a value that is nested more than {MOST_DEPTH:,} deep cannot be stored")
    return text


def parse(text: str) -> dict[str, Tree]:
    try:
        tree = json_text.parse(text, _NO_LIMIT, MOST_DEPTH)
    except json_text.JsonError:
        tree = None
    if not isinstance(tree, dict):
        raise Unreadable("it is damaged")
    return tree


def restore(type: Type, tree: Tree) -> Value:
    try:
        return codec.restore(type, tree)
    except codec.Mismatch as mismatch:
        where = f" at `{mismatch.path}`" if mismatch.path else ""
        raise Unreadable(f"it is no `{type}`: expected {mismatch.expected}{where}") from None
