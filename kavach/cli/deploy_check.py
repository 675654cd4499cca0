"""`kavach events check`."""

import json
import os
from argparse import Namespace
from collections import Counter
from shlex import quote

from kavach.agents.versions.forecast import Fate, Forecast
from kavach.agents.wording import one_line
from kavach.cli.terminal import Terminal
from kavach.host.operator.deploys import Outlook, check_deploy, visits_to
from kavach.host.operator.places import Places
from kavach.interp.errors import Exit, NotDone
from kavach.project.entry import entry_for
from kavach.project.launch import Launch
from kavach.project.loader import Loader
from kavach.project.project import MANIFEST, find_project, inside, is_project

_WORDS = {
    Fate.NEW: "would go on under this version",
    Fate.OWN: "would finish on its own version",
    Fate.MAY_STOP: "would go on as its own version, and may stop",
    Fate.STOP: "would stop",
    Fate.ASIDE: "would stay set aside",
}
_TOTALS = {
    Fate.NEW: "would go on",
    Fate.OWN: "would finish on an earlier version",
    Fate.MAY_STOP: "may stop",
    Fate.STOP: "would stop",
    Fate.ASIDE: "would stay set aside",
}


def run(options: Namespace, terminal: Terminal) -> int:
    path = options.project or options.file
    launch = _launch(path, terminal)
    deployment = launch.project.deployment._replace(program=f" {quote(path)}" * (not os.path.isdir(path)))
    folder = launch.project.folder  # whose own program answers for all its stores, those of agents that are gone too
    if folder and os.path.realpath(path) == os.path.realpath(inside(folder, "src", "main.kav")):
        path = folder
    with visits_to(Places(path)) as visits:
        outlook = check_deploy(launch, deployment, visits)
    for refusal in outlook.refusals:
        terminal.error(f"agent `{refusal.agent}` would not start: {refusal.why}")
    for _, _, warning in outlook.warnings:
        terminal.say(one_line(warning), "warning")
    if options.format == "json":
        terminal.write(json.dumps(_as_json(outlook), indent=2) + "\n")
    else:
        terminal.write("".join([f"{one_line(line)}\n" for each in outlook.events for line in _lines(each)]))
        terminal.write("".join([f"{one_line(line)}\n" for _, each in outlook.doubts for line in _of_doubt(each)]))
        terminal.say(_summary(outlook))
    return int(not outlook.is_safe)


def _launch(path: str, terminal: Terminal) -> Launch:
    if os.path.isdir(path):
        if not is_project(path):
            raise NotDone(f"`{path}` is a folder with no `{MANIFEST}`", "name the file to deploy, or its project")
        path = inside(path, "src", "main.kav")
    project, loader = find_project(path), Loader()
    checked = loader.load(entry_for(path, with_tests=False))
    terminal.findings(checked.diagnostics)
    if checked.program is None:
        raise Exit(1)
    return Launch(checked.program, checked.looked_for, project, loader.cache.folder)


def _lines(forecast: Forecast) -> list[str]:
    return [
        f"{forecast.id} {_WORDS[forecast.fate]}",
        f"  event     {forecast.event}",
        *([f"  version   {forecast.version}"] if forecast.version and forecast.fate is not Fate.NEW else []),
        *([f"  why       {forecast.why}"] if forecast.why else []),
        *[f"  warning   {warning}" for warning in forecast.warnings],
    ]


def _of_doubt(forecast: Forecast) -> list[str]:
    return [
        f"{forecast.id} is in doubt, and other calls would wait for the operator until it is answered",
        f"  call      {forecast.event}",
        f"  why       {forecast.why}",
    ]


def _summary(outlook: Outlook) -> str:
    if not outlook.events:
        return "No event is unfinished."
    counts = Counter([each.fate for each in outlook.events])
    parts = [f"{counts[fate]:,} {words}" for fate, words in _TOTALS.items() if counts[fate]]
    return f"Of the unfinished events, {', '.join(parts)}."


def _as_json(outlook: Outlook) -> list[dict[str, object]]:
    """A refused start, or a warning of a history or a state, is an item with no event."""
    nothing: dict[str, object] = {"id": None, "event": None, "version": None, "fate": "refused", "warnings": []}
    refused = [{"agent_name": agent, **nothing, "why": why} for agent, why in outlook.refusals]
    refused += [{"agent_name": agent, **nothing, "fate": of, "why": why} for agent, of, why in outlook.warnings]
    events = [{"agent_name": each.id.rpartition("-")[0], **each._asdict()} for each in outlook.events]
    events += [{"agent_name": agent, **each._asdict()} for agent, each in outlook.doubts]
    return [*refused, *[each | {name: each[name] or None for name in ("version", "why")} for each in events]]
