"""A backup as a file on one machine: bad ones, commands that are killed, erasures, and the stored format."""

import json
import os
import random
import shutil
import signal
import sys
import zipfile
from itertools import count

import pytest

from kavach.agents.stores.rows import EventRow, Key, Note, Order
from kavach.agents.stores.sqlite import SqliteStore
from kavach.host.operator.backups import actions
from kavach.host.operator.backups.archive import unpack
from kavach.host.operator.backups.in_memory import restored_from, snapshot_of
from kavach.host.operator.places import Places
from kavach.interp.errors import NotDone
from tests.backups.steps import PROGRAM, back_up, done, files
from tests.durability.project import Project

MANIFEST = "kavach-backup.json"


@pytest.fixture
def local(launcher, tmp_path):
    """It has paid `a`, made `b.backup`, and paid `b`."""
    (project := Project(launcher, tmp_path)).install(PROGRAM)
    project.run("a")
    back_up(project)
    project.run("b")
    yield project
    launcher.kill_all()


def refusal(project, content):
    (path := project.folder / "bad.backup").write_bytes(content)
    with pytest.raises(NotDone) as raised:
        actions.restore(Places(str(project.folder)), str(path), "kim")
    return raised.value.args[0]


def repacked(project, member, change):
    with zipfile.ZipFile(project.folder / "b.backup") as old, zipfile.ZipFile(project.folder / "new", "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return (project.folder / "new").read_bytes()


def test_a_bad_backup_is_named_as_such_and_changes_nothing(local):
    before, good = files(local), (local.folder / "b.backup").read_bytes()

    def with_manifest(**fields):
        return repacked(local, MANIFEST, lambda text: json.dumps(json.loads(text) | fields))

    def agents(*names):
        return with_manifest(agents=[{"name": name, "parts": ["store.db"]} for name in names])

    newer_store = repacked(local, "0/store.db", lambda store: store[:60] + (99).to_bytes(4) + store[64:])
    for content, cause in [
        (b"", "is empty"),
        (local.store.read_bytes(), "is not a backup"),
        (good[: len(good) // 2], "is cut short"),
        (good[:500] + good[600:], "is damaged"),
        (with_manifest(format=2), "has format 2, and this Kavach reads up to 1"),
        (with_manifest(made="never"), "its manifest does not fit"),
        (with_manifest(package="shop"), "of the package `shop`, and this is the package `desk`"),
        (with_manifest(is_of_cluster=True), "is a backup of a cluster"),
        (agents("Porter"), "this program keeps no such agent"),
        (agents("Desk", "Porter"), "is damaged"),
        (newer_store, "the store of Desk has format 99"),
        (repacked(local, "0/store.db", lambda store: store[:5000]), "the store of Desk is damaged"),
    ]:
        assert cause in refusal(local, content)
    assert "No such file" in local.do("store", "restore", "missing").err and files(local) == before


def test_a_changed_byte_is_found_unless_it_is_in_no_part(local):
    good, chance = (local.folder / "b.backup").read_bytes(), random.Random(1)
    with zipfile.ZipFile(local.folder / "b.backup") as backup:
        parts = {name: backup.read(name) for name in backup.namelist()}
    refused = 0
    for place in [*chance.sample(range(len(good)), 30), *range(len(good) - 280, len(good), 3), *range(0, 60, 3)]:
        (bad := local.folder / "bad").write_bytes(
            good[:place] + bytes([good[place] ^ 1 << place % 8]) + good[place + 1 :]
        )
        try:
            unpack(str(bad), str(scratch := local.folder / "parts"))
            assert all((scratch / name).read_bytes() == parts[name] for name in parts if name != MANIFEST)
        except NotDone:
            refused += 1
    assert refused > 40


def test_a_backup_is_private_holds_no_token_and_replaces_only_a_backup(local):
    done(local, "token", "new", "shop", "--send")
    back_up(local)
    assert (local.folder / "b.backup").stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(local.folder / "b.backup") as backup:
        assert backup.namelist() == [MANIFEST, "0/audit.log", "0/store.db", "0/timelines.db"]
    assert "is not a backup" in local.do("store", "backup", "kavach.toml").err
    assert "No such file" in local.do("store", "backup", "nowhere/b.backup").err


def test_a_full_disk_or_a_damaged_store_leaves_the_earlier_backup(local):
    before = (local.folder / "b.backup").read_bytes()
    code, _, err = local.command("store", "backup", "b.backup", largest_file=40_000).end()
    assert code == 1 and "can't be" in err
    with open(local.store, "r+b") as store:
        store.seek(8192)
        store.write(b"ruined" * 2000)
    assert "agents/Desk/store.db is damaged" in local.do("store", "backup", "b.backup").err
    assert (local.folder / "b.backup").read_bytes() == before and not list(local.folder.glob(".kavach*"))


def is_killed(step, action, *arguments):
    """Runs the action in a process that dies before it renames or removes a file for the `step`-th time."""
    if not (pid := os.fork()):
        steps = count()

        def die(event, values):
            is_step = event == "os.rename" or (event == "os.remove" and "unfinished" not in values[0] and values[1] < 0)
            if is_step and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(die)
            action(*arguments)
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


def test_a_restore_that_is_killed_at_any_step_is_finished_by_the_next(local):
    local.cut_off("pay c", "c")  # so the latest commits are only in the `-wal`
    agents, path, refusals = local.folder / "agents", str(local.folder / "b.backup"), set()
    places = Places(str(local.folder))
    shutil.copytree(agents, local.folder / "before")
    for step in count():
        shutil.rmtree(agents)
        shutil.copytree(local.folder / "before", agents)
        if not is_killed(step, actions.restore, places, path, "kim"):
            break
        if not local.store.exists() and not refusals:
            refusals.add(local.run("b").err)
        assert actions.restore(Places(str(local.folder)), path, "kim").agents["Desk"].merged.has_survived
        assert [row.id for row in local.rows(EventRow)] == [1, 2, 3] and local.rows(Order)
        assert not list(agents.glob(".kavach*"))
    assert step > 5 and "was cut off" in refusals.pop()


def test_a_backup_that_is_killed_leaves_no_file_under_its_name(local):
    arguments = Places(str(local.folder)), str(local.folder / "c.backup"), "kim"
    assert is_killed(0, actions.back_up, *arguments) and not (local.folder / "c.backup").exists()
    actions.back_up(*arguments)
    assert not list(local.folder.glob(".kavach*"))


def test_stores_in_memory_follow_the_same_rule():
    store = SqliteStore()
    store.commit([Note("drink", "tea")])
    snapshot = snapshot_of({"Desk": store}, 1_000)
    store.commit([Note("drink", "coffee"), key := Key("hash", "job", 1, 1_500, 0)])
    for surviving, keys in [({"Desk": store}, [key]), ({}, [])]:
        restored = restored_from(snapshot, surviving, "kim", 2_000)["Desk"]
        assert (restored.find(Note), restored.find(Key), restored.count(Order)) == ([Note("drink", "tea")], keys, 1)
