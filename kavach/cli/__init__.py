"""The `kavach` command: the only place that prints diagnostics, or sets up or ends the process."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from io import TextIOWrapper
from typing import NoReturn, TextIO

INTERNAL_ERROR = 70

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # Python's 700 has the collector walk each new tree again and again
_OBJECTS_BEFORE_THE_FIRST = 100_000  # a short run makes fewer, and nearly all are its modules
_LOGGERS = {"mcp": ("mcp", "client"), "opentelemetry": ("opentelemetry",), "temporalio": ("temporalio",)}


class _QuietImports:
    """Silences a library's loggers when it is imported, which spares other runs the import of `logging`.

    With no handler, each failed try would reach standard error, some as tracebacks.
    """

    def find_spec(self, name: str, *_: object) -> None:
        for logger in _LOGGERS.get(name, ()):
            import logging

            logging.getLogger(logger).addHandler(logging.NullHandler())


def prepare_imports() -> None:
    """Makes the libraries that are imported from now on quick to load, and quiet."""
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # its command line is most of its import time
    sys.meta_path.insert(0, _QuietImports())


def main() -> int:
    """Sets the process up, runs the command line, and gives the exit code."""
    if sys.getfilesystemencoding() != "utf-8":  # paths, arguments and variables are UTF-8 too, in any locale
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    gc.set_threshold(_OBJECTS_BEFORE_THE_FIRST)
    gc.callbacks.append(_on_first_collection)
    prepare_imports()
    sys.stdout, sys.stderr = _as_utf8(sys.stdout), _as_utf8(sys.stderr)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _on_signal)

    def command() -> int:
        from kavach.cli.commands import execute

        return execute(sys.argv[1:])

    try:
        return without_traceback(command)
    finally:
        _settle(sys.stdout)
        _settle(sys.stderr)
        gc.freeze()  # spares the exit from collecting every tree, a sixth of a short run


def without_traceback(command: Callable[[], int]) -> int:
    """The exception's own text is left out, as it may quote a key. Python's development mode shows everything."""
    try:
        return command()
    except MemoryError:
        message = "error: out of memory\n"
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        from traceback import extract_tb

        frame = extract_tb(error.__traceback__)[-1]
        message = (
            f"internal error: {type(error).__name__} at {os.path.basename(frame.filename)}:{frame.lineno}\n"
            "hint: this is a fault in Kavach; to see the details for a report, run again with PYTHONDEVMODE=1\n"
        )
    _settle(sys.stdout)
    _settle(sys.stderr, message)
    return INTERNAL_ERROR


def _as_utf8(stream: TextIO | None) -> TextIO:
    if stream is None:  # It was closed. This one fails every write, and keeps other files from taking its number.
        stream = open(os.open(os.devnull, os.O_RDONLY), "w")  # noqa: SIM115
    if isinstance(stream, TextIOWrapper):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    return stream


def _on_first_collection(*_: object) -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.callbacks.remove(_on_first_collection)


def _on_signal(number: int, _frame: object) -> NoReturn:
    raise SystemExit(128 + number)


def _settle(stream: TextIO, last_words: str = "") -> None:
    """Flushes a stream, or else drops what it holds, which Python would try again at exit and complain of."""
    try:
        stream.write(last_words)
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
