"""`kavach audit`."""

from argparse import Namespace
from contextlib import ExitStack, closing
from itertools import chain, islice

from kavach.agents.audit.file import format_of
from kavach.agents.wording import one_line
from kavach.cli.terminal import Terminal
from kavach.host.operator.audit import audit_entries
from kavach.host.operator.places import Places

_FORMATS = {"text": "Text", "json": "JsonLines", None: ""}


def run(options: Namespace, terminal: Terminal) -> None:
    def warn(message: str) -> None:
        terminal.say(one_line(message), "warning")

    with ExitStack() as stack:
        path = options.project or options.file
        source = path if format_of(path) else Places(path)
        if isinstance(source, Places):
            terminal.findings(source.warnings)
            stack.enter_context(closing(source.shared))
        entries = stack.enter_context(closing(audit_entries(source, warn, options.agent, options.since, options.event)))
        if options.format == "csv":
            from kavach.host.operator.audit_csv import HEADER, as_row

            first = list(islice(entries, 1))  # so an error comes without a header
            lines = chain([HEADER], (as_row(entry.fields) for entry in chain(first, entries)))
        else:
            lines = chain(f"{entry.as_line(_FORMATS[options.format])}\n" for entry in entries)
        for line in lines:
            terminal.write(line)
