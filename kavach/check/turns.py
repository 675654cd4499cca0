"""The keys of an agent's `in turn by`s. All its handlers share one set of keys."""

from kavach.check import tree
from kavach.check.quiet_effects import first_quiet_effect
from kavach.check.symbols import Agent
from kavach.check.types import UNKNOWN, Kind, Type
from kavach.check.world import World
from kavach.syntax.diagnostic import Diagnostic, Note


def check_turns(world: World, agent: Agent) -> None:
    """Runs once all bodies are checked."""
    keys = [(handler, body.value) for handler, body in world.program.rules[agent].turns.items()]
    for index, (handler, key) in enumerate(keys):
        if effect := first_quiet_effect(world, key):
            message = f"`in turn by` must depend only on the arguments, but this {effect.does}"
            world.error(message, effect.span, "let the sender pass that value as an argument")
        for other, its_key in [pair for pair in keys[:index] if _seems_a_slip(key, pair[1])][:1]:
            message = (
                f"`{handler.name}` never waits for `{other.name}`, "
                f"as a key of type `{key.type}` never equals one of type `{its_key.type}`"
            )
            note = Note(f"the key of `{other.name}`", its_key.span)
            hint = Note('give both one type, or to keep them apart, start each with its own word: `("order", id)`')
            world.diagnostics.append(Diagnostic(message, key.span, (note,), hint, "warning"))


def _seems_a_slip(one: tree.Expr, other: tree.Expr) -> bool:
    """Whether two keys can never be equal, though no word in them says that this is meant."""
    return not _can_be_equal(one.type, other.type) and _label(one) == _label(other)


def _label(key: tree.Expr) -> object:
    """The fixed value that a key is, or starts with."""
    first = key.items[0] if isinstance(key, tree.MakeTuple) and key.items else key
    if isinstance(first, tree.LoadConstant):
        return first.constant
    return first.value if isinstance(first, tree.Value) else None


def _can_be_equal(one: Type, other: Type) -> bool:
    one, other = [type.args[0] if type.kind is Kind.OPTIONAL else type for type in (one, other)]
    if UNKNOWN in (one, other):
        return True
    is_alike = one.definition is other.definition and len(one.args) == len(other.args)
    return is_alike and all(map(_can_be_equal, one.args, other.args))
