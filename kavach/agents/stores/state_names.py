"""What a store records of an agent's states. A rename changes that record, and no entry."""

import json
from collections.abc import Collection, Mapping, Sequence

from kavach.named_tuple import NamedTuple


class StoredState(NamedTuple):
    """What is known of the entries under one name."""

    name: str  # in their rows
    title: str  # as the program declares it
    former_titles: Sequence[str] = ()
    type: str = ""  # as it was last declared
    shape: str = ""  # a hash of all that decides whether an entry fits that type
    fields: Mapping[str, Sequence[str]] = {}  # of each record and variant in it
    is_declared: bool = True  # by the program that started last


def stored_as(title: str, declared: Collection[str], stored: Sequence[StoredState]) -> StoredState | None:
    """The record of a state, for a version of the program that has `declared` these. It may be from before a rename."""
    renamed = [each for each in stored if title in each.former_titles and each.title not in declared]
    return next(iter(renamed + [each for each in stored if each.title == title]), None)


def states_in(record: str) -> list[StoredState]:
    """From the JSON of the record of a program."""
    return [StoredState(*parts) for parts in json.loads(record).get("states", ())]
