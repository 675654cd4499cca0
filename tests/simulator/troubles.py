"""The stops and the passing of time that befall every history."""

from tests.simulator.facts import DAY, HOUR, MINUTE, SECOND, Remark
from tests.simulator.world import World

_PAUSES = {10: 3, 500: 4, 10 * SECOND: 4, 3 * MINUTE: 3, HOUR: 2, DAY: 1, 9 * DAY: 0.3}  # the longest, and its weight
_JUMPS = {SECOND: 6, MINUTE: 3, 2 * HOUR: 3, 2 * DAY: 2, 10 * DAY: 1, 60 * DAY: 1, 365 * DAY: 1}
_AMBUSHES = ["parking", "parking behind another agent", "waking"]


def threaten(world: World) -> None:
    """Perhaps a stop comes within the next few writes, requests and replies."""
    chance = world.chance
    if world.happens(world.plan.stop_rate):
        world.stop_after(chance.randint(0, chance.choice([5, 30, 60])), world.happens(0.8))
    if world.happens(world.plan.stop_rate / 2):
        world.kill_during(chance.choice(_AMBUSHES), chance.randint(0, 8))


def wait_a_while(world: World) -> None:
    world.wait(_some_time(world, _PAUSES))


def jump(world: World) -> None:
    world.jump(ms := _some_time(world, _JUMPS))
    if ms > 30 * DAY:
        world.note(Remark("the clock jumps by over a month", f"{ms // DAY} days"))


def _some_time(world: World, longest: dict[int, float] | dict[int, int]) -> int:
    return world.chance.randint(1, world.chance.choices(list(longest), list(longest.values()))[0])
