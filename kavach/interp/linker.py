"""Turns the declarations of a program into things that run, each when it is first needed."""

from kavach.check.tree import Program
from kavach.check.types import Variant
from kavach.interp.library import Library
from kavach.interp.stack import CallStack
from kavach.interp.values import Record


class Linker:
    def __init__(self, program: Program, library: Library, stack: CallStack) -> None:
        self.program = program
        self.library = library
        self.stack = stack
        self._classes: dict[Variant, type[Record]] = {}

    def record_class(self, variant: Variant) -> type[Record]:
        if variant not in self._classes:
            indexes = {field.name: index for index, field in enumerate(variant.fields)}
            members = {"__slots__": (), "variant": variant, "indexes": indexes}
            self._classes[variant] = type(variant.name, (Record,), members)
        return self._classes[variant]
