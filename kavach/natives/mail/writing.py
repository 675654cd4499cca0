"""Writes a message to be sent. Addresses must be plain, and all other text is encoded, so none can add a header."""

import binascii
import re
from base64 import encodebytes
from collections.abc import Sequence
from email.header import Header
from email.message import Message
from email.policy import compat32
from email.utils import formatdate
from typing import NamedTuple

import idna

from kavach.natives.mail.files import File
from kavach.natives.mail.plain import on_one_line

MOST_RECIPIENTS = 100
MOST_BYTES = 35_000_000  # which base64 makes a little under the 50 MB that `mail.parse` reads
LONGEST_SUBJECT = 1_000

# No quotes, and no `%` or `!`, by which some servers pass a message on to another domain than the one after the `@`.
_ATOM = r"[A-Za-z0-9#$&'*+/=^_`{}~-]+"
_LOCAL = re.compile(rf"(?![-/]){_ATOM}(?:\.{_ATOM})*")
_DOMAIN = re.compile(r"(?:[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?\.)*[a-z](?:[a-z0-9-]{0,61}[a-z0-9])?")
_ID = re.compile(r"<[!-;=?-~]{1,900}>")
_POLICY = compat32.clone(linesep="\r\n", max_line_length=0)


class Invalid(Exception):
    """A message cannot be written as it was asked for."""


class Draft(NamedTuple):
    """A message whose addresses are `bare`. Blind copies are no part of it."""

    sender: str
    sender_name: str
    to: list[str]
    cc: list[str]
    subject: str
    text: str
    files: list[File]
    thread: list[str] | None  # the ids of the messages before it, if it is an answer


def bare(address: str) -> str:
    """As it goes in the envelope, with its domain in lower case and in ASCII."""
    local, _, domain = address.strip(" ").partition("@")
    try:
        domain = domain.lower() if domain.isascii() else idna.encode(domain, uts46=True).decode()
    except UnicodeError:
        domain = ""
    if len(local) > 64 or len(domain) > 253 or not (_LOCAL.fullmatch(local) and _DOMAIN.fullmatch(domain)):
        raise Invalid(f"{address[:100]!r} is not one bare address, such as `name@example.com`")
    return f"{local}@{domain}"


def named(sender: str) -> tuple[str, str]:
    """The address and the name in `Name <address>`, or in a bare address."""
    name, angle, address = sender.strip().rpartition("<")
    return bare(address.removesuffix(">") if angle else address), on_one_line(name).strip('"')


def written(draft: Draft, message_id: str) -> bytes:
    """In ASCII, with lines that end in CR LF and are short enough for any server."""
    message = _text(draft.text)
    if draft.files:
        text, message = message, Message()
        message["Content-Type"] = "multipart/mixed"
        message.set_payload([text, *map(_attached, draft.files)])
    message["MIME-Version"] = "1.0"
    message["Date"] = formatdate(usegmt=True)
    message["From"] = f"{_phrase(draft.sender_name)} <{draft.sender}>" if draft.sender_name else draft.sender
    message["To"] = ",\n ".join(draft.to) or "undisclosed-recipients:;"
    if draft.cc:
        message["Cc"] = ",\n ".join(draft.cc)
    message["Subject"] = draft.subject if _is_plain(draft.subject) else _encoded(draft.subject)
    message["Message-ID"] = message_id
    if thread := _usable(draft.thread or ()):
        message["In-Reply-To"] = thread[-1]
        message["References"] = "\n ".join(thread)
    message["Auto-Submitted"] = "auto-generated" if draft.thread is None else "auto-replied"
    message["X-Auto-Response-Suppress"] = "OOF, AutoReply"  # the same, to Exchange
    return message.as_bytes(policy=_POLICY)


def _usable(ids: Sequence[str]) -> list[str]:
    return [id for id in ids if _ID.fullmatch(id)]


def _is_plain(text: str) -> bool:
    """Text that looks like an encoded word is encoded too, or its reader would see other words than its approver."""
    return text.isascii() and "=?" not in text and len(text) < 900


def _encoded(text: str) -> str:
    return Header(text, "utf-8", header_name="Subject").encode()


def _phrase(name: str) -> str:
    return f'"{name}"' if _is_plain(name) and not re.search(r'["\\]', name) else _encoded(name)


def _text(text: str) -> Message:
    part = Message()
    part["Content-Type"] = "text/plain; charset=utf-8"
    part["Content-Transfer-Encoding"] = "quoted-printable"
    lines = re.sub("\r\n?", "\n", text).encode()
    part.set_payload(binascii.b2a_qp(lines).decode())
    return part


def _attached(file: File) -> Message:
    part = Message()
    is_container = file.media_type.startswith(("multipart/", "message/"))  # which may not be in base64
    part["Content-Type"] = "application/octet-stream" if is_container else file.media_type
    part["Content-Transfer-Encoding"] = "base64"
    name = file.name if _is_plain(file.name) else ("utf-8", "", file.name)
    part.add_header("Content-Disposition", "attachment", filename=name)
    part.set_payload(encodebytes(file.data).decode())
    return part
