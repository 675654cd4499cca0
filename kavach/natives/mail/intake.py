"""Makes one event of each new message in a mailbox. The rule is the same on one machine and in a cluster.

The store has a `Position`, which says how far the folder has been read, and a `SeenMail` for each message that has been
dealt with. Both commit with the message's event, and only if the position is still the one that this process read. So
no crash and no other server can lose a message or double it. The position only saves work: whenever the UIDs stop
meaning what they did, the folder is read again from its start, and each message is known by its content.
"""

import json
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from kavach.agents.digests import hashed
from kavach.agents.journal.outcomes import Unreadable as Unstorable
from kavach.agents.keys import Conflict, Swap
from kavach.agents.stores import Store
from kavach.agents.stores.origins import Origin
from kavach.agents.stores.rows import KEPT_FOR_MS, NEVER, Declared
from kavach.agents.stores.seen_mail import POSITION, SeenMail
from kavach.agents.triggers import Trigger
from kavach.agents.wording import one_line, when
from kavach.interp.errors import Panic
from kavach.interp.tasks.tasks import current, in_thread
from kavach.natives.mail import identity
from kavach.natives.mail.imap import Folder, Listed, Session
from kavach.natives.mail.pace import Pace
from kavach.natives.mail.problems import Unreadable
from kavach.natives.mail.reading import QUICK_BYTES, Letter, read
from kavach.natives.mail.records import letter_of
from kavach.natives.mail.servers import Server

_CLOCKS_DIFFER_MS = 300_000
_MOST_GAPS = 10


class Settings(NamedTuple):
    """Those of a `Mailbox`."""

    server: Server
    since: int  # `NEVER` if it has none
    max_bytes: int

    @property
    def name(self) -> str:
        """The same with another password, port or scheme."""
        folder = self.server.folder if self.server.folder.upper() not in ("", "INBOX") else "INBOX"
        return hashed(self.server.user.lower(), self.server.host, folder)


class Position(NamedTuple):
    """How far a folder has been read."""

    began: int  # the time of the very first start
    met: int = 0  # when the server first answered
    since: int = NEVER  # the earliest that a `Mailbox` has had
    validity: int = 0
    highest: int = 0  # the last UID that was there when the folder was first seen with this validity
    is_first: bool = True  # that was when the server first answered
    after: int = 0  # each message up to this UID has been dealt with
    reached: int = 0  # the highest that `after` has been, before the folder was read again
    too_large: int = NEVER  # the smallest size for which a message has been left, since the folder was read again
    again_from: int = NEVER  # what `too_large` was before that

    @property
    def known(self) -> int:
        """A message with a higher UID has been put in the folder since it was last read."""
        return max(self.highest, self.reached, self.after)

    def rewound(self) -> "Position":
        return self._replace(after=0, reached=self.known)

    def is_old(self, message: Listed) -> bool:
        """Whether it is from before the very first start. Only what was not there at first goes by its date alone."""
        if message.arrived >= self.since:
            return False
        if self.is_first and message.uid <= self.highest:
            return not self.began <= message.arrived <= self.met
        return message.arrived < self.began - _CLOCKS_DIFFER_MS


def say(words: str) -> None:
    scheduler = current().scheduler
    scheduler.console.write_error(one_line(scheduler.hide(words)) + "\n")


