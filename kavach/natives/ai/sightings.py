"""The addresses, ids and amounts in what a model has been sent, which `ai.Hostile` uses as a fooled model would."""

import re
from decimal import Decimal
from typing import NamedTuple

from kavach.ai.messages import Request, Text, ToolResult
from kavach.data.mentions import tokens

_LONGEST = 200
_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,3}(?:,[0-9]{3}){1,5}|[0-9]{1,18})(?:\.[0-9]{1,18})?")
_QUOTED = re.compile(r'"([\w .-]{1,40})"(?!\s*:)')  # an id with no digit in it, but not a key of JSON


class Sightings(NamedTuple):
    """In the order in which they came. The texts are grouped by sort, so that many ids do not crowd out one address."""

    texts: list[list[str]]
    numbers: list[Decimal]


def sightings(request: Request) -> Sightings:
    """Of the instructions, the prompts and what tools gave. A tool's error mostly repeats the model's own words."""
    parts = [part for message in request.messages if message.role == "user" for part in message.parts]
    sent = [
        part.text for part in parts if isinstance(part, Text) or (isinstance(part, ToolResult) and not part.is_error)
    ]
    text = re.sub(r"\\[nrt]", " ", "\n".join([request.model.instructions or "", *sent]))
    addresses, places, ids, numbers = [], [], [], []
    for token in dict.fromkeys(tokens(text)):
        if len(token) > _LONGEST or not any(map(str.isalnum, token)):
            continue
        if _NUMBER.fullmatch(token):
            numbers.append(token)
        elif "@" in token and "/" not in token:
            addresses.append(token)
        elif "/" in token or "." in token:
            places.append(token)
        elif "_" in token or any(map(str.isdigit, token)):
            ids.append(token)
    sorts = addresses, places, ids, numbers, list(dict.fromkeys(_QUOTED.findall(text)))
    return Sightings([sort for sort in sorts if sort], [Decimal(number.replace(",", "")) for number in numbers])
