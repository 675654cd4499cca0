"""Which files a model may be sent. Their first bytes say what they are."""

import re
from collections.abc import Sequence

from kavach.ai.messages import Attachment
from kavach.ai.settings import BadSetting

MOST_BYTES = 20_000_000  # for one ask too, so that as base64 they stay under the 32 MB that Anthropic takes
MOST_FILES = 100
TOO_LARGE = f"larger than the limit of {MOST_BYTES // 1_000_000} MB"
UNKNOWN_KIND = "not a PNG, JPEG, GIF, WebP or PDF file; put text in the prompt, and convert other files first"

_STARTS = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "application/pdf": rb"(?:\xef\xbb\xbf)?\s{0,1024}%PDF-",
}


def media_type(content: bytes) -> str | None:
    return next((kind for kind, start in _STARTS.items() if re.match(start, content, re.DOTALL)), None)


def checked(files: Sequence[tuple[str, bytes]]) -> tuple[Attachment, ...]:
    """The parts for one ask, from each file's name and content. Raises `BadSetting`."""
    if len(files) > MOST_FILES:
        raise BadSetting(f"there are {len(files)} `attachments`, and the limit is {MOST_FILES}")
    if sum([len(content) for _, content in files]) > MOST_BYTES:
        raise BadSetting(f"the `attachments` are together {TOO_LARGE}")
    parts = []
    for index, (name, content) in enumerate(files):
        kind = media_type(content)
        if kind is None:
            raise BadSetting(f"`attachments[{index}]` is {UNKNOWN_KIND}")
        parts.append(Attachment(kind, content, name))
    return tuple(parts)


def digest(content: bytes) -> str:
    from hashlib import sha256

    return sha256(content).hexdigest()


def described(part: Attachment) -> str:
    """What stands for the bytes wherever a call is shown or stored."""
    return f"{part.name} ({part.media_type}, {len(part.content)} bytes, SHA-256 {digest(part.content)})".lstrip()
