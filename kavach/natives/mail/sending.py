"""`mail.send` as one call. Its arguments are what will really be sent, so rules and approvers judge just that."""

from functools import partial
from uuid import uuid4

from kavach.agents.digests import hash_of_value, hashed
from kavach.check.built_in import CALL_KEY, SMTP
from kavach.interp.effects import Call, perform
from kavach.interp.errors import Away, Failure
from kavach.interp.machine import current_machine, make
from kavach.interp.tasks.tasks import in_thread
from kavach.interp.values import Record, Value
from kavach.natives.mail import writing
from kavach.natives.mail.files import file
from kavach.natives.mail.plain import on_one_line
from kavach.natives.mail.records import attachment_of
from kavach.natives.mail.servers import BadAddress, Server, server_at
from kavach.natives.mail.writing import Draft, Invalid, bare


def send(
    given: Record,
    to: list[str],
    subject: str,
    text: str,
    cc: list[str],
    bcc: list[str],
    attachments: list[Record],
    answered: Record | None,
) -> Value:
    if answered and answered.get("is_automatic_reply"):
        raise _failure("WouldLoop")
    files = [file(each.get("name"), each.get("data"), each.get("media_type")) for each in attachments]
    thread = [*answered.get("references"), answered.get("message_id")] if answered else None
    try:
        server = server_at(given.get("url"), "smtp")
        to, cc, bcc = [list(dict.fromkeys(map(bare, each))) for each in (to, cc, bcc)]
        everyone = list(dict.fromkeys(to + cc + bcc))
        draft = Draft(*_sender(given.get("sender"), server), to, cc, on_one_line(subject), text, files, thread)
        _check_size(draft, everyone)
    except (BadAddress, Invalid) as why:
        raise _failure("Invalid", str(why)) from None
    # With no login in the call, a new password leaves it the same call to a replay and to a case in doubt.
    shown = make("std.mail.MailServer", server.address, given.get("sender") or draft.sender, "")
    arguments = [shown, everyone, draft.subject, text, cc, bcc, list(map(attachment_of, files)), answered]
    function = current_machine().program.library_functions["std.mail.send"]
    run = partial(_deliver, server, draft, everyone)
    return perform(Call(SMTP, "send", function, arguments, function.result, function.error, run))


def _sender(given: str, server: Server) -> tuple[str, str]:
    try:
        return writing.named(given or server.user)
    except Invalid:
        if given:
            raise
        raise Invalid('the server has no sender: write `MailServer(url, sender: "name@example.com")`') from None


def _check_size(draft: Draft, everyone: list[str]) -> None:
    if not 1 <= len(everyone) <= writing.MOST_RECIPIENTS:
        raise Invalid(f"a message needs from 1 to {writing.MOST_RECIPIENTS} recipients, and this has {len(everyone)}")
    if len(draft.subject) > writing.LONGEST_SUBJECT:
        raise Invalid(f"the subject is longer than {writing.LONGEST_SUBJECT:,} characters")
    if len(draft.text.encode()) + sum([len(each.data) for each in draft.files]) > writing.MOST_BYTES:
        raise Invalid(f"the text and the attachments are larger than {writing.MOST_BYTES // 1_000_000} MB")


def _deliver(server: Server, draft: Draft, everyone: list[str]) -> str:
    from kavach.natives.mail.smtp import Delivery, MaybeSent, NotSent

    message_id = _message_id(draft, everyone)
    delivery = Delivery(server, draft.sender, everyone)
    try:
        in_thread(lambda: delivery.run(writing.written(draft, message_id)))
    except NotSent as why:
        said = f"{server.address}: {why}"
        failure = _failure("Refused", why.code, said) if why.code else _failure("Unreachable", said)
        raise (Away(failure.value, f"the mail server {server.address}", str(why)) if why.is_away else failure) from None
    except MaybeSent as why:
        raise _failure("Unknown", f"{server.address} was sent all of {message_id}, and then: {why}") from None
    finally:
        delivery.cord.cut()  # so that a cancelled call sends nothing later
    return message_id


def _message_id(draft: Draft, everyone: list[str]) -> str:
    """In an agent it is the same for each repeat of the call. All that one implementation sends shares a call key."""
    key = perform(Call(CALL_KEY, "call_key", run=lambda: None))
    files = [hashed(each.name, attachment_of(each).get("sha256")) for each in draft.files]
    unique = hashed(key, hash_of_value([everyone, draft.subject, draft.text, files])) if key else uuid4().hex
    return f"<{unique}@{draft.sender.partition('@')[2]}>"


def _failure(variant: str, *fields: Value) -> Failure:
    return Failure(make(f"std.mail.MailError.{variant}", *fields))
