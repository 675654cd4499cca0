"""The natives of `std.mail`."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from threading import Thread
from typing import TypeVar

from kavach.ai.attachments import media_type
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.values import Record, Value
from kavach.natives.mail import sending
from kavach.natives.mail.fake import FakeMail, Outboxes
from kavach.natives.mail.files import file
from kavach.natives.mail.problems import Unreadable
from kavach.natives.mail.records import attachment_of, letter_of
from kavach.natives.mail.servers import BadAddress, server_at
from kavach.natives.registry import native

T = TypeVar("T")

_SLICE_SECONDS = 0.005

native("std.mail.send", composite=True)(sending.send)


@native("std.mail.parse")
def parse(data: bytes) -> Record:
    from kavach.natives.mail.reading import QUICK_BYTES, read

    try:
        return letter_of(_giving_way(partial(read, data)) if len(data) > QUICK_BYTES else read(data))
    except Unreadable as why:
        raise Failure(make(f"std.mail.LetterError.{type(why).__name__}", str(why))) from None


def _giving_way(work: Callable[[], T]) -> T:
    """Gives way to other events as a loop does. A wait in `in_thread` would reorder the tasks of its own."""
    future, stack = Future[T](), current_machine().stack

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    while not wait([future], _SLICE_SECONDS).done:
        if stack.alarm:
            stack.answer()
    return future.result()


@native("std.mail.Letter.documents")
def documents(letter: Record) -> list[Record]:
    return [each for each in letter.get("attachments") if media_type(each.get("data"))]


@native("std.mail.attachment")
def attachment(name: str, data: bytes, media_type: str) -> Record:
    return attachment_of(file(name, data, media_type))


@native("std.mail.content")
def content(attachment: Record) -> Value:
    return attachment.get("data")


@native("std.mail.MailServer.new")
def new_server(url: str, sender: str) -> Record:
    try:
        address = server_at(url, "smtp").address
    except BadAddress:
        address = ""  # `send` says what is wrong
    return make("std.mail.MailServer", address, sender, url)


@native("std.mail.Fake.new")
def fake(rule: Callable[[Record], None] | None) -> Value:
    return FakeMail(rule)


@native("std.mail.sent")
def sent() -> list[Record]:
    faked = current_machine().local(Outboxes)
    if not faked:
        raise Panic("only a test has `mail.sent`", hint="give the test `with Smtp = mail.Fake()`")
    return list(faked[-1])
