"""The natives behind a rule's tests of a path or an address."""

from collections.abc import Collection

from kavach.agents.gate.places import judged
from kavach.natives.registry import native


@native("place_equals")
def equals(left: str | None, right: str | None) -> bool:
    if left is None or right is None or left == right:
        return left == right
    one, other = judged(left), judged(right)
    if one and other:  # each is where it led when its call was made
        return not one.names.isdisjoint(other.names)
    return one.equals(right) if one else other is not None and other.equals(left)


@native("place_is_among")
def is_among(texts: Collection[str], text: str) -> bool:
    return text in texts or any(equals(each, text) for each in texts)


@native("place_starts_with")
def starts_with(text: str, prefix: str) -> bool:
    return text.startswith(prefix) or ((place := judged(text)) is not None and place.starts_with(prefix))


@native("place_ends_with")
def ends_with(text: str, suffix: str) -> bool:
    return text.endswith(suffix) or ((place := judged(text)) is not None and place.ends_with(suffix))


@native("place_contains")
def contains(text: str, part: str) -> bool:
    return part in text or ((place := judged(text)) is not None and place.contains(part))
