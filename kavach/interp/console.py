"""A program's standard output and standard error."""

import sys
from typing import TextIO

from kavach.interp.errors import Exit

_BROKEN_PIPE = 141  # what a shell reports for a process that SIGPIPE ended


class Console:
    """Output is buffered as its stream is: by line at a terminal, and otherwise by block.

    It is flushed before each write to standard error, which keeps the two in order when they go to one place. The
    scheduler also flushes it before the process waits, and the machine when a run ends.
    """

    def __init__(self, out: TextIO | None = None, err: TextIO | None = None) -> None:
        self.out = out or sys.stdout
        self.err = err or sys.stderr
        self.lost = False  # whether standard output has failed

    def write(self, text: str) -> None:
        try:
            self.out.write(text)
        except OSError as error:
            self._give_up(error)

    def write_error(self, text: str) -> None:
        self.flush()
        try:
            self.err.write(text)
            self.err.flush()
        except OSError:
            pass  # there is nowhere left to say so

    def flush(self) -> None:
        if self.lost:
            return
        try:
            self.out.flush()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        """Ends the run: quietly if the reader has gone, as `head` does."""
        self.lost = True
        if isinstance(error, BrokenPipeError):
            raise Exit(_BROKEN_PIPE) from None
        self.write_error(f"error: standard output cannot be written: {error.strerror}\n")
        raise Exit(1) from None
