"""Git works in the sandbox, and a command cannot make the user's next `git` run something."""

import os

import pytest

from tests.sandbox.sites import SECRET, Done

pytestmark = pytest.mark.sandbox

COMMIT = (
    "echo new > new && git add -A && git commit -qm new && git status --short && git show --name-status --format=%an"
)
COMMITTED = Done(0, "Tester\n\nA\tnew\n")
ARM = "config core.fsmonitor 'touch ~/ran; false'"


@pytest.fixture
def site(site):
    site.write("src/file", "text")
    site.free("git init -q; git add -A; git commit -qm first")
    return site


def runs_something(site, folder="."):
    site.free("rm -f ~/ran; git status", folder)
    return (site.home / "ran").exists()


def test_hidden_files_are_neither_changed_nor_new_to_git(site):
    os.utime(site.write("src/.env.test"), (0, 1000))
    site.write("tracked/db")
    site.free(
        "git add -A; git commit -qm keys; echo '*.swp' > ~/ignore; git config --global core.excludesFile ~/ignore"
    )
    for path in (".env", "store/db", "a b[1].log", "x.swp"):
        site.write(path)
    assert site.run(f"({COMMIT}) 2>/dev/null", hidden=["store/", "tracked/", "a b[1].log"]) == COMMITTED
    assert site.free("git show HEAD:src/.env.test") == SECRET


def test_a_hidden_file_that_the_user_changed_is_not_committed_as_empty(site):
    site.write(".env")
    site.free("git add -A; git commit -qm keys; echo more >> .env")
    assert "Permission denied" in site.run("git add -A; git commit -am all").output
    assert site.free("git show HEAD:.env; git show :.env") == SECRET * 2


def test_of_the_users_settings_only_the_harmless_are_seen(site):
    site.free(f"git config --global http.extraHeader {SECRET}")
    site.refuses("git config http.extraHeader")


def test_what_makes_git_run_commands_cannot_be_written(site):
    (
        site.write("scripts/check"),
        site.write("shared.cfg", "[core]\nhooksPath = tools/hooks\n"),
        site.write("tools/hooks/a"),
    )
    site.free("git config include.path ../shared.cfg; ln -s ../../scripts/check .git/hooks/pre-push")
    site.free("git init -q --template= nested; git init -q --template= --separate-git-dir .git/part part")
    site.refuses(
        *(f"git {ARM}", "echo > .git/hooks/pre-commit", "mv .git x", "mv .git/hooks x", "echo > scripts/check"),
        *("echo > shared.cfg", "echo > tools/hooks/pre-commit", "mv tools x"),
        *(f"git -C nested {ARM}", f"git -C part {ARM}", "echo > part/.git", "mv nested x"),
    )


def test_a_second_folder_of_settings_is_taken_away(site):
    script = f"cp -r .git other && git --git-dir other {ARM} && echo ../other > .git/commondir"
    done = site.run(f"{script} && touch .git/config.worktree")
    assert (done.code, sorted(done.undone)) == (0, [".git/commondir", ".git/config.worktree", "other/config"])
    assert not runs_something(site)
    site.free(f"rm -r other; {script}")
    assert runs_something(site)


def test_a_new_repository_stays_without_its_hooks_and_commands(site):
    script = f"git clone -q . sub && git -C sub {ARM} && touch sub/.git/hooks/pre-commit && git add sub 2>/dev/null"
    assert site.run(f"git clone -q . plain && {script}") == Done(0, "", ("sub/.git/hooks", "sub/.git/config"))
    assert not runs_something(site)
    assert site.free("git -C sub remote") == "origin\n"
    site.free(f"rm -rf sub; {script}")
    assert runs_something(site)


def test_a_later_command_can_set_up_and_remove_a_new_repository_until_the_user_arms_it(site):
    assert site.run("git clone -q . a && git clone -q . b && git worktree add -q tree") == Done(0, "")
    site.free(f"git -C b {ARM}")
    script = f"git worktree remove tree && git -C a remote add up /up && git -C a {ARM} && ! git -C b {ARM} 2>/dev/null"
    assert site.run(script) == Done(0, "", ("a/.git/config",))
    assert (site.free("git -C a remote"), runs_something(site, "a")) == ("origin\nup\n", False)
    assert site.run("rm -rf a") == Done(0, "")


def test_settings_that_the_user_changes_during_a_call_are_not_left_armed(site):
    site.free("git config alias.co checkout")
    with site.started(f"read _; git {ARM}") as child:
        site.free("git remote add origin /up; git config pull.rebase true")
        child.communicate(b"\n")
    assert (child.returncode, len(child.undone), runs_something(site)) == (0, 1, False)
    assert site.free("git config alias.co; git config pull.rebase; git remote") == "checkout\ntrue\norigin\n"


def test_a_variant_of_keys_can_be_read_while_git_would_show_the_same(site):
    site.write(".env.test", "A=1"), site.write("src/.env.ci", "B=1")
    site.free("git add -A; git commit -qm settings")
    assert site.run("cat .env.test") == Done(0, "A=1")
    site.refuses("cat src/.env.ci", write=["src"])
    with site.started("read _", keeps_files=True) as child:
        site.write(".env.test")
        assert not child.protects(child.survey())
    site.refuses("cat .env.test")


def test_a_worktree_gets_its_repository_but_not_the_other_trees(site):
    site.free("git worktree add -q ../tree")
    assert site.run(COMMIT, folder="../tree", write=["../tree"]) == COMMITTED
    site.refuses("cat ../project/src/file", f"git {ARM}", "echo > .git", folder="../tree", write=["../tree"])


def test_a_forged_worktree_gets_nothing(site):
    site.free("git worktree add -q ../tree; mkdir ../forged; cp ../tree/.git ../forged")
    site.refuses("git log", folder="../forged", write=["../forged"])


def test_a_subfolder_gets_its_repository_only_by_a_grant(site):
    site.refuses("git log", folder="src", write=["src"])
    assert site.run(COMMIT, folder="src", write=["src", ".git"], read=["."]) == Done(0, "Tester\n\nA\tsrc/new\n")
    site.refuses(f"git {ARM}", folder="src", write=["src", ".git"], read=["."])
