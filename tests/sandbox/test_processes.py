"""How a confined command starts and ends, and what it can do to other processes."""

import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kavach import sandbox
from kavach.sandbox import system
from kavach.sandbox.child import start
from kavach.sandbox.policy import Unavailable
from tests.sandbox.sites import SECRET, Done

pytestmark = pytest.mark.sandbox

# Each of these holds the output open for as long as it lives.
DAEMONS = "exec 3<&0; setsid cat <&3 & nohup cat <&3 & (cat <&3 &); echo started"


def is_closed(pipe):
    return bool(select.select([pipe], [], [], 0)[0]) and pipe.read() == b""


@pytest.mark.parametrize(("script", "code"), [("exit 1", 1), ("exit 137", 137), ("kill -9 $$", -9), ("kill 0", -15)])
def test_an_exit_code_is_told_from_a_signal(site, script, code):
    assert site.run(script) == Done(code, "")


def test_the_streams_and_variables_are_those_given(site):
    script = 'yes | head -1; ls /proc/self/fd; echo "$KEY" >&2'
    with start(site.policy(), ["sh", "-c", script], {"KEY": "a\nb"}, str(site.root)) as child:
        assert child.communicate() == (b"y\n0\n1\n2\n3\n", b"a\nb\n")
        child.close()


def test_a_program_that_cannot_start_fails_as_it_does_unconfined(site):
    site.write("plain"), site.write("odd", mode=0o755)
    for program, folder in [("missing", "."), ("./plain", "."), ("./odd", "."), ("true", "missing"), ("a\0", ".")]:
        with pytest.raises((OSError, ValueError)) as free:
            subprocess.Popen([program], cwd=str(site.root / folder), env={})
        with pytest.raises(free.type) as confined:
            start(site.policy(), [program], {}, str(site.root / folder))
        assert getattr(confined.value, "filename", None) == getattr(free.value, "filename", None)
    with pytest.raises(PermissionError, match="outside what the sandbox may read"):
        start(site.policy(), [site.write("../outside/tool", "#!/bin/sh\n", 0o755)], {}, str(site.root))


@pytest.mark.parametrize(
    ("script", "advice"),
    [
        (None, "install the package `bubblewrap`"),
        ("echo 'bwrap: no permission' >&2; exit 1", r"user namespaces.*\(bwrap: no permission\).*AppArmor"),
        ('case "$*" in *--args*|*--disable-userns*) exit 1; esac', "install bubblewrap 0.10"),
        ("[ $1 != --args ] || { echo 'bwrap: no room' >&2; exit 1; }", r"could not be set up \(bwrap: no room\)"),
    ],
)
def test_where_it_cannot_confine_it_refuses(site, monkeypatch, script, advice):
    if script:
        site.write("../bin/bwrap", f"#!/bin/sh\n{script}\n", 0o755)
    monkeypatch.setattr(system, "PROGRAMS", (str(site.folder / "bin"),))
    with pytest.raises(Unavailable, match=advice):
        site.run("touch ran", hidden=["store/"])
    assert site.names() == []


def test_it_refuses_on_another_system(site, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(Unavailable, match="needs Linux"):
        site.run("true")


def test_bubblewrap_is_not_chosen_or_steered_by_variables(site, monkeypatch):
    site.write("bin/bwrap", "#!/bin/sh\nexit 1\n", 0o755)
    monkeypatch.setenv("PATH", f"{site.root}/bin:{os.environ['PATH']}")
    with site.started("read _", env={"KEY": SECRET, "LD_BIND_NOW": "1"}) as child:
        assert Path(f"/proc/{child.pid}/environ").read_bytes() == b""
        assert SECRET.encode() not in Path(f"/proc/{child.pid}/cmdline").read_bytes()


@pytest.mark.parametrize("keeps_files", [False, True])
def test_it_has_no_privilege_and_no_hold_on_other_processes(site, keeps_files):
    site.write(".env")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"KEY": SECRET}) as other:
        site.refuses(f"kill -0 {other.pid}", f"grep {SECRET} /proc/{other.pid}/environ", keeps_files=keeps_files)
    script = """grep -cE '^(Cap...:.0+|NoNewPrivs:.1)$' /proc/self/status; exec 2>/dev/null
        for attempt in 'umount .env' 'unshare -Um true' 'test -w /proc/sys/kernel/core_pattern' \\
            'test -w /sys/fs/cgroup' 'readlink /proc/1/fd/0' 'dd count=0 if=/dev/tty'
        do $attempt && echo $attempt; done
        [ $$.$PPID = 2.1 ] && kill -9 1 && kill -INT 1 && kill -STOP 1 && ls /dev/pts"""
    assert site.run(script, keeps_files=keeps_files) == Done(0, "6\nptmx\n")


