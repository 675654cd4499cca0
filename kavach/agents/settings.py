"""An agent's `settings`, with the defaults of the place where it runs filled in."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from kavach.check.types import Kind
from kavach.interp.values import Record
from kavach.named_tuple import NamedTuple

HISTORY = 1_000


class Cluster(NamedTuple):
    """The `[cluster]` of `kavach.toml`."""

    package: str  # keeps the agents of two projects apart in one database
    temporal: str = "localhost:7233"
    postgres_env: str = "DATABASE_URL"
    heartbeat: int = 10  # seconds of silence after which a worker is replaced


class Notify(NamedTuple):
    """The `[notify]` of `kavach.toml`."""

    roles: tuple[tuple[str, str], ...]  # each with the variable that holds its addresses
    page: str | None = None  # where people answer


class Deployment(NamedTuple):
    """Where a program's agents live."""

    root: str = ""  # paths in settings are relative to it
    in_project: bool = False
    agents_folder: str = "agents"
    otlp: str | None = None  # the collector of `[log.otlp]`
    history: int = HISTORY  # how many ended events of each agent keep their timelines
    program: str = ""  # what an operator's command needs at its end to find them: nothing, or a space and a path
    temporary: bool = False  # in a test or a dry run, which keep nothing
    dry_run: bool = False
    ask_person: Callable[[str], str | None] | None = None  # puts a question at the terminal, if there is one
    cluster: Cluster | None = None
    resends: str | None = None  # "stop", "resume" or "fresh": for when `main` repeats a send of an unfinished run
    notify: Notify | None = None

    @property
    def server_folder(self) -> str:
        """Holds a server's tokens and results. No agent can have its name."""
        return os.path.abspath(os.path.join(self.root, self.agents_folder, ".serve"))


class Settings(NamedTuple):
    """The settings of one agent, as plain values. A variant, such as its `mode`, is given by its name."""

    folder: str
    has_folder: bool  # whether it has a store there
    state: bool
    journal: bool
    mode: str
    under_way: str
    audit_file: str | None
    audit_format: str
    otlp: bool
    shared_as: str | None  # the name of its store in the cluster, which it then has in place of the folder's


def written_settings(record: Record) -> dict[str, Any]:
    """The fields of an `AgentSettings` or an `Audit` that are not `none`, as plain values."""
    fields = {
        field.name: value for field, value in zip(record.variant.fields, record, strict=True) if value is not None
    }
    for name, value in fields.items():
        if isinstance(value, Record):
            fields[name] = value.variant.name if value.variant.owner.kind is Kind.UNION else written_settings(value)
    return fields


def problem(written: Mapping[str, Any]) -> str | None:
    for name, path in (("folder", written.get("folder")), ("file", written.get("audit", {}).get("file"))):
        if path is not None and (not path.strip() or "\0" in path):
            return f"`{name}` must be a path"
    return None


def settings_of(name: str, written: Mapping[str, Any], deployment: Deployment) -> Settings:
    keeps = deployment.in_project or "folder" in written
    folder = os.path.join(deployment.root, written.get("folder", os.path.join(deployment.agents_folder, name)))
    state, journal = written.get("state", keeps), written.get("journal", keeps)
    audit = written.get("audit", {})
    file = os.path.join(deployment.root, audit["file"]) if "file" in audit else os.path.join(folder, "audit.log")
    has_folder = state or journal or "folder" in written
    shared_as = deployment.cluster and f"{deployment.cluster.package}/{os.path.normpath(written.get('folder', name))}"
    return Settings(
        os.path.normpath(folder),
        has_folder,
        state,
        journal,
        written.get("mode", "Enforce"),
        written.get("asks_under_way", "Average"),
        os.path.normpath(file) if "audit" in written else None,
        audit.get("format", "Text"),
        audit.get("otlp", False),
        shared_as if has_folder else None,
    )
