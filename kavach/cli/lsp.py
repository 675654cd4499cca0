"""`kavach lsp`."""

import signal
from argparse import Namespace
from importlib.util import find_spec

from kavach.cache import Cache, user_folder
from kavach.cli.terminal import Terminal
from kavach.extras import needs_extra


def run(options: Namespace, terminal: Terminal) -> int:
    if not find_spec("pygls"):
        terminal.error(needs_extra("`kavach lsp`", "lsp"))
        return 1
    from kavach.authoring.lsp.server import serve

    for number in (signal.SIGINT, signal.SIGTERM):  # nothing needs saving, and an orderly exit would wait for input
        signal.signal(number, signal.SIG_DFL)
    return serve(Cache(user_folder()))
