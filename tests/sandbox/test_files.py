"""What a confined command can read and write, and the ways round a mount."""

import os
import time

import pytest

from kavach.sandbox import search, survey, system
from kavach.sandbox.policy import Unavailable
from tests.sandbox.sites import PYTHON, SECRET, Done

pytestmark = pytest.mark.sandbox


def test_only_what_is_granted_is_read_and_written(site):
    for path in ("../outside/file", "../docs/page", "../home/notes"):
        site.write(path)
    site.free("ln -s ../outside out")
    assert site.run("cat ../docs/page > copy", read=["../docs"]) == Done(0, "")
    assert site.read("copy") == SECRET
    site.refuses(
        *("cat ../outside/file", "cat out/file", "cat ~/notes", f"cat /proc/self/root{site.folder}/outside/file"),
        *("echo > ../new", "echo > out/new", "echo > ../docs/page", "ln ../docs/page page"),
        read=["../docs"],
    )


def test_the_temporary_folder_and_home_are_its_own(site):
    done = site.run("mktemp && mkdir ~/.cache && echo kept > ~/.cache/x && cat ~/.cache/x", env={"TMPDIR": "/nowhere"})
    temporary, kept = done.output.split()
    assert (done.code, kept, os.path.exists(temporary), site.names("../home")) == (0, "kept", False, [".gitconfig"])


def test_files_of_keys_are_out_of_reach_at_any_depth_and_through_links(site):
    for path in (".env", "a/b/.env.local", "c/.ENV", "keys.txt", ".env.example", "v/.env/bin/python", "../docs/.env"):
        site.write(path)
    site.free("ln -s .env soft; ln .env a/hard; ln -s ../keys.txt a/.env")
    assert site.run("cat .env.example v/.env/bin/python") == Done(0, SECRET * 2)
    site.refuses(
        *[f"grep dummy {path}" for path in (".env", "a/b/.env.local", "c/.ENV", "soft", "a/hard", "keys.txt")],
        "grep dummy ../docs/.env",
        *("echo > .env", "echo > a/hard", "rm .env", "mv .env x", "ln .env x", "chmod 600 .env", "mv a/b x", "mv a x"),
        read=["../docs"],
    )


def test_hidden_and_read_only_paths_cannot_be_changed_or_moved(site):
    for path in ("data/store/agent.db", "audit.log", "src/app/main.kav"):
        site.write(path)
    site.free("ln data/store/agent.db alias; ln src/app/main.kav twin")
    policy = {"hidden": ["data/store/", "audit.log"], "read_only": ["src/app/main.kav"], "read": ["data/store"]}
    site.refuses(
        *("cat data/store/agent.db", "cat alias", "cat audit.log", "echo > data/store/x", "mv data x", "echo > twin"),
        *("echo > src/app/main.kav", "sed -i s/d/e/ src/app/main.kav", "mv src x", "rm -r src"),
        **policy,
    )


def test_a_file_can_be_renamed_between_folders_that_cannot_be(site):
    site.write("a/.env"), site.write("b/.env"), site.write("a/file")
    assert site.run(f"""{PYTHON} -c 'import os; os.rename("a/file", "b/file")'""") == Done(0, "")


def test_protected_paths_that_a_command_makes_are_set_aside(site):
    script = "mkdir -p a/b; echo one > .env; echo two > a/b/.env.local; ln -s x kavach.toml; ln -s a conf; echo > x"
    policy = {"hidden": [".env", "a/b/.env.local"], "read_only": ["kavach.toml", "conf/app.toml"]}
    with site.started(f"{script}; chmod 0 a/b; chmod 500 a", **policy) as child:
        child.wait()
    kept = {os.path.relpath(each.path, site.root): each.kept_at for each in child.undone}
    assert sorted(kept) == [".env", "a/b/.env.local", "conf", "kavach.toml"]
    assert (site.read(kept[".env"]), site.names(), site.names("a/b")) == ("one\n", ["a", "x"], [])
    assert all(each.kept_at in str(each) for each in child.undone)
    site.refuses(f"cat {kept['.env']}", read=["../.."])


def test_a_file_of_keys_that_the_user_saves_during_a_call_stays(site):
    site.write(".env")
    with site.started("read _") as child:
        os.replace(site.write("saved", "new"), site.root / ".env")
        site.write(".env.local"), site.write("app/.env")
    assert (child.undone, child.exposed, site.read(".env")) == ([], [str(site.root / ".env")], "new")
    assert site.read(".env.local") == site.read("app/.env") == SECRET


