"""The task that stays connected to one mailbox while a server runs, and takes it up again after any trouble."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime

from kavach.agents.keys import Overtaken
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import NEVER
from kavach.agents.triggers import Trigger
from kavach.interp.effects import Direct
from kavach.interp.errors import NotDone
from kavach.interp.tasks.tasks import Task, detach, sleep
from kavach.natives.mail.imap import Folder, Session, Trouble
from kavach.natives.mail.intake import Intake, Settings, say
from kavach.natives.mail.pace import Pace
from kavach.natives.mail.servers import BadAddress, server_at

_FIRST_PAUSE = 1.0  # seconds, which double
_LONGEST_PAUSE = 60
_LONGEST_AFTER_LOGIN = 900  # since many wrong passwords lock an account
_PAGE = 200
_MOST_STRIKES = 3


def pollers_for(triggers: Sequence[Trigger], has_room: Callable[[], bool]) -> "list[MailboxPoller]":
    """Raises `NotDone` for settings that cannot work."""
    pollers, handlers = [], dict[tuple[str, str], str]()
    for trigger in triggers:
        settings, (agent, handler) = _settings_of(trigger), trigger.names
        if (other := handlers.setdefault((agent, settings.name), handler)) != handler:
            hint = "give it to one handler, or give each a folder of its own"
            raise NotDone(f"`{agent}.{other}` and `{agent}.{handler}` have the same mailbox", hint)
        pollers.append(MailboxPoller(trigger, settings, has_room))
    return pollers


def _settings_of(trigger: Trigger) -> Settings:
    try:
        server = server_at(trigger.settings.get("url"), "imap")
        if not (server.user and server.password):
            raise BadAddress("the server's address needs a user and a password, as in `imaps://USER:PASSWORD@HOST`")
    except BadAddress as why:
        raise NotDone(f"the mailbox of `{'.'.join(trigger.names)}` cannot be used: {why}") from None
    day = trigger.settings.get("since")
    since = int(datetime(day[0], day[1], day[2], tzinfo=UTC).timestamp()) * 1000 if day else NEVER
    return Settings(server, since, trigger.settings.get("max_bytes"))


class MailboxPoller:
    """A server's `Poller` for one mailbox."""

    def __init__(self, trigger: Trigger, settings: Settings, has_room: Callable[[], bool]) -> None:
        self.trigger = trigger
        self._server = settings.server
        self._intake = Intake(trigger, settings)
        self._pace = Pace(trigger.agent, has_room)
        self._task: Task | None = None
        self._trouble = ""  # the kind that it has told of, and that lasts
        self._failures = 0  # in a row
        self._fetching = 0  # the last UID of the page that it is at
        self._is_witnessed = False  # the server has just given another message than that one
        self._strikes: list[str] = []  # why it has then failed to give that one
        self._suspect = 0  # that one
        self._was_away = True  # it has not looked at the folder since its start, or since trouble that it has told of

    @property
    def is_up(self) -> bool:
        return not self._trouble

    def start(self) -> None:
        self._task = detach(self._run, Direct())

    def stop(self) -> None:
        while self._pace.is_posting:
            sleep(0.005)
        if self._task:
            self._task.cancel()

    def _run(self) -> None:
        while True:
            is_open, self._is_witnessed = False, False
            try:
                with suppress(Overtaken):
                    self._intake.load()
                with closing(Session(self._server)) as session:
                    session.open()
                    is_open = True
                    self._follow(session)
            except Trouble as trouble:
                if self._is_witnessed:
                    self._strikes.append(str(trouble))
                    sleep(_FIRST_PAUSE * (len(self._strikes) < _MOST_STRIKES))
                elif is_open and not self._failures:  # servers end connections now and then, which is no news
                    self._failures = 1
                    sleep(_FIRST_PAUSE / 10)
                elif trouble.is_login:
                    self._pause("login", f"{self._server.address}: {trouble}", _LONGEST_AFTER_LOGIN)
                else:
                    self._pause("server", f"{self._server.address}: {trouble}", _LONGEST_PAUSE)
            except StoreError as error:
                self._pause("store", str(error), _LONGEST_PAUSE)

    def _pause(self, kind: str, why: str, longest: int) -> None:
        if self._trouble != kind:
            say(f"warning: {self._intake.title} cannot be read for now, and will be caught up with. {why}")
        self._trouble, self._was_away = kind, True
        sleep(min(_FIRST_PAUSE * 2 ** min(max(self._failures - 1, 0), 20), longest))
        self._failures += 1

    def _has_worked(self) -> None:
        if self._trouble:
            say(f"Reading {self._intake.title} again.")
        self._trouble, self._failures, self._fetching, self._strikes = "", 0, 0, []

    def _follow(self, session: Session) -> None:
        while True:
            try:
                self._intake.load()
                folder = session.folder()
                if (after := self._intake.fit(folder)) < folder.highest:
                    self._catch_up(session, folder, after)
                else:
                    self._was_away = False
                    self._has_worked()
                    session.wait_for_news()
            except Overtaken:
                self._is_witnessed = False
                self._has_worked()
                sleep(_FIRST_PAUSE)  # another server is at it

    def _catch_up(self, session: Session, folder: Folder, after: int) -> None:
        (uids, until), failed = session.uids(folder, after), self._fetching
        if self._was_away:
            self._intake.tell_of_gaps(uids, until)
            self._was_away = False
        suspects = [uid for uid in uids if uid <= failed]  # of the page that failed, which go one at a time
        others = [uid for uid in uids if uid > failed]
        for uid in suspects:
            self._take_suspect(session, uid, uids[-1])
        for at in range(0, len(others), _PAGE):
            page = others[at : at + _PAGE]
            self._fetching = page[-1]
            self._intake.take(session, session.listed(page), page[-1], self._pace)
            self._has_worked()
        self._intake.take(session, [], until, self._pace)

    def _take_suspect(self, session: Session, uid: int, newest: int) -> None:
        """It is given up only if the server fails on it again and again, each time just after it gave a later one."""
        if self._suspect != uid:
            self._suspect, self._strikes = uid, []
        if len(self._strikes) >= _MOST_STRIKES:
            self._intake.give_up(uid, self._strikes[-1])
        else:
            self._is_witnessed = newest != uid and bool(session.listed([newest]))
            self._intake.take(session, session.listed([uid]), uid, self._pace)
        self._is_witnessed = False
