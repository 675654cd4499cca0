"""Source text, and places in it."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from kavach.named_tuple import NamedTuple


class Source:
    """One file's text, with no BOM and with LF line ends. `path` is the name that messages show."""

    def __init__(self, path: str, text: str, first_line: int = 1) -> None:
        self.path = path
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.first_line = first_line  # above 1 for a code block cut out of a larger file

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.text.split("\n")), initial=0))

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, counting from 1."""
        index = bisect_right(self._line_starts, min(offset, len(self.text))) - 1
        return index + self.first_line, offset - self._line_starts[index] + 1

    def line_text(self, line: int) -> str:
        index = line - self.first_line
        return self.text[self._line_starts[index] : self._line_starts[index + 1] - 1]


class Span(NamedTuple):
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]

    @property
    def column(self) -> int:
        return self.source.position(self.start)[1]

    @property
    def place(self) -> str:
        """`file:line`, as run-time messages show it."""
        return f"{self.source.path}:{self.line}"

    def to(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end)

    def __str__(self) -> str:
        return f"{self.place}:{self.column}"
