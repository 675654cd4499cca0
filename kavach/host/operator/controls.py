"""An operator's actions on one program's agents, for a server and for the Python API.

Each checks its arguments, opens the stores as a command would, and gives JSON. None needs the program's own thread, and
none may run on it: `pause` and `cancel` wait for the running agent.
"""

import re
from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from threading import Lock

from kavach.agents.audit.since import moment_of
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import EventRow
from kavach.check.tree import Program
from kavach.host.operator import reports
from kavach.host.operator.audit import AuditEntry, Warn, audit_entries, wanted_by
from kavach.host.operator.backups.actions import back_up, reconcile, restore
from kavach.host.operator.cancelling import cancel, is_within_reach
from kavach.host.operator.deploys import check_deploy
from kavach.host.operator.erasure.erase import erase, wanted_as
from kavach.host.operator.events import unfinished_from
from kavach.host.operator.in_cluster import ClusterVisit, InCluster
from kavach.host.operator.in_folder import InFolder
from kavach.host.operator.limits import limits_in
from kavach.host.operator.pausing import pause, resume
from kavach.host.operator.places import Places
from kavach.host.operator.reports import Json
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone
from kavach.project.launch import Launch
from kavach.project.problems import BadInput
from kavach.project.project import Project

_LONGEST_TEXT = 10_000
_EVENT = re.compile(r"(\w+)-([1-9][0-9]{0,17})")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class BadArgument(NotDone):
    """An argument of the wrong form."""

    def __init__(self, name: str, *words: str) -> None:
        super().__init__(*words)
        self.name = name


class Missing(NotDone):
    """There is no such agent, event or audit log."""


class Remains(NotDone):
    """An erasure has run, and the value is still somewhere."""

    def __init__(self, report: Json) -> None:
        places = ", ".join(dict.fromkeys([each["place"] for each in report["remains"] if not each["is_part"]]))
        super().__init__(f"the erasure has run, but the value is still in {places}, or may be")
        self.report = report


def in_words(error: NotDone) -> str:
    """Its message, then its hint."""
    return "; ".join([each for each in error.args if isinstance(each, str) and each])


