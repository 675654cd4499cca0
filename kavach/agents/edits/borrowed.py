"""What a key or a summed amount takes from elsewhere in the program, so that an edit there is noticed too."""

from kavach.agents.digests import hashed, shape_of_values
from kavach.check import tree
from kavach.check.types import Field, is_library


def code_of(program: tree.Program, *formulas: tree.Body | None) -> str:
    """A hash of the program's own functions, constants and defaults that these lead to. Empty if there are none."""
    own = [formula for formula in formulas if formula]
    bodies, seen = list(own), set()
    for body in bodies:
        for node in tree.walk(body):
            for used in [used for used in _bodies_behind(program, node) if used and id(used) not in seen]:
                seen.add(id(used))
                bodies.append(used)
    texts = [" ".join(body.value.span.text.split()) for body in bodies[len(own) :]]
    return hashed(*texts)[:16] if texts else ""


def _bodies_behind(program: tree.Program, node: tree.Node) -> list[tree.Body | None]:
    """The library's are left out, or an upgrade of Kavach would count as an edit."""
    match node:
        case tree.LoadConstant(constant=constant) if not is_library(constant.module):
            return [program.constants.get(constant)]
        case tree.Call(function=function) | tree.FunctionValue(function=function) if not is_library(function.module):
            return [program.bodies.get(function), *map(program.defaults.get, function.params)]
        case tree.Construct(variant=variant) if not variant.owner.in_library:
            return list(map(program.defaults.get, variant.fields))
        case tree.Text(parts=parts):
            displays = filter(None, [program.displays.get(part.type.definition) for part in parts])
            return [program.bodies.get(display) for display in displays if not is_library(display.module)]
    return []


def shape_of_key(key: tree.Body | None) -> str:
    """A hash of its type with the fields of that, since a key is stored as it prints."""
    return shape_of_values([Field("", key.value.type, key.value.span)]) if key else ""
