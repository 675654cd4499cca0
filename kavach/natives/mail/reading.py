"""Reads a message as a mail program shows it: one text, and the files beside it. It needs no running program."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import NamedTuple

from kavach.natives.mail import headers
from kavach.natives.mail.charsets import decoded
from kavach.natives.mail.files import File, file
from kavach.natives.mail.parts import Part, Splitter
from kavach.natives.mail.problems import TooLarge, Unreadable

QUICK_BYTES = 20_000  # no message of this size takes long to read
_LONGEST_TEXT = 1_000_000
_LONGEST_HTML = 10_000_000
_MOST_TAGS = 200_000
_LONGEST_STAND_IN = 200  # a plain text that only says to look at the HTML
_MOST_REFERENCES = 20
_USUAL_HEADERS = ("from", "to", "subject", "date", "message-id", "content-type", "received")
_MESSAGES = ("message/rfc822", "message/global")
_TEXTS = ("text/plain", "text/rfc822-headers", "message/delivery-status", "message/disposition-notification")
_SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
_SEALED = ("application/pkcs7-mime", "application/x-pkcs7-mime")
_ENCRYPTED = "it is encrypted"


class Letter(NamedTuple):
    """The fields of `std.mail.Letter`, in order."""

    sender: str
    sender_name: str
    to: list[str]
    cc: list[str]
    reply_to: list[str]
    subject: str
    date: datetime | None
    text: str
    attachments: list[File]
    message_id: str
    references: list[str]
    is_automatic: bool
    is_automatic_reply: bool


class _Text(NamedTuple):
    """A piece of a message's text, which is worked out only if it is the alternative that is shown."""

    read: Callable[[], str]
    is_html: bool = False


def read(data: bytes) -> Letter:
    """Raises `Unreadable`."""
    reader = _Reader()
    try:
        message = reader.splitter.split(data)
        if not any(name in message for name in _USUAL_HEADERS):
            raise Unreadable("it does not begin with the headers of a message")
        text = _joined(reader.texts(message))
    except (ValueError, TypeError, LookupError) as error:  # which `email` lets through for some broken parameters
        raise Unreadable("it is damaged") from error
    senders = _addresses(message, "from")
    sender = senders[0] if len(senders) == 1 else headers.Named("", "")
    to, cc, reply_to = [
        [each.address for each in _addresses(message, name) if each.address] for name in ("to", "cc", "reply-to")
    ]
    answered = headers.ids(message.header("in-reply-to"))[:1]
    thread = [id for id in headers.ids(message.header("references")) if id not in answered] + answered
    return Letter(
        *sender,
        to,
        cc,
        reply_to,
        headers.text(message.header("subject")),
        headers.moment(message.header("date")),
        text,
        reader.files,
        next(iter(headers.ids(f"<{message.header('message-id').strip()}>")), ""),
        thread[:1] + thread[1:][1 - _MOST_REFERENCES :],
        *_automatic(message),
    )


def _addresses(message: Part, name: str) -> list[headers.Named]:
    return [each for value in message.headers(name) for each in headers.addresses(value)]


def _automatic(message: Part) -> tuple[bool, bool]:
    """Whether a program sent it, and whether as an answer."""
    submitted = re.split(r"[\s;(]", message.header("auto-submitted").strip().lower())[0]
    precedence = message.header("precedence").strip().lower()
    is_bounce = message.kind == "multipart/report" or message.header("return-path").strip() == "<>"
    is_reply = is_bounce or submitted == "auto-replied" or precedence == "auto_reply" or "x-autoreply" in message
    return is_reply or submitted not in ("", "no") or precedence in ("bulk", "junk", "list"), is_reply


def _joined(texts: list[_Text]) -> str:
    pieces, length = [], 0
    for text in texts:
        pieces.append(text.read().rstrip().lstrip("\n"))
        length += len(pieces[-1])
        if length > _LONGEST_TEXT:
            raise TooLarge(f"its text is longer than {_LONGEST_TEXT:,} characters")
    return "\n\n".join(filter(None, pieces))


