"""`std.log`. An event is one line, whatever its `display` gives: what could end or disguise a line is escaped."""

from functools import partial

from kavach.interp.machine import current_machine
from kavach.interp.printing import show
from kavach.interp.values import Value
from kavach.natives.registry import native

# Control characters, the line and paragraph separators, and the marks that reorder text.
_UNSAFE = (*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_ESCAPES = {code: f"\\u{{{code:X}}}" for code in _UNSAFE} | {ord("\n"): "\\n", ord("\r"): "\\r", ord("\t"): "\\t"}


def _log(level: str, event: Value) -> None:
    current_machine().console.write(f"{level} {show(event).translate(_ESCAPES)}\n")


native("std.log.debug", effect="Log")(partial(_log, "DEBUG"))
native("std.log.info", effect="Log")(partial(_log, "INFO"))
native("std.log.warn", effect="Log")(partial(_log, "WARN"))
native("std.log.error", effect="Log")(partial(_log, "ERROR"))
