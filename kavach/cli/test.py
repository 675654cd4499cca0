"""`kavach test`."""

from argparse import Namespace
from collections.abc import Hashable, Iterator

from kavach.cli.drawing import escaped
from kavach.cli.terminal import Terminal
from kavach.project.discovery import distinct
from kavach.project.loader import Loader
from kavach.testing.suite import Event, Findings, Suite, files_to_test


def run(options: Namespace, terminal: Terminal) -> int:
    passed = failed = 0
    shown: set[Hashable] = set()
    suite = Suite(Loader(), terminal, options.filter, options.seed, options.crashes, options.record)
    events = _events(options, suite)
    if options.junit is not None:
        from kavach.cli.junit import reported

        events = reported(events, options.junit)
    for event in events:
        if isinstance(event, Findings):
            findings = distinct(event.items, shown)
            terminal.findings(findings)
            failed += any(item.level == "error" for item in findings)
        elif event.reasons:
            details = "".join(f"\n  {line}" for reason in event.reasons for line in reason.split("\n"))
            terminal.say(escaped(f"{event.name} ({event.span.place})") + details, "failed")
            failed += 1
        else:
            passed += 1
        if not isinstance(event, Findings):
            terminal.write("".join([escaped(f"note: {event.name}: {note}") + "\n" for note in event.notes]))
    if not passed and not failed and options.filter:
        terminal.error(f"no tests found whose name or place holds `{options.filter}`")
    elif not passed and not failed:
        terminal.error("no tests found", 'write a `test "name" { … }` block, or an `example` line on a function')
    terminal.write(f"{passed} passed, {failed} failed\n")
    return 0 if passed and not failed else 1


def _events(options: Namespace, suite: Suite) -> Iterator[Event]:
    if options.std:
        yield from suite.library()
    if options.paths:
        yield from suite.files(file for path in options.paths for file in files_to_test(path, with_markdown=True))
    elif options.project:
        yield from suite.files(files_to_test(options.project, with_markdown=False))
