"""What the command says. It shares the program's console, which keeps the two in order and notices a closed pipe."""

import os
from collections.abc import Sequence

from kavach.interp.console import Console
from kavach.project.problems import Problem
from kavach.syntax.diagnostic import Diagnostic

MOST_FINDINGS = 100


class Terminal(Console):
    @property
    def has_colour(self) -> bool:
        return self.err.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def findings(self, items: Sequence[Diagnostic | Problem]) -> None:
        """When there are too many to read, errors win over warnings."""
        if not items:
            return
        from kavach.cli.drawing import draw

        shown = items if len(items) <= MOST_FINDINGS else sorted(items, key=lambda item: item.level)[:MOST_FINDINGS]
        drawn = [draw(item, self.has_colour) for item in shown]
        if len(items) > len(shown):
            drawn.append(f"... and {len(items) - len(shown):,} more\n")
        self.write_error("\n".join(drawn))

    def error(self, message: str, hint: str | None = None) -> None:
        self.say(message, "error")
        if hint:
            self.say(hint, "hint")

    def say(self, text: str, label: str | None = None) -> None:
        """Writes to standard error. Line breaks in `text` stay, and other control characters are escaped."""
        from kavach.cli.drawing import escaped, labelled

        text = "\n".join(map(escaped, text.split("\n")))
        self.write_error(f"{labelled(label, self.has_colour)} {text}\n" if label else f"{text}\n")
