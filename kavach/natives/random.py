"""`std.random`. A run with a seed repeats its numbers; any other draws from the operating system."""

from random import Random, SystemRandom

from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine
from kavach.natives.registry import native


class _Source:
    def __init__(self) -> None:
        seed = current_machine().options.seed
        self.generator = SystemRandom() if seed is None else Random(seed)


def _generator() -> Random:
    return current_machine().local(_Source).generator


@native("std.random.int")
def random_int(start: int, until: int) -> int:
    if start >= until:
        raise Panic(f"`random.int` needs `from < until`, and there is no number in {start}..{until}")
    return _generator().randrange(start, until)


@native("std.random.float")
def random_float() -> float:
    return _generator().random()


@native("std.random.uuid")
def random_uuid() -> str:
    from uuid import UUID

    return str(UUID(int=_generator().getrandbits(128), version=4))
