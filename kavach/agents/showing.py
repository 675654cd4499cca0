"""A call as one short line, with nothing in it that could be a key."""

import re
from urllib.parse import quote, quote_plus

from kavach.check.types import UNIT
from kavach.interp.effects import Call
from kavach.interp.errors import SECRET
from kavach.interp.printing import show_code
from kavach.interp.values import Value

_LONGEST_ARGUMENT = 72
_LONGEST_RESULT = 200
_SHORT = 4  # a variable such as `DEBUG=1` is masked only where it stands alone, or no number could be read


class Shower:
    def __init__(self) -> None:
        self._hidden: set[str] = set()
        self._pattern: re.Pattern[str] | None = None

    def hide(self, text: str) -> None:
        """From now on `text` is masked: as it is, trimmed, in an address, and as bytes."""
        for form in {text, text.strip()} if text.strip() else ():
            data = form.encode(errors="replace")
            self._hidden |= {show_code(form)[1:-1], quote(data, safe=""), quote_plus(data), data.hex()}
        longest_first = sorted(self._hidden, key=len, reverse=True)
        choices = [re.escape(s) if len(s) >= _SHORT else rf"(?<!\w){re.escape(s)}(?!\w)" for s in longest_first]
        self._pattern = re.compile("|".join(choices)) if choices else None

    def call(self, call: Call) -> str:
        """Optional arguments that hold nothing are left out, and so is an ask's `Model`, which is long."""
        shown = []
        for param, value in zip(call.function.params if call.function else (), call.arguments, strict=False):
            is_empty = value is None or (type(value) in (dict, list, bytes) and not value)
            if (is_empty and not param.required) or (call.capability == "Ai" and param.name == "model"):
                continue
            shown.append(f"{param.name}: {SECRET if param.secret else self._value(value, _LONGEST_ARGUMENT)}")
        return f"{call.name}({', '.join(shown)})"

    def result(self, call: Call, value: Value) -> str:
        return "()" if call.result == UNIT else self._value(value, _LONGEST_RESULT)

    def _value(self, value: Value, longest: int) -> str:
        text = show_code(value)
        if self._pattern is not None:  # before shortening, which could leave half of a key
            text = self._pattern.sub(SECRET, text)
        return text if len(text) <= longest else f"{text[: longest - 2]}…{text[-1]}"
