"""`kavach serve`."""

import gc
import os
import sys
from argparse import Namespace
from functools import partial
from importlib.util import find_spec

from kavach.cli.run import check_flags, finish, prepare
from kavach.cli.terminal import Terminal
from kavach.extras import needs_extra
from kavach.interp.effects import Direct
from kavach.interp.errors import NotDone
from kavach.interp.machine import RunOptions
from kavach.project.project import inside


def run(options: Namespace, terminal: Terminal) -> int:
    if not all(find_spec(name) for name in ("mcp", "prometheus_client", "starlette", "uvicorn")):
        raise NotDone(needs_extra("`kavach serve`", "serve"))
    from kavach.host.serve.server import listen, serve

    if options.max_events < 1:
        terminal.error("`--max-events` must be at least 1")
        return 2
    if options.hooks_port is None and options.hooks_host:
        terminal.error("`--hooks-host` needs a `--hooks-port`")
        return 2
    if options.hooks_port and options.hooks_port == options.port:
        terminal.error("`--hooks-port` must differ from `--port`")
        return 2
    if options.mcp_stdio:
        terminal.out = sys.stderr
    gc.set_threshold(gc.get_threshold()[0], 1, 1)  # a parked event leaves cycles, which would pile up among the old
    launch, deployment = prepare(options, terminal)
    check_flags(options, launch, deployment)
    launch.program.answers_requests |= not options.mcp_stdio
    address = None if options.mcp_stdio else listen(options.host, options.port, options.allow_host)
    if address and options.hooks_port is not None:
        for_hooks = listen(options.hooks_host or options.host, options.hooks_port, [], "--hooks-")
        address = address._replace(for_hooks=for_hooks)
    deployment = deployment._replace(resends=options.resends)
    path = options.project or options.file
    file = inside(path, "src", "main.kav") if os.path.isdir(path) else path
    work = partial(serve, launch=launch, file=file, address=address, most_events=options.max_events)
    settings = RunOptions(model_override=options.model)
    return finish(lambda: launch.run(work, Direct(), settings, terminal, deployment), terminal)
