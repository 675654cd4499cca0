"""`kavach worker`."""

from argparse import Namespace

from kavach.agents.stores import StoreError, needing_the_cluster_extra
from kavach.cli.run import finish, prepare
from kavach.cli.terminal import Terminal
from kavach.interp.effects import Direct
from kavach.interp.machine import RunOptions
from kavach.project.project import MANIFEST


def run(options: Namespace, terminal: Terminal) -> int:
    if (prepared := prepare(options, terminal)) is None:
        return 1
    launch, deployment = prepared
    if deployment.cluster is None:
        hint = f"add `[cluster]` to `{MANIFEST}`, or use `kavach run` or `kavach serve` on one machine"
        terminal.error("a worker needs a cluster", hint)
        return 1
    try:
        with needing_the_cluster_extra():
            from kavach.host.worker import work
        settings = RunOptions(options.args, model_override=options.model)
        return finish(
            lambda: launch.run(
                lambda machine: work(machine, options.max_events), Direct(), settings, terminal, deployment
            ),
            terminal,
        )
    except StoreError as error:
        terminal.error(str(error))
        return 1
