"""Runs checked code in a project: what `kavach run` and each test have in common."""

import os
import re
import sys
from collections.abc import Callable, Sequence

from kavach.agents.context import AgentContext, OffLimits
from kavach.agents.settings import Deployment, settings_of
from kavach.check.symbols import Grant
from kavach.check.tree import Program
from kavach.interp.console import Console
from kavach.interp.effects import Handler
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import Machine, RunOptions
from kavach.interp.printing import show
from kavach.interp.running import current
from kavach.interp.values import ErrorValue, Record, Value
from kavach.named_tuple import NamedTuple
from kavach.natives.registry import StandardLibrary
from kavach.project.entry import LIBRARY_FOLDER, PACKAGE_FOLDER, TEST_SUFFIX, stem
from kavach.project.project import ENV_FILE, MANIFEST, Project, folders_above


class Failed(NamedTuple):
    """An error that nothing caught, as text."""

    message: str
    hint: str | None


class Launch:
    """A checked program and its project, ready to run."""

    def __init__(self, program: Program, sources: Sequence[str], project: Project, cache_folder: str) -> None:
        self.program = program
        self._sources = [os.path.abspath(path) for path in sources]
        self.project = project
        self._keys = [] if project.folder is None else [os.path.abspath(os.path.join(project.folder, ENV_FILE))]
        self._cache_folder = cache_folder

    def run(
        self,
        work: Callable[[Machine], Value],
        handler: Handler,
        options: RunOptions,
        console: Console,
        deployment: Deployment,
    ) -> Failed | None:
        """Runs `work` on a new machine. A `Panic` or an `Exit` is raised."""
        machine = Machine(self.program, StandardLibrary(), options._replace(ai_defaults=self.project.ai), console)

        def root() -> Failed | None:
            context, scheduler = machine.local(AgentContext), current().scheduler
            context.outside, context.guard_files = handler, self._guard_files
            context.off_limits, context.deployment, failed = self._off_limits, deployment, None
            context.dotenv_names = [name for name, value in self.project.variables.items() if os.getenv(name) == value]
            if self.program.agents:
                from kavach.project.sourced import SourcedProgram, load_version

                assert isinstance(self.program, SourcedProgram)
                context.version, context.source = self.program.version, self.program.stored
                context.load_version = load_version
            if self.program.agents and not deployment.temporary:
                from kavach.observe.timelines.recorder import Timelines

                context.watchers.append(machine.local(Timelines))
            if not deployment.temporary and (deployment.otlp or any(name.startswith("OTEL_") for name in os.environ)):
                self._add_telemetry(machine, deployment)
            try:
                work(machine)
            except Failure as failure:
                failed = Failed(show(failure.error), _hint(failure.value))  # here, as `Display` needs a task
            except Panic as panic:
                panic.mask(scheduler.hide)
                raise
            context.settle()
            return failed and Failed(scheduler.hide(failed.message), failed.hint and scheduler.hide(failed.hint))

        with self.project.environment():
            failed: Failed | None = machine.run(root, handler)
        return failed

    def _add_telemetry(self, machine: Machine, deployment: Deployment) -> None:
        from kavach.observe.telemetry import traced

        context = machine.local(AgentContext)
        service = os.path.basename(os.path.abspath(deployment.root)) if deployment.in_project else ""
        context.outside = current().handler = traced(machine, context.outside, deployment.otlp, service or "kavach")

    def _off_limits(self) -> OffLimits:
        """No agent may change what a later run reads as code or settings, be it a file that does not exist yet."""
        import sysconfig

        from kavach.natives.fs.paths import of_process
        from kavach.natives.mcp.tokens import token_folder

        deployment = self.project.deployment
        secret_files, secret_folders = [*self._keys], [token_folder(), deployment.server_folder]
        secret_folders += [os.path.join(deployment.root, deployment.agents_folder)] * deployment.in_project
        for agent, rules in self.program.rules.items():
            settings = settings_of(agent.name, rules.written, deployment)
            secret_folders += [settings.folder] * settings.has_folder
            secret_files += filter(None, [settings.audit_file])
        code_files = [
            *self._sources,
            *[stem(path) + TEST_SUFFIX for path in self._sources],
            *[os.path.join(folder, MANIFEST) for path in self._sources for folder in folders_above(path)],
            *[os.path.join(sys.prefix, "pyvenv.cfg")] * (sys.prefix != sys.base_prefix),
        ]
        installation = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib", "scripts")]
        code_folders = [self._cache_folder, PACKAGE_FOLDER, LIBRARY_FOLDER, *installation]
        groups = secret_files, secret_folders, code_files, code_folders
        return OffLimits(*[tuple(dict.fromkeys(map(of_process, paths))) for paths in groups])

    def _guard_files(self, grants: tuple[Grant, ...]) -> Callable[[Handler], Handler]:
        from kavach.natives.fs.functions import Confined, Protected
        from kavach.natives.fs.guards import NoPython

        paths, names = self._off_limits(), self.program.python_names
        unreadable, unwritable = paths.secret_files + paths.secret_folders, paths.code_files + paths.code_folders

        def guarded(parent: Handler) -> Handler:
            guard = Protected(Confined(parent, grants), unreadable, unwritable)
            return NoPython(guard, self.project.deployment.root, names, grants) if names else guard

        return guarded


def _hint(error: Value) -> str | None:
    """The `Hint:` line in the doc comment of a library error's variant, with its fields put in."""
    record = error.value if isinstance(error, ErrorValue) else error
    if not isinstance(record, Record) or not record.variant.owner.in_library:
        return None
    _, found, hint = record.variant.doc.rpartition("Hint: ")
    return re.sub(r"\{(\w+)\}", lambda field: show(record.get(field[1])), hint) if found else None
