"""A cheaper `dataclass`: classes that only hold fields, made quickly enough to define 150 at start-up.

`dataclasses` would do, but importing it and having it write each class's methods took a quarter of a short run. Here
only `__init__` is written, and only once the class is first called.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, dataclass_transform

T = TypeVar("T")
_REQUIRED = object()


class _Field(NamedTuple):
    default: Any
    default_factory: Callable[[], Any] | None
    init: bool


def field(*, default: Any = _REQUIRED, default_factory: Callable[[], Any] | None = None, init: bool = True) -> Any:
    """As `dataclasses.field`."""
    return _Field(default, default_factory, init)


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def light_dataclass(cls: type[T]) -> type[T]:
    """Like `@dataclass(slots=True, eq=False, repr=False)`: instances compare and hash by identity."""
    members = {name: value for name, value in vars(cls).items() if name not in ("__dict__", "__weakref__")}
    written = {name: members.pop(name, _REQUIRED) for name in cls.__annotations__}
    own = {name: value if isinstance(value, _Field) else field(default=value) for name, value in written.items()}
    fields: dict[str, _Field] = getattr(cls, "__light_fields__", {}) | own

    def first_init(self: T, *args: Any, **named: Any) -> None:
        init = _write_init(fields)
        setattr(made, "__init__", init)  # noqa: B010
        init(self, *args, **named)

    members |= {"__slots__": tuple(own), "__light_fields__": fields, "__init__": first_init}
    members["__match_args__"] = tuple([name for name, each in fields.items() if each.init])
    made: type[T] = type(cls.__name__, cls.__bases__, members | {"__qualname__": cls.__qualname__})
    return made


def _write_init(fields: dict[str, _Field]) -> Callable[..., None]:
    scope: dict[str, Any] = {}
    params, lines = [], []
    for name, (default, factory, init) in fields.items():
        scope[f"_{name}"] = factory or default
        if init:
            params.append(name if factory is None and default is _REQUIRED else f"{name}=_{name}")
        given = name if init else f"_{name}"
        lines.append(
            f"self.{name} = _{name}() if {given} is _{name} else {given}" if factory else f"self.{name} = {given}"
        )
    exec(f"def __init__(self, {', '.join(params)}): {'; '.join(lines) or 'pass'}", scope)
    written: Callable[..., None] = scope["__init__"]
    return written
