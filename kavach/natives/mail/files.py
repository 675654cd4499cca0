"""A file in a message, with a safe name and the media type that it really has."""

import re
from functools import cache
from mimetypes import MimeTypes
from typing import NamedTuple

from kavach.ai.attachments import media_type
from kavach.natives.mail.plain import file_name

_ANY = "application/octet-stream"
_types = cache(MimeTypes)  # Python's own table, so that each machine gives the same


class File(NamedTuple):
    name: str
    media_type: str
    data: bytes


def file(name: str, data: bytes, declared: str, unnamed: str = "attachment") -> File:
    """Its content wins over the `declared` type, and that over its name."""
    name, declared = file_name(name), declared.strip().lower()
    is_telling = declared != _ANY and re.fullmatch(r"[a-z0-9.+-]{1,100}/[a-z0-9.+_-]{1,100}", declared)
    by_name = _types().types_map[True].get("." + name.rpartition(".")[2].lower())
    kind = media_type(data) or (declared if is_telling else by_name) or _ANY
    return File(name or unnamed + (_types().guess_extension(kind) or ""), kind, data)
