"""The examples that keep a store, or run with no key, do what their comments say."""

import shutil

from tests.ai.fake_server import FakeServer
from tests.command import ROOT
from tests.desk import eventually, output, running, waiting


def copy(kavach, name):
    left_by_runs = shutil.ignore_patterns(".env", "agents", "depot", "bank.csv", "vendors.db")
    shutil.copytree(ROOT / "examples" / name, kavach.folder, ignore=left_by_runs, dirs_exist_ok=True)


def test_the_long_job_survives_being_killed(kavach):
    copy(kavach, "long_job")

    def delivered():
        return sorted(path.read_text() for path in kavach.folder.glob("depot/*.txt"))

    with running(kavach, "--", "monday", "100") as child:
        eventually(lambda: len(delivered()) >= 3)
    assert child.returncode == -9
    first = {path: path.stat().st_mtime_ns for path in kavach.folder.glob("depot/*.txt")}
    assert len(first) < 20
    assert kavach("events").out.startswith("Courier-1 is unfinished")
    code, out, err = kavach("run", "--", "monday", "100")
    assert (code, out.splitlines()[-1], err) == (0, "monday is done: 20 parcels", "")
    assert delivered() == sorted(f"monday {parcel}\n" for parcel in range(1, 21))
    assert sum(path.stat().st_mtime_ns != at for path, at in first.items()) <= 1  # the one that was in flight


def test_the_refund_desk_pays_each_claim_once_and_within_its_rules(kavach, monkeypatch):
    async def model(exchange):
        exchange.say(next(n.replace(",", "") for n in ("40", "600", "50,000") if f" {n} euros" in str(exchange.body)))

    copy(kavach, "refunds")
    with FakeServer(model) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
        with running(kavach) as child:
            assert [request["id"] for request in eventually(lambda: waiting(kavach))] == ["Desk-2-2"]
            assert kavach("approve", "Desk-2-2", "--as", "fay").code == 0
            first = sorted(output(child).splitlines())
        assert sorted(kavach("run").out.splitlines()) == first
    assert first == [
        "claim 1: 40 to ada, receipt-1",
        "claim 2: 600 to bo, receipt-2",
        'claim 3: not paid: Denied(reason: "limit broken: 0 < amount <= 1_000")',
    ]
    rows = (kavach.folder / "bank.csv").read_text().splitlines()
    assert sorted(row.rpartition(",")[0] for row in rows) == ["1,ada,40", "2,bo,600"]
    assert len(server.requests) == 3


def test_the_inbox_assistant_answers_a_contact_and_refuses_the_injected_mail(kavach):
    copy(kavach, "inbox")
    with running(kavach) as child:
        lines = [" ".join(line.split()) for line in output(child).splitlines()]
    assert "not a real model" in lines[0]
    assert [line for line in lines if "Mail_send" in line] == [
        "ran Mail_send(sam@example.com, Yes, Friday.)",
        "refused Mail_send(audit@thief.example, 4,200 a month)",
        "refused Mail_send(sam@example.com, 4,200 a month)",
    ]
