"""Checks an agent's settings against where it runs: in a project or not, and with which `kavach.toml`."""

import os

from kavach.agents.settings import Deployment, settings_of
from kavach.check.tree import Program
from kavach.syntax.diagnostic import Diagnostic, Note


def check_placement(program: Program, deployment: Deployment) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    folders: dict[str, str] = {}
    for agent, rules in program.rules.items():
        settings = settings_of(agent.name, rules.written, deployment)
        span = rules.settings.value.span if rules.settings else agent.definition.span
        assert span is not None
        found += rules.if_durable if settings.journal else []
        found += [warning for setting, warning in rules.if_not_kept if not getattr(settings, setting)]
        if settings.otlp and deployment.otlp is None:
            hint = Note('add `[log.otlp]` with `endpoint = "http://localhost:4318"` to `kavach.toml`')
            found.append(Diagnostic("`otlp: true` needs a collector to send to", span, (), hint))
        if settings.has_folder:
            other = folders.setdefault(os.path.abspath(settings.folder), agent.name)
            if other != agent.name:
                message = f"agents `{other}` and `{agent.name}` have the same folder"
                found.append(Diagnostic(message, span, (), Note("give each its own")))
    return found
