"""Files and letters as the values of a running program."""

from typing import TYPE_CHECKING

from kavach.ai.attachments import digest
from kavach.interp.machine import make
from kavach.interp.values import Record
from kavach.natives.mail.files import File
from kavach.natives.time import utc

if TYPE_CHECKING:
    from kavach.natives.mail.reading import Letter


def attachment_of(file: File) -> Record:
    return make("std.ai.Attachment", file.name, file.media_type, len(file.data), digest(file.data), file.data)


def letter_of(letter: "Letter") -> Record:
    date = utc(int(letter.date.timestamp()) * 1000) if letter.date else None
    fields = letter._asdict() | {"date": date, "attachments": list(map(attachment_of, letter.attachments))}
    return make("std.mail.Letter", *fields.values())
