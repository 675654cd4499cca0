"""`kavach lsp`."""

import signal
from argparse import Namespace
from importlib.util import find_spec

from kavach.cli.terminal import Terminal
from kavach.extras import needs_extra
from kavach.interp.errors import NotDone


def run(options: Namespace, terminal: Terminal) -> int:
    if not find_spec("pygls"):
        raise NotDone(needs_extra("`kavach lsp`", "lsp"))
    from kavach.authoring.lsp.server import serve

    for number in (signal.SIGINT, signal.SIGTERM):  # nothing needs saving, and an orderly exit would wait for input
        signal.signal(number, signal.SIG_DFL)
    return serve()