class _Reader:
    """Walks the parts of one message, and gathers its files."""

    def __init__(self) -> None:
        self.splitter = Splitter()
        self.files: list[File] = []
        self._html_bytes = self._tags = 0

    def texts(self, part: Part) -> list[_Text]:
        kind = part.kind
        if kind == "multipart/encrypted" and part.depth == 0:
            raise Unreadable(_ENCRYPTED)
        if part.parts:
            inner = [each for each in part.parts if not (kind == "multipart/signed" and each.kind in _SIGNATURES)]
            found = list(map(self.texts, inner))
            return _best(found) if kind == "multipart/alternative" else [text for each in found for text in each]
        name = headers.text(part.parameter("filename", "content-disposition") or part.parameter("name"))
        data = part.content()
        if kind in _MESSAGES or name.lower().endswith(".eml"):
            forwarded = self.splitter.split(data, part.depth + 1)
            return [_Text(partial(_heading, forwarded)), *self.texts(forwarded)]
        if kind in _SEALED and (signed := _signed_content(data)) is not None:
            return self.texts(self.splitter.split(signed, part.depth + 1))
        if kind in _SEALED and part.depth == 0:
            raise Unreadable(_ENCRYPTED)
        if not name and part.get_content_disposition() != "attachment":
            if kind == "text/html":
                return [_Text(partial(self._html, data, part.parameter("charset")), is_html=True)]
            if kind in _TEXTS:
                return [_Text(partial(_plain, part, data))]
            if kind.startswith("multipart/"):
                raise Unreadable("its parts cannot be told apart")
        self.files.append(file(name, data, kind, f"attachment-{len(self.files) + 1}"))
        return []

    def _html(self, data: bytes, label: str) -> str:
        from kavach.natives.mail.html import as_text

        self._html_bytes += len(data)
        if self._html_bytes > _LONGEST_HTML:
            raise TooLarge(f"its HTML is larger than {_LONGEST_HTML // 1_000_000} MB")
        in_page = re.search(rb"(?i)<meta[^>]{0,200}charset=[\"']?([\w-]+)", data[:4096])
        source = decoded(data, label or (in_page[1].decode() if in_page else ""))
        self._tags += source.count("<")
        if self._tags > _MOST_TAGS:
            raise TooLarge(f"its HTML has more than {_MOST_TAGS:,} tags")
        return as_text(source)


def _best(alternatives: list[list[_Text]]) -> list[_Text]:
    """The plain one, unless it is empty or only stands in for the HTML."""
    plain = next((each for each in alternatives if each and not any(text.is_html for text in each)), [])
    rich = next((each for each in reversed(alternatives) if any(text.is_html for text in each)), [])

    def choose() -> str:
        text = _joined(plain)
        other = _joined(rich) if len(text) < _LONGEST_STAND_IN else ""
        return other if len(other) > 2 * len(text) else text

    return [_Text(choose)] if plain and rich else plain or rich


def _heading(forwarded: Part) -> str:
    shown = [(name, headers.text(forwarded.header(name))) for name in ("From", "Date", "Subject", "To")]
    return "\n".join(["---------- Forwarded message ----------", *[f"{name}: {text}" for name, text in shown if text]])


def _plain(part: Part, data: bytes) -> str:
    text = decoded(data, part.parameter("charset")).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    if len(text) > _LONGEST_TEXT or part.parameter("format").lower() != "flowed":
        return text
    return _unflowed(text, deletes_space=part.parameter("delsp").lower() == "yes")


def _unflowed(text: str, deletes_space: bool) -> str:
    """Joins the lines that the sender's program broke, which end in a space (RFC 3676)."""
    pieces: list[str] = []
    open_at: int | None = None  # how deeply the last line was quoted, if it goes on
    for line in text.split("\n"):
        depth = len(line) - len(line.lstrip(">"))
        line = line[depth:].removeprefix(" ")
        if open_at != depth or line == "-- ":
            pieces.append("\n" + ">" * depth + " " * bool(depth and line))
        open_at = depth if line.endswith(" ") and line != "-- " else None
        pieces.append(line[:-1] if open_at is not None and deletes_space else line)
    return "".join(pieces)[1:]


def _signed_content(data: bytes) -> bytes | None:
    """The message that an S/MIME signature wraps, if that is what this is. The signature is not checked."""
    from asn1crypto.cms import ContentInfo

    try:
        wrapper = ContentInfo.load(data)
        if wrapper["content_type"].native != "signed_data":
            return None
        content = wrapper["content"]["encap_content_info"]["content"].native
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None
    return content if isinstance(content, bytes) else None
