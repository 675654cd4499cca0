"""The events that a seed chooses, and the program that runs them."""

from pathlib import Path
from random import Random
from typing import NamedTuple

_METHODS = {"find": 1, "pay": 4, "tip": 3, "look": 2}
_ENDS = {"well": 9, "declined": 2, "unknown": 1}


class Timing(NamedTuple):
    """In milliseconds."""

    long: int  # the window of the histories `by` a user
    short: int  # that of the one which all events share
    beat: int  # on which calls are made
    pause: int  # the longest before a call, or inside it
    spread: int  # over which events are sent

    @property
    def program(self) -> str:
        constants = f"const LONG = {self.long}.ms\nconst SHORT = {self.short}.ms\nconst BEAT = {self.beat}\n"
        return f"{(Path(__file__).parent / 'shop.kav').read_text()}\n{constants}"


def jobs_of(chance: Random, count: int, users: int, timing: Timing) -> list[dict]:
    """As the JSON of a `Job`. A lane is often the twin of an earlier one, so that their calls race for one order."""

    def pause() -> int:
        return chance.choice([0, 0, chance.randint(1, timing.pause)])

    def planned(method: str, usual: str) -> dict:
        amount = chance.randint(40, 96) if method == "find" else chance.randint(15, 55)
        fate = {"lasts": pause(), "ends": chance.choices(list(_ENDS), list(_ENDS.values()))[0]}
        order = chance.choice([usual, usual, usual, "o1"])
        return {"method": method, "order": order, "amount": amount, "after": pause(), "fate": fate}

    def lane() -> list[dict]:
        methods, order = chance.choices(list(_METHODS), list(_METHODS.values()), k=3), f"o{chance.randint(1, count)}"
        return [planned(method, order) for method in ["find", *methods]]

    def job() -> dict:
        first, after = lane(), chance.choice([0, chance.randint(0, timing.spread)])
        lanes = [[*first, planned("look", "")], *[chance.choice([first, lane()]) for _ in range(chance.randint(0, 2))]]
        return {"user": f"u{chance.randrange(users)}", "after": after, "lanes": lanes}

    jobs = [job()]
    while len(jobs) < count:
        jobs.append(chance.choice([jobs[-1], job(), job()]))
    return [_tagged(f"e{number}", each) for number, each in enumerate(jobs)]


def rivals(count: int) -> list[dict]:
    """Equal events of one user, which find an order, try to pay it and look, and then do so with the next."""
    usual = {"amount": 30, "after": 0, "fate": {"lasts": 0, "ends": "well"}}
    lane = [usual | {"method": method, "order": order} for order in ("x", "y") for method in ("find", "pay", "look")]
    return [_tagged(f"r{number}", {"user": "u0", "after": 0, "lanes": [lane]}) for number in range(count)]


def _tagged(id: str, job: dict) -> dict:
    lanes = zip("abc", job["lanes"], strict=False)
    tagged = [[call | {"tag": f"{id}{name}{place}"} for place, call in enumerate(lane)] for name, lane in lanes]
    return job | {"id": id, "lanes": tagged}
