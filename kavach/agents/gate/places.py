"""A call's path or address as rules see it, whichever way the program or a model has spelled it.

There can be two readings, such as the name of a link and the file that it leads to. A rule is worked out for each, and
the stricter answer holds. The first reading is the same for all spellings, so totals are kept by it.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

from kavach.interp.running import current, current_machine, task_folder
from kavach.named_tuple import NamedTuple

T = TypeVar("T")


class Place(ABC):
    """One reading. A rule is given `text`, and its tests also hold where the methods here say so."""

    def __init__(self, text: str) -> None:
        self.text = (text + " ")[:-1]  # a copy, as `judged` knows it by identity
        self.names = {text}  # two places that share one of these are equal

    @abstractmethod
    def equals(self, other: str) -> bool: ...

    @abstractmethod
    def starts_with(self, prefix: str) -> bool: ...

    @abstractmethod
    def ends_with(self, suffix: str) -> bool: ...

    @abstractmethod
    def contains(self, part: str) -> bool: ...


Known = Mapping[int, Place]
"""Places by the `id` of their texts."""


class _Judging(NamedTuple):
    """A rule while it is worked out."""

    known: Sequence[Known]  # the place of its call, and those in its histories
    looked_up: dict[tuple[Callable[[str], Any], str], Any]


class _Judged(dict[object, _Judging]):
    """By task."""


@contextmanager
def judging(known: Sequence[Known]) -> Iterator[None]:
    places, task = current_machine().local(_Judged), current()
    places[task] = _Judging(known, {})
    try:
        yield
    finally:
        del places[task]


def judged(text: str) -> Place | None:
    """The place, if this is the very text that the running rule was given for it."""
    judging = current_machine().local(_Judged).get(current())
    for known in judging.known if judging else ():
        if place := known.get(id(text)):
            return place
    return None


def _once(read: Callable[[str], T], text: str) -> T:
    """A rule may test each place in a history against the same text, which is then read only once."""
    found = current_machine().local(_Judged)[current()].looked_up
    if (read, text) not in found:
        found[read, text] = read(text)
    return cast(T, found[read, text])


def read_path(path: str, follows_link: bool) -> list[Place]:
    """Where it really leads, relative if that is inside the working folder; and as it is written, without `..`."""
    if not path or "\0" in path:  # it names nothing
        return []
    folder = _real(task_folder() or os.getcwd())
    whole = os.path.join(folder, path)
    parent, name = os.path.split(whole)
    is_entry = not follows_link and name not in ("", ".", "..")
    real = as_listed(os.path.join(os.path.realpath(parent), name)) if is_entry else _real(whole)
    is_folder = path.endswith(os.sep) or os.path.isdir(real)
    texts = ["." if real == folder else real.removeprefix(os.path.join(folder, "")), os.path.normpath(path)]
    return _paths(list(dict.fromkeys(texts)), folder, is_folder)


def _paths(texts: list[str], folder: str, is_folder: bool) -> list[Place]:
    return [_Path(text, texts[0], folder, is_folder) for text in texts]


def saved_path(places: Sequence[Place]) -> list[str]:
    """What `read_path` gave, for `restored_path`."""
    paths = [place for place in places if isinstance(place, _Path)]
    return [paths[0]._folder, paths[0]._end, *[path.text for path in paths]] if paths else []


def restored_path(saved: list[str]) -> list[Place]:
    return _paths(saved[2:], saved[0], bool(saved[1])) if saved else []


def _real(path: str) -> str:
    return as_listed(os.path.realpath(path))


def as_listed(path: str, exists: Callable[[str], bool] = os.path.lexists) -> str:
    """An absolute path with each name as its folder lists it, for a file system that ignores case, as macOS's does."""
    found = os.sep
    for name in filter(None, path.split(os.sep)):
        if name != name.swapcase() and all(exists(os.path.join(found, each)) for each in (name.swapcase(), name)):
            with suppress(OSError):
                names = os.listdir(found)
                name = name if name in names else next((n for n in names if _caseless(n) == _caseless(name)), name)
        found = os.path.join(found, name)
    return found


def _caseless(name: str) -> str:
    from unicodedata import normalize

    return normalize("NFC", name).casefold()


class _Path(Place):
    """A text that it is tested against may be relative or absolute, and lead through links."""

    def __init__(self, text: str, real: str, folder: str, is_folder: bool) -> None:
        super().__init__(text)
        self._folder = folder
        self._absolute = os.path.normpath(os.path.join(folder, text))
        self.names = {self._absolute, os.path.normpath(os.path.join(folder, real))}
        self._end = os.sep * is_folder

    def _meanings(self, path: str) -> set[str]:
        if "\0" in path:
            return set()
        return _once(_as_written_and_real, os.path.join(self._folder, path))

    def equals(self, other: str) -> bool:
        return bool(other) and self._absolute in self._meanings(other)

    def starts_with(self, prefix: str) -> bool:
        if not _has_a_name(prefix) and prefix != "./":
            return False
        parent, begun = os.path.split(prefix)
        starts = [os.path.join(each, begun) for each in self._meanings(parent)]
        if begun.strip("."):  # it may be a whole name, and that of a link
            starts += [os.path.join(each, "") for each in self._meanings(prefix)]
        return (self._absolute + (os.sep if begun else self._end)).startswith(tuple(starts))

    def ends_with(self, suffix: str) -> bool:
        tail = self._tail(suffix)
        return tail.endswith(suffix) or (tail + self._end).endswith(suffix)

    def contains(self, part: str) -> bool:
        return _has_a_name(part) and part in self._tail(part) + self._end

    def _tail(self, part: str) -> str:
        """Where to look for `part`. The names of the working folder count only for one that begins with `/`, or goes on
        below the folder, or else `contains("tmp")` would be true of every file in some projects."""
        if not _has_a_name(part):
            return self.text
        if part.startswith(os.sep) or os.path.isabs(self.text) or self.text.startswith(os.pardir):
            return self._absolute
        return self._absolute[max(len(self._folder) + 2 - len(part), 0) :]


def _as_written_and_real(path: str) -> set[str]:
    return {os.path.normpath(path), _real(path)}


def _has_a_name(text: str) -> bool:
    """A test for `/` or `..` alone asks about the spelling: whether it leaves the folder, or has any in it."""
    return bool(text.strip("./"))


def read_url(url: str) -> list[Place]:
    """As a lenient server would read it, and as it is sent."""
    from kavach.net.urls import as_read, as_sent

    readings = {text: spell for spell in (as_read, as_sent) if (text := spell(url))}
    return [_Url(text, as_read if len(readings) == 1 else spell) for text, spell in readings.items()]


class _Url(Place):
    """A text that it is tested against is first spelled as it is."""

    def __init__(self, text: str, spell: Callable[[str], str | None]) -> None:
        super().__init__(text)
        self._spell = spell

    def equals(self, other: str) -> bool:
        return _once(self._spell, other) == self.text

    def starts_with(self, prefix: str) -> bool:
        more = "x" * (prefix.count("/") > 2)  # its last name may be unfinished, as in `/.`
        start = None if "#" in prefix else _once(self._spell, prefix + more)
        return start is not None and self.text.startswith(start.removesuffix(more))

    def ends_with(self, suffix: str) -> bool:
        bare = re.sub(r"^(\w+://[^/]*)/$", r"\1", self.text)
        return bare.endswith((suffix, _escaped(suffix)))

    def contains(self, part: str) -> bool:
        return _escaped(part) in self.text


def _escaped(part: str) -> str:
    from kavach.net.urls import plainly_escaped

    return plainly_escaped(part)