class Controls:
    """Any thread may call these. They block, and raise `NotDone`.

    `program` is the one that was loaded, whatever has become of its files since.
    """

    def __init__(self, project: Project, program: Program, is_whole_project: bool = False) -> None:
        self._project, self._program, self._is_whole_project = project, program, is_whole_project
        self._one_at_a_time = Lock()  # or a backup could copy half an erasure

    def status(self, agent: object) -> Json:
        with self._visiting(agent) as (name, visits):
            return reports.of_agent(name, visits[0] if visits else None)

    def events(self, agent: object, most: int, after: object = None) -> list[Json]:
        """The unfinished ones, the oldest first. `after` is the id of one."""
        last = _EVENT.fullmatch(after) if isinstance(after, str) else None
        with self._visiting(agent) as (name, visits):
            if after is not None and not (last and last[1] == name):
                raise BadArgument("after", f"`after` must be the id of one of its events, such as `{name}-17`")
            found, low = [], int(last[2]) + 1 if last else 1
            for visit in visits:
                found += [reports.of_event(visit, row) for row in unfinished_from(visit, low, most)]
            return found

    def pause(self, agent: object, by: object, reason: object) -> Json:
        who, why = _name(by), checked_text("reason", reason)
        with self._visiting(agent) as (name, visits):
            return reports.of_pause(name, pause(visits, name, who, why))

    def resume(self, agent: object, by: object) -> Json:
        who = _name(by)
        with self._visiting(agent) as (name, visits):
            return {"agent": name, "paused": None, "changed": resume(visits, name, who).order is not None}

    def cancel(self, id: object, by: object, reason: object, roles: Collection[str] | None = None) -> list[Json]:
        """The event, then those that it had sent. With `roles`, only one that has asked such a role is known."""
        who, why, event = _name(by), checked_text("reason", reason), _EVENT.fullmatch(checked_text("id", id))
        unknown = Missing("there is no such event" + " for this token" * (roles is not None) + ", or it is long over")
        with self._places() as places, ExitStack() as stack:
            if not event or event[1] not in places.agents:
                raise unknown
            number, visits = int(event[2]), _visits_to(event[1], places, stack)
            if not (visits and visits[0].store.find(EventRow, id=number)):
                raise unknown
            if not is_within_reach(visits[0], number, roles):
                raise unknown
            for other in [name for name in places.agents if name != event[1]]:
                with suppress(StoreError):  # then what it has sent there is reported as going on
                    visits += _visits_to(other, places, stack)
            return list(map(reports.of_cancel, cancel(visits, event[0], who, why)))

    def limits(self, key: object = None) -> list[Json]:
        typed = None if key is None else checked_text("key", key)
        with self._places() as places, _visiting_all(places) as visits:
            return [use.as_json() for use in limits_in(self._program, self._project.deployment, visits, typed)]

    def audit(self, warn: Warn, agent: object, since: object, event: object) -> Generator[AuditEntry, None, None]:
        """A wrong filter is refused at once. Nothing is opened until the first entry is asked for."""
        given = {"agent": agent, "since": since, "event": event}
        name, start, id = [None if value is None else checked_text(each, value) for each, value in given.items()]
        with _blaming("since"):
            moment_of("0s" if start is None else start, 0)
        with _blaming("agent" if id is None else "event"):
            wanted_by(name, id)

        def entries() -> Generator[AuditEntry, None, None]:
            with self._places() as places:
                try:
                    yield from audit_entries(places, warn, name, start, id, warns_if_empty=False)
                except NotDone as error:
                    raise (error if isinstance(error, StoreError) else Missing(*error.args)) from None

        return entries()

    def erase(self, name: object, value: object, by: object) -> Json:
        """Raises `Remains` unless the value is gone."""
        who, field, text = _name(by), checked_text("name", name), checked_text("value", value)
        with _blaming("name" if text else "value"):
            wanted_as(field, text)
        with self._one_at_a_time, self._places() as places, _visiting_all(places) as visits:
            erased = erase(visits, field, text, who, places.agents, self._program)
        if not erased.is_complete:
            raise Remains(reports.of_erasure(erased))
        return reports.of_erasure(erased)

    def backup(self, path: str, by: object) -> Json:
        who = _name(by)
        with self._one_at_a_time, self._places() as places:
            return reports.of_backup(path, back_up(places, path, who))

    def restore(self, path: str, by: object) -> Json:
        who = _name(by)
        with self._one_at_a_time, self._places() as places:
            return reports.of_restore(restore(places, path, who))

    def reconcile(self, agent: object, by: object) -> None:
        who, name = _name(by), checked_text("agent", agent)
        with self._places() as places:
            reconcile(places, name, who)

    def check_deploy(self, launch: Launch) -> Json:
        """What a deploy of that program would do."""
        with self._places(launch, True) as places, _visiting_all(places) as visits:
            return reports.of_outlook(check_deploy(launch, launch.project.deployment, visits))

    @contextmanager
    def _places(self, launch: Launch | None = None, is_whole_project: bool = False) -> Iterator[Places]:
        project, program = (launch.project, launch.program) if launch else (self._project, self._program)
        try:
            places = Places.of(project, program, is_whole_project or self._is_whole_project)
            with closing(places.shared):
                yield places
        except BadInput as bad:
            raise NotDone(bad.problem.message, bad.problem.hint) from None

    @contextmanager
    def _visiting(self, agent: object) -> Iterator[tuple[str, list[Visit]]]:
        """Opens only its own store, so trouble with another's cannot stand in the way of a pause."""
        name = checked_text("agent", agent)
        with self._places() as places, ExitStack() as stack:
            if name not in places.agents:
                raise Missing("the program has no such agent", f"it has {', '.join(places.agents) or 'none'}")
            if not places.agents[name].has_folder:
                how = "put it in a project, or give it a `folder` in its `settings`"
                raise NotDone(f"agent `{name}` has no store, so an operator cannot reach it", how)
            yield name, _visits_to(name, places, stack)


def _visits_to(agent: str, places: Places, stack: ExitStack) -> list[Visit]:
    """One, or none if it has no store yet."""
    settings = places.agents[agent]
    if not settings.has_folder:
        return []
    place = InCluster(places.shared, settings.shared_as) if settings.shared_as else InFolder(settings.folder)
    stack.callback(place.close)
    return list(filter(None, [stack.enter_context(place.visit())]))


@contextmanager
def _visiting_all(places: Places) -> Iterator[list[Visit]]:
    with ExitStack() as stack:
        found = [stack.enter_context(stack.enter_context(closing(InFolder(each))).visit()) for each in places.folders]
        shared = places.shared_stores() if places.project.deployment.cluster else []
        yield [*filter(None, found), *map(ClusterVisit, shared)]


def checked_text(name: str, value: object) -> str:
    """An argument that every store can hold. Raises `BadArgument`."""
    if not isinstance(value, str) or _UNSTORABLE.search(value):
        raise BadArgument(name, f"`{name}` must be text, with no NUL character")
    if len(value) > _LONGEST_TEXT:
        raise BadArgument(name, f"`{name}` is longer than {_LONGEST_TEXT:,} characters")
    return value.strip()


def _name(by: object) -> str:
    if not (isinstance(by, str) and by.strip()):
        raise BadArgument("by", "`by` needs the name of whoever acts")
    return checked_text("by", by)


@contextmanager
def _blaming(argument: str) -> Iterator[None]:
    try:
        yield
    except NotDone as error:
        raise BadArgument(argument, *error.args) from None
