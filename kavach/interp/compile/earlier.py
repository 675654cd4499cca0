"""Links another version of a program, so that its code can run beside the machine's own.

Each version has its own types, and a value of one is of no use to the other's code. The library's types are the
exception: both versions make the same classes of them, so natives and rules need not know which version called.
"""

from collections.abc import Callable

from kavach.check.symbols import Constant, Function
from kavach.check.tree import Program
from kavach.check.types import Variant
from kavach.interp.compile.linker import ConstantCell, Linker
from kavach.interp.values import Record, Value

_MODEL = "std.ai.Model"


class EarlierLinker(Linker):
    """The linker of a version other than `newest`. `shared` gives the class of a library variant that another has."""

    def __init__(self, program: Program, newest: Linker, shared: Callable[[Variant], type[Record] | None]) -> None:
        super().__init__(program, newest.library, newest.stack)
        self._newest = newest
        self._shared = shared
        self._models = {(c.module, c.name): c for c in newest.program.constants if _is_model(c)}

    def record_class(self, variant: Variant) -> type[Record]:
        return self._shared(variant) or super().record_class(variant)

    def constant(self, constant: Constant) -> ConstantCell:
        """A model's address and key are those of today, if a constant of the same name has them."""
        today = self._models.get((constant.module, constant.name)) if _is_model(constant) else None
        return self._newest.constant(today) if today else super().constant(constant)

    def method(self, receiver: Value, name: str) -> Function:
        if isinstance(receiver, Record):
            own = self.program.library_types.get(receiver.variant.owner.qualified)
            if own is not None and name in self.program.methods.get(own, ()):
                return self.program.methods[own][name]
        return super().method(receiver, name)


def _is_model(constant: Constant) -> bool:
    return constant.type.definition.qualified == _MODEL
