"""A value that a person is to check, on its way through the gate."""

from kavach.agents.answers.corrections import apply_correction
from kavach.agents.gate.rules import Need
from kavach.check.types import Type
from kavach.data import codec
from kavach.data.json_text import Tree
from kavach.interp.values import Value
from kavach.light_dataclass import light_dataclass


@light_dataclass
class Review:
    """The `detail` of a call of `agents.review`. The call itself only gives what the reviewer has `left`."""

    need: Need
    type: Type
    value: Value
    left: Value = None
    is_answered: bool = False

    def take(self, correction: str) -> str | None:
        """Takes a request's `result`, which is empty if nothing was changed. Gives the cause if it does not fit."""
        try:
            self.left = apply_correction(self.type, self.value, correction) if correction else self.value
        except codec.Mismatch as mismatch:
            return str(mismatch)
        self.is_answered = True
        return None

    @property
    def type_tree(self) -> Tree:
        return _tree_of(self.type)


def _tree_of(type: Type) -> Tree:
    return [type.definition.qualified, *map(_tree_of, type.args)]
