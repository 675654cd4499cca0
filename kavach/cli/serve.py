"""`kavach serve`."""

import sys
from argparse import Namespace
from functools import partial
from importlib.util import find_spec

from kavach.cli.run import finish, prepare, reaches_workers
from kavach.cli.terminal import Terminal
from kavach.extras import needs_extra
from kavach.interp.effects import Direct
from kavach.interp.machine import RunOptions


def run(options: Namespace, terminal: Terminal) -> int:
    if not all(find_spec(name) for name in ("mcp", "prometheus_client", "starlette", "uvicorn")):
        terminal.error(needs_extra("`kavach serve`", "serve"))
        return 1
    from kavach.host.serve.server import CannotServe, listen, serve

    if options.max_events < 1:
        terminal.error("`--max-events` must be at least 1")
        return 2
    if options.mcp_stdio:
        terminal.out = sys.stderr
    prepared = prepare(options, terminal)
    if prepared is None or not reaches_workers(options, terminal, *prepared):
        return 1
    launch, deployment = prepared
    launch.program.answers_requests |= not options.mcp_stdio
    try:
        address = None if options.mcp_stdio else listen(options.host, options.port, options.allow_host)
        work = partial(serve, project=launch.project, address=address, most_events=options.max_events)
        settings = RunOptions(model_override=options.model)
        return finish(lambda: launch.run(work, Direct(), settings, terminal, deployment), terminal)
    except CannotServe as cannot:
        terminal.error(*cannot.args)
        return 1