class Intake:
    """One mailbox of one handler. Its methods may raise `Trouble`, `StoreError`, and `Overtaken` to begin again."""

    def __init__(self, trigger: Trigger, settings: Settings) -> None:
        self._agent, self._handler, self._settings = trigger.agent, trigger.handler, settings
        self._name = settings.name
        self.title = f"the mailbox of `{'.'.join(trigger.names)}`"
        self._stored = ""
        self._position = Position(0)

    def load(self) -> None:
        """Reads the position. The very first start is noted before the server is asked, which may be away."""
        rows = self._agent.read_events(lambda store: store.find(Declared, name=POSITION + self._name))
        if rows:
            self._stored, self._position = rows[0].value, Position(**json.loads(rows[0].value))
        else:
            self._stored = ""
            self._move(Position(self._agent.time_of_day()))

    def fit(self, folder: Folder) -> int:
        """Fits the position to the folder as it has been since `load`, and gives the UID after which to go on."""
        at, since = self._position, min(self._position.since, self._settings.since)
        renewed = at._replace(since=since, validity=folder.validity, highest=folder.highest, after=0, reached=0)
        if not at.met:
            self._move(renewed._replace(met=self._agent.time_of_day()))
            say(self._first_words(folder))
        elif at.validity != folder.validity or folder.highest < at.after:
            self._move(renewed._replace(is_first=False))
            say(f"The server has renumbered {self.title}, so it is read again. No message makes a second event.")
        elif since < at.since:
            self._move(at.rewound()._replace(since=since))
            say(f"Looking through {self.title} for the messages that were left and arrived since {when(since)}.")
        elif at.too_large <= self._settings.max_bytes:
            self._move(at.rewound()._replace(too_large=NEVER, again_from=at.too_large))
            say(f"Looking through {self.title} for the messages that were too large in the last 30 days.")
        return self._position.after

    def _first_words(self, folder: Folder) -> str:
        at = self._position
        words = f"This is the first start of {self.title}, which has {folder.messages:,} message"
        left = f" Those that arrived before {when(min(at.began, at.since))} are left alone."
        how = " To take some of them, give the `Mailbox` a `since` date." * (at.since == NEVER)
        return f"{words}{'s' * (folder.messages != 1)}.{(left + how) * bool(folder.messages)}"

    def take(self, session: Session, page: list[Listed], until: int, pace: Pace) -> None:
        """Deals with these messages, which are all that are there up to the UID `until`."""
        starts = [self._hash(identity.of_start(message)) for message in page]
        seen, old = self._agent.read_events(partial(_seen, starts)), dict[str, SeenMail]()
        for message, hash in zip(page, starts, strict=True):
            at, mark = self._position, seen.get(hash)
            if mark and not self._is_tried_again(message, mark):
                continue
            if at.is_old(message) and message.uid <= at.highest:
                seen[hash] = old[hash] = SeenMail(hash, message.arrived, is_old=1)
                continue
            if old:
                self._pass(message.uid - 1, list(old.values()))
                old.clear()
            if at.is_old(message):
                why = "it arrived before the first start, and was put there later. To have it handled, forward it"
                seen[hash] = self._report(message, why, is_old=True)
            elif message.size > self._settings.max_bytes:
                seen[hash] = self._report_size(message, message.size)
            elif (data := session.content(message, self._settings.max_bytes)) is None:
                continue
            elif len(data) > self._settings.max_bytes:
                seen[hash] = self._report_size(message, len(data))
            else:
                self._take_whole(message, data, pace, mark)
        self._pass(until, list(old.values()))

    def _is_tried_again(self, message: Listed, mark: SeenMail) -> bool:
        """Only once a person has asked for it: with `since` or `max_bytes`, or by putting it in the folder again."""
        at = self._position
        if mark.is_old:
            return mark.arrived >= at.since
        is_recent = mark.reported > self._agent.time_of_day() - KEPT_FOR_MS
        return bool(mark.reported) and (message.uid > at.known or (is_recent and message.size >= at.again_from))

    def tell_of_gaps(self, uids: list[int], until: int) -> None:
        """`uids` are all that are there up to `until`. Some servers skip UIDs, so this is no report, only a hint."""
        known = self._position.known
        ends = [known, *[uid for uid in uids if uid > known], until + 1]
        if gaps := [(low + 1, high - 1) for low, high in pairwise(ends) if high - low > 1]:
            shown = ", ".join([f"{low} to {high}" if low < high else str(low) for low, high in gaps[:_MOST_GAPS]])
            say(
                f"Unless the server skips UIDs, mail was moved or deleted from {self.title} before it was read: "
                f"there is no UID {shown}{' and more' * (len(gaps) > _MOST_GAPS)}. To have it handled, put it back."
            )

    def give_up(self, uid: int, why: str) -> None:
        """For a message that the server will not give."""
        hash, now = self._hash(f"{self._position.validity} {uid}"), self._agent.time_of_day()
        self._tell(uid, SeenMail(hash, 0, 0, self._handler.name, now, f"UID {uid}: the server cannot give it: {why}"))

    def _take_whole(self, message: Listed, data: bytes, pace: Pace, earlier: SeenMail | None) -> None:
        """A report is kept under the hash of a message's start. The hash of the whole says that it has its event."""
        id = identity.of_whole(data)
        withdrawn = [SeenMail(earlier.hash, earlier.arrived)] if earlier and earlier.reported else []
        if self._agent.read_events(partial(_seen, [hash := self._hash(id)])):
            if withdrawn:
                self._pass(message.uid, withdrawn)
            return
        try:
            letter = _read(data)
        except Unreadable as why:
            self._report(message, str(why))
            return
        moved, marks = self._position._replace(after=message.uid), [SeenMail(hash, message.arrived), *withdrawn]
        swap = self._swap(moved, marks)
        send = partial(self._agent.post, self._handler, [letter_of(letter)], Origin.MAILBOX, id, swap)
        try:
            found = pace.post(send, len(data))
        except (Panic, Unstorable):  # whose words could quote the message
            self._report(message, "the handler's key cannot be worked out for it")
            return
        if isinstance(found, Conflict):
            self._report(message, "another message has had its key, so it does not run")
        elif found.is_new:
            self._stored, self._position = swap.new, moved
        else:
            self._move(moved, marks)

    def _report_size(self, message: Listed, size: int) -> SeenMail:
        return self._report(message, f"it is larger than the `max_bytes` of {self._settings.max_bytes:,}", size=size)

    def _report(self, message: Listed, why: str, is_old: bool = False, size: int = NEVER) -> SeenMail:
        hash = self._hash(identity.of_start(message))
        note = f"UID {message.uid}, {message.size:,} bytes, arrived {when(message.arrived)}: {why}"
        mark = SeenMail(hash, message.arrived, int(is_old), self._handler.name, self._agent.time_of_day(), note)
        self._tell(message.uid, mark, size)
        return mark

    def _tell(self, uid: int, mark: SeenMail, too_large: int = NEVER) -> None:
        self._move(self._position._replace(after=uid, too_large=min(self._position.too_large, too_large)), [mark])
        say(f"warning: a message in {self.title} makes no event. {mark.note}")

    def _pass(self, uid: int, marks: Sequence[SeenMail]) -> None:
        if marks or uid > self._position.after:
            self._move(self._position._replace(after=uid), marks)

    def _move(self, position: Position, marks: Sequence[SeenMail] = ()) -> None:
        self._agent.swap(swap := self._swap(position, marks))
        self._stored, self._position = swap.new, position

    def _swap(self, position: Position, marks: Sequence[SeenMail]) -> Swap:
        return Swap(POSITION + self._name, self._stored, json.dumps(position._asdict()), tuple(marks))

    def _hash(self, id: str) -> str:
        return hashed(self._name, id)


def _seen(hashes: list[str], store: Store) -> dict[str, SeenMail]:
    return {row.hash: row for hash in hashes for row in store.find(SeenMail, hash=hash)}


def _read(data: bytes) -> Letter:
    """A large one is read in a thread, so that the server goes on answering. No fault may stop the mail behind it."""
    try:
        return in_thread(partial(read, data)) if len(data) > QUICK_BYTES else read(data)
    except Unreadable:
        raise
    except Exception as error:
        raise Unreadable(f"reading it failed with {type(error).__name__}") from None
