"""`kavach serve`."""

import sys
from argparse import Namespace
from importlib.util import find_spec

from kavach.cli.run import PANIC, prepare
from kavach.cli.terminal import Terminal
from kavach.interp.effects import Direct
from kavach.interp.errors import Panic
from kavach.interp.machine import RunOptions


def run(options: Namespace, terminal: Terminal) -> int:
    if not all(find_spec(name) for name in ("mcp", "prometheus_client", "starlette", "uvicorn")):
        terminal.error(
            "`kavach serve` needs the extra `serve`: run `pip install '.[serve]'` in Kavach's folder, or "
            "`pip install 'kavach[serve] @ git+URL'`"
        )
        return 1
    from kavach.host.serve.server import CannotServe, listen, serve

    if options.max_events < 1:
        terminal.error("`--max-events` must be at least 1")
        return 2
    if options.mcp_stdio:
        terminal.out = sys.stderr
    prepared = prepare(options, terminal)
    if prepared is None:
        return 1
    launch, home = prepared
    launch.program.answers_requests |= not options.mcp_stdio
    try:
        address = None if options.mcp_stdio else listen(options.host, options.port, options.allow_host)
        failed = launch.run(
            lambda machine: serve(machine, launch.project, address, options.max_events),
            Direct(),
            RunOptions(model_override=options.model),
            terminal,
            home,
        )
    except CannotServe as cannot:
        terminal.error(*cannot.args)
        return 1
    except Panic as panic:
        terminal.say(panic.report().removeprefix("panic: "), "panic")
        return PANIC
    if failed:
        terminal.error(failed.message, failed.hint)
    return int(failed is not None)
