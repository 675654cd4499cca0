"""A backup as a file: a ZIP archive with a manifest, and a numbered folder for each agent."""

import fcntl
import json
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from kavach.agents.stores.sqlite import FILE_NAME
from kavach.agents.stores.sqlite_file import flush_to_disk, make_private
from kavach.interp.errors import NotDone

FORMAT = 1
_MANIFEST = "kavach-backup.json"  # comes first, so that even the start of a file tells what it is
_NAME_OFFSET = 30  # of the first member's name in a ZIP file
_SCRATCH = ".kavach-unfinished-"
_PART = re.compile(r"[a-z_]+\.[a-z]+")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OverflowError)


class Saved(NamedTuple):
    """One agent in a backup."""

    name: str  # for a store that the program no longer declared, the name of its folder or its name in the cluster
    parts: list[str]  # the names of its files


class Manifest(NamedTuple):
    """What a backup says of itself."""

    id: str
    made: int  # the stores are as they were at this time, or a moment later
    package: str  # empty outside a project
    is_of_cluster: bool
    agents: list[Saved]
    format: int = FORMAT


@contextmanager
def scratch_in(folder: str) -> Iterator[str]:
    """A private folder for unfinished files. Those that killed commands have left here are removed first."""
    for name in [name for name in os.listdir(folder) if name.startswith(_SCRATCH)]:
        with suppress(OSError), _locked(left := os.path.join(folder, name), fcntl.LOCK_NB):
            if os.listdir(left):  # an empty one may be about to be locked
                shutil.rmtree(left)
    path = tempfile.mkdtemp(prefix=_SCRATCH, dir=folder)
    try:
        with _locked(path):
            yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def _locked(folder: str, flags: int = 0) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(descriptor)


def folder_of(scratch: str, number: int) -> str:
    """Where the parts of the agent with this place in the manifest are, before packing and after unpacking."""
    os.makedirs(path := os.path.join(scratch, str(number)), mode=0o700, exist_ok=True)
    return path


def looks_like_a_backup(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(_NAME_OFFSET + len(_MANIFEST))[_NAME_OFFSET:] == _MANIFEST.encode()


def pack(manifest: Manifest, scratch: str, path: str) -> None:
    """The file appears whole or not at all. `scratch` must be on the same file system."""
    make_private(draft := os.path.join(scratch, "draft"))
    with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest._asdict() | {"agents": [a._asdict() for a in manifest.agents]}))
        for number, agent in enumerate(manifest.agents):
            for part in agent.parts:
                os.chmod(source := os.path.join(folder_of(scratch, number), part), 0o600)
                archive.write(source, f"{number}/{part}")
                os.remove(source)
    flush_to_disk(draft)
    os.replace(draft, path)
    flush_to_disk(os.path.dirname(path) or os.curdir)


def unpack(path: str, scratch: str) -> Manifest:
    """Reads all of the file, and holds each part to its checksum. Raises `NotDone`."""
    try:
        if not os.path.isfile(path):
            os.stat(path)
            raise NotDone(f"{path} is no plain file")
        if not looks_like_a_backup(path):
            what = "is not a backup of Kavach's" if os.path.getsize(path) else "is empty"
            raise NotDone(f"{path} {what}", "`kavach store backup` makes one")
    except OSError as error:
        raise NotDone(f"the backup {path} can't be read: {error.strerror}") from None
    if not zipfile.is_zipfile(path):
        raise NotDone(f"the backup {path} is cut short: its end is missing", "copy it again, or use an earlier one")
    try:
        with zipfile.ZipFile(path) as archive:
            if any(member.header_offset < 0 for member in archive.infolist()):
                raise ValueError("some of its bytes are missing")
            manifest = _manifest(json.loads(archive.read(_MANIFEST)), path)
            for number, agent in enumerate(manifest.agents):
                for part in agent.parts:
                    make_private(target := os.path.join(folder_of(scratch, number), part))
                    with archive.open(f"{number}/{part}") as source, open(target, "wb") as file:
                        shutil.copyfileobj(source, file)
    except _ZIP_ERRORS as error:
        raise damaged(path, error.args[0] if error.args else "a part of it ends early") from None
    return manifest


def damaged(path: str, cause: object) -> NotDone:
    return NotDone(f"the backup {path} is damaged: {cause}", "copy it again, or use an earlier one")


def _manifest(fields: object, path: str) -> Manifest:
    match fields:
        case {"format": int(format)} if format > FORMAT:
            raise NotDone(f"the backup {path} has format {format}, and this Kavach reads up to {FORMAT}: upgrade it")
        case {
            "format": 1,
            "id": str(id),
            "made": int(made),
            "package": str(package),
            "is_of_cluster": bool(is_of_cluster),
            "agents": [_, *_] as agents,
        } if 0 <= made < 2**48:
            saved = list(map(_saved, agents))
            if len({agent.name for agent in saved}) == len(saved):
                return Manifest(id, made, package, is_of_cluster, saved)
    raise ValueError("its manifest does not fit")


def _saved(fields: object) -> Saved:
    """No name may lead out of the folder where it is put."""
    match fields:
        case {"name": str(name), "parts": list(parts)} if name and name.isprintable() and FILE_NAME in parts:
            if all(isinstance(part, str) and _PART.fullmatch(part) for part in parts):
                return Saved(name, parts)
    raise ValueError("its manifest does not fit")