@pytest.mark.parametrize(
    ("path", "save"),
    [
        ("a b/.env", "sed -i s/d/e/ 'a b/.env'"),
        ("a b/.env", "cd 'a b'; mv .env old; cp old .env"),
        ("a b/.env", "rm 'a b/.env'; echo new > 'a b/.env'"),
        ("main.kav", "sed -i s/d/e/ main.kav"),
        ("main.kav", "mv main.kav main.kav~"),
    ],
)
def test_a_command_is_killed_when_a_protected_file_is_saved_by_replacing_it(site, path, save):
    site.write("a b/.env"), site.write("main.kav")
    with site.started("echo; read _", read_only=["main.kav"]) as child:
        child.stdout.readline()
        site.free(save)
        assert (child.wait(30), child.killed_for) == (-9, str(site.root / path))


def test_a_command_goes_on_after_changes_that_expose_nothing(site):
    site.write(".env"), site.write("app/.env"), site.write("notes")
    with site.started("read _; cat .env") as child:
        site.free("echo more >> .env; rm app/.env; sed -i s/d/e/ notes")
        assert (child.communicate(b"\n")[0][:1], child.returncode, child.killed_for) == (b"#", 0, None)


def test_a_command_goes_on_when_another_removes_a_repository_of_its_own(site):
    with site.started("git init -q new; echo; read _; rm -rf new") as first:
        first.stdout.readline()
        with site.started("read _") as second:
            first.communicate(b"\n"), second.communicate(b"\n")
    assert (first.returncode, second.returncode) == (0, 0)


def test_a_test_suite_can_load_a_file_of_keys_and_write_its_own_again(site):
    site.write(".env"), site.write(".env.sample", "A=\n")
    suite = ". ./.env && echo A=$1 > .env.test && . ./.env.test && echo B= >> .env.sample && echo $A"
    assert site.run(f"set 1; {suite}") == Done(0, "1\n")
    with site.started(f"set 2; {suite}") as child:
        assert child.communicate()[0] == b"2\n"
    assert (child.discarded, site.read(".env.test")) == ([str(site.root / ".env.test")], "A=1\n")
    assert site.read(".env.sample") == "A=\nB=\nB=\n"


def test_the_store_of_another_program_is_hidden(site):
    site.write("other/agents/Desk/store.db"), site.write("other/agents/Desk/lock")
    site.refuses("cat other/agents/Desk/store.db", "echo > other/agents/Desk/store.db")


