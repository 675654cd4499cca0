"""`kavach run`."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable

from kavach.agents.context import AgentContext
from kavach.agents.settings import Deployment
from kavach.cli.terminal import Terminal
from kavach.interp.effects import Direct, Handler
from kavach.interp.errors import Exit, NotDone, NotRecorded, Panic
from kavach.interp.machine import Machine, RunOptions
from kavach.project.entry import entry_for
from kavach.project.launch import Failed, Launch
from kavach.project.loader import Loader
from kavach.project.project import MANIFEST, find_folder, find_project, inside, is_project

PANIC = 101


def prepare(options: Namespace, terminal: Terminal) -> tuple[Launch, Deployment]:
    """Checks the program that the command names."""
    path = options.project or options.file
    if is_project(path) and os.path.isdir(path):
        path = inside(path, "src", "main.kav")
    elif os.path.isdir(path):
        raise NotDone(f"`{path}` is a folder with no `{MANIFEST}`", "name a `.kav` file, or a project's folder")
    project, loader = find_project(path), Loader()
    checked = loader.load(entry_for(path, with_tests=False))
    terminal.findings(checked.diagnostics)
    if checked.program is None:
        raise Exit(1)
    if checked.program.main is None:
        raise NotDone(f"`{path}` has nothing to run", "write `fn main() { … }`, or statements at its top level")
    deployment = project.deployment
    if checked.program.agents and not _is_default_program(path):
        from shlex import quote

        deployment = deployment._replace(program=f" {quote(os.path.abspath(path))}")
    return Launch(checked.program, checked.looked_for, project, loader.cache.folder), deployment


def check_flags(options: Namespace, launch: Launch, deployment: Deployment) -> None:
    """Refuses a flag that would seem to steer the asks of agents, which workers make."""
    flags = [flag for flag in ("model", "record", "replay") if getattr(options, flag, None)]
    if flags and deployment.cluster and launch.program.agents:
        hint = "give it to `kavach worker`" if flags[0] == "model" else f"take `[cluster]` out of `{MANIFEST}` for that"
        raise NotDone(f"`--{flags[0]}` would not reach the agents, which run on the cluster's workers", hint)


def run(options: Namespace, terminal: Terminal) -> int:
    prepared = prepare(options, terminal)
    if not options.dry_run:
        check_flags(options, *prepared)
    if options.record is None and options.replay is None:
        return _run(options, terminal, *prepared, _dry_run(terminal) if options.dry_run else Direct())
    from kavach.cli.recorded_run import recording, replaying

    around = replaying if options.record is None else recording
    return around(options, terminal, lambda handler: _run(options, terminal, *prepared, handler))


def _run(options: Namespace, terminal: Terminal, launch: Launch, deployment: Deployment, handler: Handler) -> int:
    settings = RunOptions(options.args, model_override=options.model, virtual_clock=options.dry_run)
    deployment = deployment._replace(temporary=options.dry_run, dry_run=options.dry_run, resends=options.resends)
    if launch.program.agents and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        from kavach.natives.term import ask_person

        deployment = deployment._replace(ask_person=ask_person)
    trace = None
    if options.trace:
        from kavach.observe.trace import Trace

        handler = trace = Trace(handler, terminal.say)

    def work(machine: Machine) -> None:
        if trace:
            trace.watch(machine)
        assert launch.program.main is not None
        try:
            machine.evaluate(launch.program.main)
        except Exit as exit:
            if exit.code == 0:
                machine.local(AgentContext).main_finished()
            raise
        machine.local(AgentContext).main_finished()

    try:
        return finish(lambda: launch.run(work, handler, settings, terminal, deployment), terminal)
    finally:
        if trace:
            trace.finish()


def finish(run: Callable[[], Failed | None], terminal: Terminal) -> int:
    """Runs a program, says how it failed, and gives the exit code."""
    try:
        failed = run()
    except Panic as panic:
        if not isinstance(panic, NotRecorded):  # which `replaying` reports, caught or not
            terminal.say(panic.details(), "panic")
        return PANIC
    if failed is None:
        return 0
    terminal.error(failed.message, failed.hint)
    return 1


def _is_default_program(path: str) -> bool:
    """Whether a command that names no file would take this one."""
    folder = find_folder(os.curdir)
    return folder is not None and os.path.abspath(path) == os.path.abspath(inside(folder, "src", "main.kav"))


def _dry_run(terminal: Terminal) -> Handler:
    from kavach.agents.dry_run import DryRun
    from kavach.cli.drawing import escaped
    from kavach.natives.ai.fakes import Simulated

    terminal.say("This is a dry run: no model is asked, nothing is sent or written, and the answers are made up.")
    dry_run = DryRun(Direct(), lambda line: terminal.say(escaped(line)))
    return Simulated(dry_run, dry_run.show)
