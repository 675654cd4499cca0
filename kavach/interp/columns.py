"""Columns: the parts of a large value, gathered by their Python class so that each can be handled in bulk.

A list of 10,000 records has a column for each field. Work on a column is a few calls into Python's own loops, where a
walk would take a step for each of its values.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from kavach.interp.equality import from_key
from kavach.interp.values import ErrorValue, Record, Value

FEWEST = 16  # a shorter list is quicker to walk
DEEPEST = 16  # levels that are written as columns. Each copies the text of those below it


class Column(list[Value]):
    """What several values hold in the same place."""

    __slots__ = ()


def columns_in(value: Value, opens: Callable[[type[Record]], object] = bool) -> Iterator[tuple[type, Sequence[Value]]]:
    """The value and all that is inside it, at any depth, in columns of one class each.

    `opens` says whether to look inside many records of a class.
    """
    pending: list[Sequence[Value]] = [[value]]
    while pending:
        for kind, values in _by_class(pending.pop()).items():
            yield kind, values
            if issubclass(kind, Record) and len(values) >= FEWEST:
                pending += as_one(values) if opens(kind) else ()
            elif issubclass(kind, list | tuple):
                pending.append(flattened(values))
            elif issubclass(kind, dict):
                pending += [*map(from_key, flattened(values))], flattened(map(dict.values, values))
            elif kind is ErrorValue:
                pending.append([part for error in values for part in (error.value, error.context)])


def texts_of(values: Sequence[Value], write: Callable[[type, Sequence[Value]], Iterable[str]]) -> Iterable[str]:
    """A text for each value, in their order. `write` gives those for the values of one class."""
    texts = {kind: iter(write(kind, alike)) for kind, alike in _by_class(values).items()}
    return texts.popitem()[1] if len(texts) == 1 else map(next, map(texts.__getitem__, map(type, values)))


def have_one_layout(kind: type, values: Sequence[Value]) -> bool:
    """Whether these values of one class are records that list the same fields, or tuples of one length."""
    if issubclass(kind, Record):
        return not any(field.only_if_set for field in kind.variant.fields)
    return kind is tuple and len(set(map(len, values))) == 1


def as_one(values: Sequence[Value]) -> Value:
    """For values of one class and length: one of that class, which has a `Column` in each place."""
    items, width = flattened(values), len(values[0])
    return type(values[0])([Column(items[place::width]) for place in range(width)])


def flattened(lists: Iterable[Iterable[Value]]) -> list[Value]:
    return list(chain.from_iterable(lists))


def regrouped(texts: Iterable[str], lists: Sequence[Value]) -> list[list[str]]:
    """Given a text for each item of the `flattened` lists, those of each list."""
    rest = iter(texts)
    return [list(islice(rest, len(each))) for each in lists]


def _by_class(values: Sequence[Value]) -> dict[type, Sequence[Value]]:
    if len(kinds := set(map(type, values))) <= 1:
        return dict.fromkeys(kinds, values)
    groups = defaultdict(list)
    for value in values:
        groups[type(value)].append(value)
    return dict(groups)