def test_a_file_that_cannot_be_moved_away_is_renamed_and_stays_hidden(site, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", site.write("../not-a-folder"))
    assert site.run("echo key > .env", hidden=[".env"]).undone == (".env",)
    assert [name.rpartition("-")[0] for name in site.names()] == [".env.set-aside"]
    site.refuses("grep key .env.*")


def test_a_running_command_is_known_not_to_protect_a_file_that_was_replaced(site):
    site.write("a b/.env")
    with site.started("read _", keeps_files=True) as child:
        assert child.protects(child.survey())
        os.replace(site.write("saved"), site.root / "a b/.env")
        assert not child.protects(child.survey())


def test_a_protected_link_is_put_back(site):
    site.write("real/main.kav")
    site.free("ln -s real src; ln -s real/main.kav main.kav")
    done = site.run("rm src main.kav; mkdir src; echo evil > src/main.kav", read_only=["src/main.kav", "main.kav"])
    assert (sorted(done.undone), site.read("src/main.kav"), site.read("main.kav")) == (
        ["main.kav", "src"],
        SECRET,
        SECRET,
    )


def test_a_store_and_a_log_that_are_made_during_the_call_are_hidden(site):
    with site.started(
        "read _; cat .kavach/agent/db audit.log", hidden=[".kavach/agent/", "audit.log", ".env"]
    ) as child:
        site.write(".kavach/agent/db"), site.write("audit.log")
        output = child.communicate(b"\n")[0].decode()
    assert (output.count("No such file"), output.count("Permission denied"), child.undone) == (1, 1, [])
    assert site.free("cat .kavach/agent/db audit.log") == SECRET * 2
    assert (site.names(), site.free("stat -c %a .kavach/agent")) == ([".kavach", "audit.log"], "700\n")


def test_the_last_of_two_commands_removes_their_placeholders(site):
    policy = {"hidden": [".kavach/agent/"], "write": [".", "../out"]}
    with site.started("read _", **policy) as first, site.started("read _; echo > .kavach/agent/db", **policy) as second:
        first.close()
        assert b"Read-only file system" in second.communicate(b"\n")[0]
    assert (site.names(), site.names("..")) == ([], ["home", "project"])


def test_one_command_cannot_make_a_file_pass_as_the_users_for_another(site):
    policy = {"hidden": [".env"], "read_only": ["kavach.toml"]}
    with site.started("touch .env; ln -s x kavach.toml; echo; read _; rm .env", **policy) as first:
        first.stdout.readline()
        with site.started("read _; touch .env kavach.toml", **policy) as second:
            first.communicate(b"\n"), first.close()
            second.communicate(b"\n")
    assert (second.returncode, len(first.undone), len(second.undone), site.names()) == (0, 1, 2, [])


def test_a_granted_folder_cannot_be_swapped_for_a_link(site):
    site.write("../outside/file"), site.write("work/x")
    assert site.run("ln -s ../outside later", read=["later"]).undone == ("later",)
    assert site.run("mv work old", write=[".", "work"]).code == 1
    assert site.run("mv work old && ln -s ../outside work").code == 0
    with pytest.raises(Unavailable, match="work` has become a link"):
        site.run("cat file", folder="work", write=["work"])


def test_the_users_own_link_to_a_folder_can_be_granted(site):
    site.write("../outside/file")
    site.free("ln -s outside ../link")
    assert site.run("cat ../link/file", read=["../link"]) == Done(0, SECRET)


def test_the_private_settings_of_the_system_are_hidden(site, monkeypatch):
    site.write("../etc/shadow", mode=0o640), site.write("../etc/private/key"), site.write("../etc/hosts", "open")
    site.write("../etc/npmrc", f"//registry.example.com/:_authToken={SECRET}")
    (site.folder / "etc/private").chmod(0o700)
    monkeypatch.setattr(system, "FOLDERS", (*system.FOLDERS, str(site.folder / "etc")))
    monkeypatch.setattr(system, "SETTINGS", (str(site.folder / "etc"),))
    assert site.run("cat ../etc/hosts") == Done(0, "open")
    site.refuses("cat ../etc/shadow", "cat ../etc/private/key", "cat ../etc/npmrc")


def test_a_server_keeps_its_files_but_for_the_protected_ones(site):
    for path in ("../outside/file", ".env", "../home/tokens/a", "main.kav"):
        site.write(path)
    policy = {"keeps_files": True, "network": True, "hidden": ["../home/tokens/"], "read_only": ["main.kav", "k.toml"]}
    with site.started("read _; cp ../outside/file ~/copy; touch k.toml; echo; read _", **policy) as child:
        before = child.survey()
        child.stdin.write(b"\n"), child.stdin.flush(), child.stdout.readline()
        assert [each.path for each in child.undo(before)] == [str(site.root / "k.toml")]
        site.write(".env.local")
    assert (site.read("../home/copy"), site.names()) == (SECRET, [".env", ".env.local", "main.kav"])
    site.refuses("grep dummy .env", "cat ~/tokens/a", "echo > main.kav", "mv ../project ../x", "mv ~ ../x", **policy)


def test_a_server_finds_no_keys_above_the_project_or_in_the_nearest_of_its_named_folders(site, monkeypatch):
    for path in ("../.env", "../work/a/.env", "../work/b/store.db", "../work/b/lock", "../work/a/deep/.env"):
        site.write(path)
    policy = {"keeps_files": True, "also_searched": (str(site.folder / "work"),)}
    assert site.run("grep -rl dummy ../.env ../work", **policy).output == ""
    monkeypatch.setattr(survey, "MOST_FOLDERS", 3)
    with site.started("grep -rl dummy ../.env ../work", **policy) as child:
        assert child.communicate()[0] == b"../work/a/deep/.env\n"
    assert child.first.partly_searched == [str(site.folder / "work")]


def test_a_second_search_lists_only_the_folders_that_changed(site, monkeypatch):
    site.write("a/file"), site.write("b/c/file")
    newest, listed, scandir = (site.root / "b/c").stat().st_ctime_ns, [], os.scandir
    while time.time_ns() < newest + 50_000_000:
        time.sleep(0.01)
    assert search.find_protected([str(site.root)]) == []
    site.free("cp -p b/c/file b/time; touch -r b/c b/time; touch b/c/.env; touch -r b/time b/c; rm b/time")
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
    assert search.find_protected([str(site.root)]) == [(search.Kind.DOTENV, f"{site.root}/b/c/.env")]
    assert listed == [f"{site.root}/b", f"{site.root}/b/c"]
