"""What Python sees of a program, and under which names. The loaded module and its stubs are both made from this."""

from collections.abc import Container, Iterable, Sequence
from keyword import iskeyword

from pydantic import BaseModel

from kavach.check.python import parts_of, why_not_python
from kavach.check.symbols import Agent, Function
from kavach.check.tree import Program
from kavach.check.types import ERROR, Definition, Field, Kind, Type, Variant

OWN_NAMES = ("aio", "close")  # of a module, and of a running agent
NATIVE_TYPES = ("Json", "Duration", "std.time.Date", "std.time.DateTime")  # Python has its own for these
_MODEL_NAMES = frozenset([*dir(BaseModel), "model_fields", "model_computed_fields"])
_ENUM_NAMES = ("mro", "name", "value")


class Surface:
    """The functions, agents and types of a program that Python can use, by their Python names."""

    def __init__(self, program: Program) -> None:
        self.exports = program.exports
        self.functions: dict[str, Function] = {}
        self.agents: dict[str, Agent] = {}
        self.types: dict[Definition, str] = {}  # the `pub` ones, and all that a signature or a field leads to
        self.hidden: dict[str, str] = {}  # why a name is not there
        declared = self.exports.declared
        self._names = dict(zip(declared, python_names(declared, OWN_NAMES), strict=True))
        agents = {agent.definition: agent for agent in program.agents}
        for written, symbol in declared.items():
            name = self._names[written]
            if not symbol.public:
                self.hidden[name] = "it is not `pub`"
            elif why := self._add(name, agents.get(symbol, symbol) if isinstance(symbol, Definition) else symbol):
                self.hidden[name] = why
        if self.agents or any(function.error == ERROR for function in self.functions.values()):
            self._add_types([program.library_types["std.ai.AiError"].type])

    @property
    def operator(self) -> str:
        """The module's name for the operator's commands. It gives way to the program's own names."""
        return python_names(["operator"], {*self.functions, *self.agents, *self.types.values()})[0]

    def _add(self, name: str, symbol: Function | Agent | Definition) -> str | None:
        if isinstance(symbol, Function):
            if symbol.type_params:
                return "it has type parameters"
            if why := self._add_types(_types_of(symbol)):
                return why
            self.functions[name] = symbol
            return None
        if isinstance(symbol, Agent):
            if why := self._add_types([param.type for param in symbol.params]):
                return why
            self.agents[name] = symbol
            for function in [
                *symbol.handlers.values(),
                *[m for need in symbol.needs for m in self.methods(symbol, need)],
            ]:
                self._add_types(_types_of(function))
            return None
        if symbol.kind not in (Kind.RECORD, Kind.UNION):
            return f"it is {'an interface' if symbol.kind is Kind.INTERFACE else 'a capability'}, and no data"
        return self._add_types([symbol.type])

    def _add_types(self, types: Sequence[Type]) -> str | None:
        if why := why_not_all(types):
            return why
        for part in [part for type in types for part in parts_of(type)]:
            definition = part.definition
            if definition.variants and definition.qualified not in NATIVE_TYPES and definition not in self.types:
                is_own = self.exports.declared.get(definition.name) is definition
                taken = {*OWN_NAMES, *self._names.values(), *self.types.values()}
                name = self._names[definition.name] if is_own else python_names([definition.name], taken)[0]
                self.types[definition] = name
        return None

    def methods(self, agent: Agent, capability: Definition) -> list[Function]:
        """Those that the agent may call, which are all that an implementation in Python must have."""
        methods = self.exports.methods.get(capability, [])
        return [method for method in methods if any(grant.covers(method.title) for grant in agent.can)]


def _types_of(function: Function) -> list[Type]:
    errors = [] if function.error == ERROR else [function.error]
    return [*[param.type for param in params_of(function)], function.result, *errors]


def why_not_all(types: Sequence[Type]) -> str | None:
    for type in types:
        if (why := why_not_python(type)) is not None:
            return f"`{type}` has no form in Python{why}"
    return None


def why_not_callable(function: Function) -> str | None:
    return why_not_all(_types_of(function))


def params_of(function: Function) -> list[Field]:
    return function.params[function.takes_self :]


def handlers_of(agent: Agent) -> dict[str, Function]:
    return dict(zip(python_names(agent.handlers, OWN_NAMES), agent.handlers.values(), strict=True))


def is_enum(definition: Definition) -> bool:
    return definition.kind is Kind.UNION and not any(variant.fields for variant in definition.variants)


def variant_names(union: Definition) -> list[str]:
    names = [variant.name for variant in union.variants]
    return _public_names(names, _ENUM_NAMES if is_enum(union) else _MODEL_NAMES)


def attribute_names(variant: Variant) -> list[str]:
    siblings = variant_names(variant.owner) if variant.owner.kind is Kind.UNION else []
    return _public_names([field.name for field in variant.fields], {*_MODEL_NAMES, *siblings})


def parameter_names(params: Sequence[Field]) -> list[str]:
    return python_names([param.name for param in params], ("self",))


def _public_names(names: Sequence[str], taken: Container[str]) -> list[str]:
    """pydantic and `Enum` keep names that start with `_` for themselves."""
    return python_names([f"field{name}" if name.startswith("_") else name for name in names], taken)


def python_names(names: Iterable[str], taken: Container[str]) -> list[str]:
    """A name that Python or `taken` has a use for gets `_` at its end."""
    written = list(names)
    given: dict[str, None] = {}
    for own in written:
        name = own
        while iskeyword(name) or name in taken or name in given or (name != own and name in written):
            name += "_"
        given[name] = None
    return list(given)
