"""Texts as a timeline keeps them: masked first, and only then cut to size, with both ends kept."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from kavach.agents.masking import Masks, Shown
from kavach.interp.errors import SECRET
from kavach.interp.values import Value

if TYPE_CHECKING:
    from kavach.ai.settings import Settings

Text = str | tuple[str, int | None, str]
"""All of a text; or its start, how many characters are left out if that was counted, and its end."""

LONGEST_TEXT = 4_000
_SHORT_TEXT = 200  # once a run has used up its room
_ROOM = 100_000  # characters for one run
_SHORTEST_PIECE = 3  # of a secret. Fewer characters tell nothing, and would match by chance
_EARLIER_CUTS = re.compile(r"(\n\[[0-9]+ characters left out\]\n|\.\.\.\Z)")  # in a tool's result, a provider's error


def both_ends(text: str, end: str = "", most: int = LONGEST_TEXT) -> Text:
    """With an `end`, the text is only the start of one that is too long."""
    if end:
        return text[: most // 2], None, end[-(most // 2) :]
    return text if len(text) <= most else (text[: most // 2], len(text) - most, text[-(most // 2) :])


class Texts:
    """The texts of one run of an event, which share its room."""

    def __init__(self, masks: Masks) -> None:
        self.model: Settings | None = None  # that was asked last, and whose key its answer may hold
        self._masks = masks
        self._characters = 0
        self.longest = LONGEST_TEXT  # that the next text may be

    def fit(self, masked: str, end: str = "") -> Text:
        """For a text that has no secret left in it, or for the start and the `end` of one."""
        most = self.longest
        self._characters += min(len(masked), most)
        if self._characters >= _ROOM:
            self.longest = _SHORT_TEXT
        return both_ends(masked, end, most)

    def of_result(self, shown: Shown, value: Value) -> Text:
        return self.fit(*shown.ends_of_result(value, self.longest))

    def keep(self, text: str, model: Settings | None = None) -> Text:
        """For what goes to or comes from a model."""
        return self.fit(self.hide(text, model)) if text else ""

    def hide(self, text: str, model: Settings | None = None) -> str:
        from kavach.ai.transport.endpoint import without_key

        text = self._masks.hide(text)
        if text.endswith("...") or " characters left out]" in text:
            text = self._without_pieces(text)
        model = model or self.model
        return without_key(text, model) if model else text

    def _without_pieces(self, text: str) -> str:
        """A cut that was made before the text came here may have left the start of a secret, or its end."""
        parts, secrets = _EARLIER_CUTS.split(text), list(self._masks.hidden())
        for at in range(1, len(parts), 2):
            if size := _longest_start(secrets, parts[at - 1]):
                parts[at - 1] = parts[at - 1][:-size] + SECRET
            if size := _longest_start([secret[::-1] for secret in secrets], parts[at + 1][::-1]):
                parts[at + 1] = SECRET + parts[at + 1][size:]
        return "".join(parts)


def _longest_start(secrets: list[str], text: str) -> int:
    """The length of the longest start of a secret with which the text ends, or 0."""
    sizes = (n for secret in secrets for n in range(_SHORTEST_PIECE, len(secret)) if text.endswith(secret[:n]))
    return max(sizes, default=0)
