"""`kavach worker`."""

from argparse import Namespace
from functools import partial

from kavach.agents.stores import needing_the_cluster_extra
from kavach.cli.run import finish, prepare
from kavach.cli.terminal import Terminal
from kavach.interp.effects import Direct
from kavach.interp.errors import NotDone
from kavach.interp.machine import RunOptions
from kavach.project.project import MANIFEST


def run(options: Namespace, terminal: Terminal) -> int:
    launch, deployment = prepare(options, terminal)
    if deployment.cluster is None:
        hint = f"add `[cluster]` to `{MANIFEST}`, or use `kavach run` or `kavach serve` on one machine"
        raise NotDone("a worker needs a cluster", hint)
    with needing_the_cluster_extra():
        from kavach.host.worker import work
    working = partial(work, most_events=options.max_events)
    settings = RunOptions(options.args, model_override=options.model)
    return finish(lambda: launch.run(working, Direct(), settings, terminal, deployment), terminal)
