"""`std.log`. An event is one line, whatever its `display` gives: what could end or disguise a line is escaped."""

from functools import partial

from kavach.interp.machine import current_machine
from kavach.interp.printing import show
from kavach.interp.values import Value
from kavach.natives.registry import native
from kavach.syntax.hidden import printable


def _log(level: str, event: Value) -> None:
    current_machine().console.write(f"{level} {printable(show(event))}\n")


native("std.log.debug", effect="Log")(partial(_log, "DEBUG"))
native("std.log.info", effect="Log")(partial(_log, "INFO"))
native("std.log.warn", effect="Log")(partial(_log, "WARN"))
native("std.log.error", effect="Log")(partial(_log, "ERROR"))
