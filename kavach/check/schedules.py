"""A handler's `at CRON in ZONE`. Only a program that has one imports this module, and `cronsim` with it."""

import re
from datetime import datetime

from cronsim import CronSim, CronSimError

from kavach.check import hints, tree
from kavach.check.symbols import Function
from kavach.check.types import UNKNOWN
from kavach.check.world import World
from kavach.check.zones import is_zone, zone_hint

_FIELDS = {
    "minute": "a minute is 0 to 59",
    "hour": "an hour is 0 to 23",
    "day of the month": "a day of the month is 1 to 31, or `L` for the last",
    "month": "a month is 1 to 12, or `JAN` to `DEC`",
    "day of the week": "a day of the week is `MON` to `SUN`, or 0 to 7, where both 0 and 7 are Sunday",
}
_SIZES = (60, 24, 31, 12, 7)  # how many values each field has
_FORMS = "`*` is each, `1-5` a range from low to high, `1,15` a list and `*/10` each tenth"
_NICKNAMES = {
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "midnight": "0 0 * * *",
    "weekly": "0 0 * * SUN",
    "monthly": "0 0 1 * *",
    "yearly": "0 0 1 1 *",
    "annually": "0 0 1 1 *",
}
_LONGEST = 500  # characters
_SOME_DAY = datetime(2001, 1, 1)  # `cronsim` looks 50 years on, and the calendar repeats within 28


def schedule_of(
    world: World, rules: tree.Rules, handler: Function, cron: tree.Expr, zone: tree.Expr | None
) -> tree.Schedule | None:
    """None after a mistake, which it reports."""
    _check_parameters(world, handler)
    if (once := rules.once.get(handler)) and not _reads_due_time(once, handler) and handler not in rules.once_within:
        hint = "remove `once by`: a schedule already runs once for each time"
        world.error(
            f"this key is the same at each time, so `{handler.name}` would run only once", once.value.span, hint
        )
    text = _constant_text(world, cron, "a schedule")
    text = text and _with_sunday_last(text)
    name = _constant_text(world, zone, "a schedule's zone") if zone else "UTC"
    if text is not None and (mistake := mistake_in(text)):
        world.error(mistake[0], cron.span, mistake[1])
        text = None
    if zone and name is not None and not is_zone(name):
        world.error(f"there is no time zone `{hints.short(name)}`", zone.span, zone_hint(name))
        name = None
    return None if text is None or name is None else tree.Schedule(" ".join(text.split()), name, cron.span)


def _with_sunday_last(text: str) -> str:
    """`SUN` is 0 to `cronsim`. At the end of a range, as in `SAT-SUN`, it is 7."""
    return re.sub(r"(?i)\b(MON|TUE|WED|THU|FRI|SAT|[1-6])-SUN\b", r"\1-7", text)


def _reads_due_time(key: tree.Body, handler: Function) -> bool:
    due = key.params[-1] if handler.params[1:] else None
    return any(
        (isinstance(node, tree.Load) and node.local is due)
        or (isinstance(node, tree.Lambda) and due in dict(node.captures))
        for node in tree.walk(key)
    )


def _check_parameters(world: World, handler: Function) -> None:
    for index, param in enumerate(handler.params[1:]):
        if index or (param.type != UNKNOWN and param.type.definition.qualified != "std.time.DateTime"):
            message = f"a schedule has no `{param.name}: {param.type}` to give to `{handler.name}`"
            hint = "a handler with `at` takes nothing, or only the time that was due: `due: DateTime`"
            world.error(message, param.span, hint)


def _constant_text(world: World, value: tree.Expr, what: str) -> str | None:
    span = value.span
    seen = set()
    while isinstance(value, tree.LoadConstant) and value.constant not in seen:
        seen.add(value.constant)
        value = world.program.constants[value.constant].value
    if isinstance(value, tree.Value) and isinstance(value.value, str):
        return value.value
    if value.type != UNKNOWN:
        hint = "write it out in quotes, here or in a top-level `const`"
        world.error(f"{what} is checked with the program, so it cannot be worked out as it runs", span, hint)
    return None


def mistake_in(text: str) -> tuple[str, str] | None:
    """A message and a hint."""
    fields = text.split()
    if len(text) > _LONGEST:
        return f"a schedule has at most {_LONGEST} characters", _FORMS
    if len(fields) != len(_FIELDS):
        message = f"a schedule has 5 fields, and this has {len(fields)}"
        if same := _NICKNAMES.get(text.strip().lower().removeprefix("@")):
            return message, f'write `at "{same}"`'
        if len(fields) == 6 and is_zone(fields[5]):
            return message, f'write `at "{" ".join(fields[:5])}" in "{fields[5]}"`'
        order = "they are minute, hour, day of the month, month and day of the week"
        return message, order + (", with no seconds or year" if len(fields) > 5 else ', as in `"0 9 * * MON-FRI"`')
    for index, (name, values) in enumerate(_FIELDS.items()):
        if not _is_read(" ".join([field if at == index else "*" for at, field in enumerate(fields)])):
            hint = "write `*` for any" if fields[index] == "?" else f"{values}; {_FORMS}"
            return f"`{hints.short(fields[index])}` is not a schedule's {name}", hint
        if step := next((int(s) for s in re.findall("/([0-9]+)", fields[index]) if int(s) > _SIZES[index]), None):
            message = f"a step of {step} is too long for a schedule's {name}, which starts again after {_SIZES[index]}"
            return message, 'step in a larger field, as in `"0 */2 * * *"`, or let the handler pass over some times'
    if not _is_read(text) or next(CronSim(text, _SOME_DAY), None) is None:
        return "this schedule never fires", "no date has that day and month: for the last day of a month, write `L`"
    return None


def _is_read(text: str) -> bool:
    try:
        CronSim(text, _SOME_DAY)
    except CronSimError:
        return False
    return True
