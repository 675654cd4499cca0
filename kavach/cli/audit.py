"""`kavach audit`."""

import json
from argparse import Namespace
from contextlib import closing

from kavach.agents.audit.entries import as_line
from kavach.cli.terminal import Terminal
from kavach.host.operator.places import Places
from kavach.interp.errors import NotDone

_FORMATS = {"text": "Text", "json": "JsonLines"}


def run(options: Namespace, terminal: Terminal) -> None:
    places, agent, is_empty = Places(options.project or options.file), options.agent, True
    if places.project.deployment.cluster is None:
        files = [f"`{settings.audit_file}`" for settings in places.agents.values() if settings.audit_file]
        hint = f"read {' and '.join(files)}" if files else "an agent has one if its `settings` have an `audit`"
        raise NotDone("without a `[cluster]`, an audit log is a file", hint)
    if agent is not None and places.program is not None and agent not in places.agents:
        raise NotDone(f"the program has no agent `{agent}`", f"it has {', '.join(places.agents) or 'none'}")
    formats = {settings.shared_as: settings.audit_format for settings in places.agents.values()}
    with closing(places.shared):
        for store in places.shared_stores():
            format = _FORMATS.get(options.format) or formats.get(store.name, "Text")
            for fields in map(json.loads, store.audit()):
                if agent in (None, fields["agent"]):
                    terminal.write(as_line(fields, format) + "\n")
                    is_empty = False
    if is_empty:
        terminal.say("There is no entry. An agent makes them if its `settings` have an `audit`.")
