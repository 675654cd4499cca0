"""What makes two messages in a mailbox the same one. Stores keep these hashes, so neither may change."""

import re
from hashlib import blake2b

from kavach.natives.mail.imap import Listed

# All that the sender wrote and a `Letter` shows. What servers add on the way differs between two copies of a message.
_WRITTEN = re.compile(
    rb"(?im)^(?:from|to|cc|reply-to|subject|date|message-id|in-reply-to|references|content-[a-z-]+):.*(?:\n[ \t].*)*+"
)
_ONLY_HEADERS = re.compile(rb"(?:(?:[!-9;-~]++:|[ \t])[^\r\n]*+(?:\n|\Z))*+")  # any other line would begin the text
_UNIQUE = re.compile(rb"(?im)^(?:date|message-id):")


def of_whole(data: bytes) -> str:
    """With no date and no id, equal words may be news each time. Then the servers' headers count too."""
    head, _, body = data.replace(b"\r\n", b"\n").partition(b"\n\n")
    written = b"\n".join(_WRITTEN.findall(head)) if _UNIQUE.search(head) and _ONLY_HEADERS.fullmatch(head) else head
    digest = blake2b(written + b"\n\n", digest_size=20)
    digest.update(body)
    return digest.hexdigest()


def of_start(message: Listed) -> str:
    """For one that is not downloaded. Its start has the headers of its own delivery, which no sender can forge."""
    return blake2b(b"%d " % message.size + message.start, digest_size=20, person=b"start").hexdigest()
