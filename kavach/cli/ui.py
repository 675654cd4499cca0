"""`kavach ui`."""

import os
import socket
from argparse import Namespace
from contextlib import closing, suppress

from kavach.agents.gate.questions import login_name
from kavach.cli.terminal import Terminal
from kavach.extras import needs_extra
from kavach.host.operator.places import Places
from kavach.interp.errors import NotDone
from kavach.project.project import find_project


def run(options: Namespace, terminal: Terminal) -> None:
    try:
        import uvicorn

        from kavach.host.serve.guard import Guard
        from kavach.host.ui.access import OneTimeLogin
        from kavach.host.ui.app import App
    except ImportError:
        raise NotDone(needs_extra("`kavach ui`", "serve")) from None
    path = options.project or options.file
    places = Places(path)
    terminal.findings(places.warnings)
    try:
        listener = socket.create_server(("127.0.0.1", options.port))
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else "it must be 0 to 65535"
        raise NotDone(
            f"port {options.port} can't be used: {cause}", "leave `--port` out to take one that is free"
        ) from None
    login = OneTimeLogin(options.name or login_name())
    app = App(find_project(path), places.program, login, None, places.folders, places.is_whole_project)
    with listener, closing(app):
        terminal.write(f"http://127.0.0.1:{listener.getsockname()[1]}/#login={login.code}\n")
        terminal.say("Open this address. It logs one browser in, once. Ctrl-C stops the page.")
        terminal.flush()
        config = uvicorn.Config(Guard(app), lifespan="off", ws="none", log_level="error", server_header=False)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
