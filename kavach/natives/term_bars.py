"""Progress bars that share a terminal with what the program prints.

The bars are the last lines on the screen. While there are any, each stream of the console that is a terminal is
wrapped so that a write erases them first, and puts them back once its line is complete. rich only draws them: its own
live display would send standard output to standard error, and wrap and restyle it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any, TextIO, cast

from kavach.interp.machine import current_machine

_REDRAW_SECONDS = 0.1
_ERASE_LINE_ABOVE = "\x1b[1A\x1b[2K"


class Progress:
    """One bar. `line` is how it was last drawn."""

    def __init__(self, total: int, label: str) -> None:
        self.total = total
        self.label = "".join(c if c.isprintable() else " " for c in label)
        self.done = 0
        self.started = monotonic()
        self.line = ""
        self.line_time = 0.0


class Screen:
    """The bars of one run."""

    def __init__(self) -> None:
        self._bars: list[Progress] = []
        self._console = current_machine().console
        self._out, self._terminal = self._console.out, self._console.err
        self._lines_drawn = 0
        self._in_a_line = False
        self._hidden = False

    def start(self, total: int, label: str) -> Progress:
        bar = Progress(total, label)
        if total and self._terminal.isatty() and os.environ.get("TERM") != "dumb":
            if not self._bars:
                self._wrap_streams()
            self._bars.append(bar)
            self._redraw(bar)
        return bar

    def advance(self, bar: Progress, steps: int) -> None:
        if bar not in self._bars:
            return
        before, bar.done = bar.done, min(bar.done + steps, bar.total)
        if bar.done == bar.total:
            self.finish(bar)
        elif bar.done * 100 // bar.total > before * 100 // bar.total or monotonic() > bar.line_time + _REDRAW_SECONDS:
            self._redraw(bar)

    def finish(self, bar: Progress) -> None:
        """Leaves the bar's last state on the screen, above those that go on."""
        if bar not in self._bars:
            return
        self._erase()
        self._bars.remove(bar)
        if not (self._in_a_line or self._hidden):
            self._terminal.write(_render(bar, self._terminal))
        self._draw()
        if not self._bars:
            self._console.out, self._console.err = self._out, self._terminal

    def close(self) -> None:
        while self._bars:
            self.finish(self._bars[0])

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Keeps the bars off the screen while a person types a line."""
        self._erase()
        self._hidden = True
        try:
            yield
        finally:
            self._hidden = self._in_a_line = False
            self._draw()

    def write(self, stream: TextIO, text: str) -> int:
        if text:
            self._erase()
            stream.write(text)
            stream.flush()
            self._in_a_line = not text.endswith("\n")
            self._draw()
        return len(text)

    def _wrap_streams(self) -> None:
        self._in_a_line = False
        self._console.flush()
        self._console.err = cast(TextIO, _Wrapped(self, self._terminal))
        if self._out.isatty():
            self._console.out = cast(TextIO, _Wrapped(self, self._out))

    def _redraw(self, bar: Progress) -> None:
        bar.line, bar.line_time = _render(bar, self._terminal), monotonic()
        self._erase()
        self._draw()

    def _erase(self) -> None:
        if self._lines_drawn:
            self._terminal.write(_ERASE_LINE_ABOVE * self._lines_drawn)
            self._terminal.flush()
            self._lines_drawn = 0

    def _draw(self) -> None:
        if self._bars and not (self._in_a_line or self._hidden):
            self._terminal.write("".join(bar.line for bar in self._bars))
            self._terminal.flush()
            self._lines_drawn = len(self._bars)


class _Wrapped:
    def __init__(self, screen: Screen, stream: TextIO) -> None:
        self._screen = screen
        self._stream = stream

    def write(self, text: str) -> int:
        return self._screen.write(self._stream, text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _render(bar: Progress, terminal: TextIO) -> str:
    """One line that fits the terminal, with its line break."""
    from rich.console import Console
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    minutes, seconds = divmod(int(monotonic() - bar.started), 60)
    label = [Text(bar.label, no_wrap=True)] if bar.label else []
    figures = Text(f"{bar.done}/{bar.total} {minutes}:{seconds:02}", no_wrap=True)
    row = Table.grid(padding=(0, 1))
    row.add_row(*label, ProgressBar(bar.total, bar.done, width=30), figures)
    console = Console(file=terminal)
    with console.capture() as drawn:
        console.print(row)
    return drawn.get().partition("\n")[0] + "\n"