def test_unconfined_daemons_outlive_their_command():
    with subprocess.Popen(["sh", "-c", DAEMONS], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert (child.stdout.readline(), child.wait(), is_closed(child.stdout)) == (b"started\n", 0, False)


def test_nothing_outlives_the_command(site):
    with site.started(DAEMONS) as child:
        assert (child.stdout.readline(), child.wait(), is_closed(child.stdout)) == (b"started\n", 0, True)


def test_nothing_outlives_a_close(site):
    with site.started(f"trap '' TERM HUP; {DAEMONS}; cat") as child:
        child.stdout.readline()
        child.close()
        assert (child.returncode, is_closed(child.stdout)) == (-signal.SIGKILL, True)


def test_nothing_outlives_a_killed_kavach(site):
    program = f"""import os
from kavach.sandbox.child import Policy, start
child = start(Policy(), ["sh", "-c", {"echo alive >&2; " + DAEMONS + "; cat"!r}], {{}}, "/", stdin=0, stderr=2)
child.stdout.readline()
os.kill(os.getpid(), 9)"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as kavach:
        assert (kavach.stderr.readline(), kavach.wait()) == (b"alive\n", -signal.SIGKILL)
        assert select.select([kavach.stderr], [], [], 60)[0] and kavach.stderr.read() == b""


def test_it_outlives_the_thread_that_started_it_and_takes_signals(site):
    command = ["sh", "-c", "trap 'exit 7' TERM; read _; echo ready; while :; do sleep 0.01; done"]
    with ThreadPoolExecutor() as thread:
        child = thread.submit(start, site.policy(), command, {}, str(site.root), subprocess.PIPE).result()
    with child:
        child.stdin.write(b"\n"), child.stdin.flush()
        assert child.stdout.readline() == b"ready\n"
        child.terminate()
        assert child.wait() == 7
        child.close()


def test_it_leaves_no_descriptor_open(site):
    site.write(".env")
    before = set(os.listdir("/proc/self/fd"))
    site.run("true", network=lambda host, port: False, hidden=["store/"])
    assert len(set(os.listdir("/proc/self/fd")) - before) <= 1  # that of the listing itself


AS_A_USER = """import os, subprocess
from kavach.sandbox.child import Policy, start
def run(script):
    with start(Policy(write=(os.getcwd(),)), ["sh", "-c", script], os.environ, os.getcwd()) as child:
        print(child.communicate()[0].decode().split(), end=" ")
        child.close()
    print([os.path.relpath(each.path) for each in child.undone])
os.mkdir("project"), os.chdir("project")
subprocess.run("git init -q; mkdir a; echo key | tee .env a/.env > ../file; chmod 0 a", shell=True)
run("id -u; chmod 700 a; grep key .env ../file a/.env; echo > ../new || echo no; touch new; git add -A; git ls-files")
run("mkdir -p b/c/.git/hooks/x; echo . > .git/commondir; chmod 0 b/c b .git")
subprocess.run("chmod 700 a; cat .env ../file a/.env", shell=True)
"""


def test_it_works_for_an_ordinary_user():
    """Root runs a copy of the package as `nobody`, who may not be able to reach this Python."""
    user, python = (65534, "/usr/bin/python3") if os.geteuid() == 0 else (os.geteuid(), sys.executable)
    if not os.path.exists(python) or subprocess.call([python, "-c", "import tomllib"]):
        pytest.skip("the system has no Python 3.11 for another user to run")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(os.path.dirname(sandbox.__file__), f"{folder}/kavach/sandbox")
        os.chown(folder, user, -1)
        become = {"user": user, "group": user, "extra_groups": []} if os.geteuid() == 0 else {}
        env = {"PATH": os.defpath, "HOME": f"{folder}/home", "PYTHONPATH": folder}
        output = subprocess.check_output([python, "-uc", AS_A_USER], cwd=folder, env=env, text=True, **become)
    assert output.splitlines() == [
        f"['{user}', 'no', 'new'] []",
        "[] ['.git/commondir', 'b/c/.git/hooks']",
        *["key"] * 3,
    ]
