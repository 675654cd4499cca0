"""`otlp: true`, against a collector on the loopback address."""

import json
import os
import socket
from datetime import datetime

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from tests.ai.fake_server import FakeServer, hangs, sends
from tests.desk import paid, project

SETTINGS = "audit: Audit(format: AuditFormat.JsonLines, otlp: true)"
UNCONFIRMED = "warning: the `[log.otlp]` collector did not confirm 2 of 2 audit entries of agent `Desk`\n"


@pytest.fixture(autouse=True)
def only_the_audit_log(monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "none")
    monkeypatch.setenv("OTEL_METRICS_EXPORTER", "none")


def desk(kavach, endpoint):
    main, manifest = 'pay(desk, "ada", 4)\npay(desk, "bo", 400)', f'[log.otlp]\nendpoint = "{endpoint}"'
    project(kavach, main, "limit Pay.send { amount <= 100 }", SETTINGS, manifest=manifest)


def texts(attributes):
    return {each.key: each.value.string_value for each in attributes}


@pytest.mark.parametrize("path", ["", "/", "/v1/logs"])
def test_each_entry_reaches_the_collector(path, kavach):
    with FakeServer(sends(200)) as server:
        desk(kavach, server.url + path)
        assert kavach("run")[::2] == (0, "")
    assert {request.path for request in server.requests} == {"/v1/logs"}
    batches = [logs for r in server.requests for logs in ExportLogsServiceRequest.FromString(r.body).resource_logs]
    assert texts(batches[0].resource.attributes)["service.name"] == "Desk"
    records = [record for logs in batches for scope in logs.scope_logs for record in scope.log_records]
    assert [record.severity_text for record in records] == ["INFO", "WARN"]
    for record, line in zip(records, (kavach.folder / "agents/Desk/audit.log").read_text().splitlines(), strict=True):
        fields = json.loads(line)
        assert record.time_unix_nano / 1e9 == pytest.approx(
            datetime.fromisoformat(fields.pop("time")).timestamp(), abs=1e-4, rel=0
        )
        said = {name: value for name, value in fields.items() if isinstance(value, str)}
        assert record.body.string_value == line and said.items() <= texts(record.attributes).items()
        assert {each.key for each in record.attributes} == {name for name, value in fields.items() if value}


@pytest.mark.parametrize("step", [hangs, sends(400)])
def test_a_collector_that_hangs_or_refuses_costs_one_warning(step, kavach):
    with FakeServer(step) as server:
        desk(kavach, server.url)
        assert kavach.process("run")[::2] == (0, UNCONFIRMED)
    assert paid(kavach) == [4]


def test_a_dead_collector_costs_one_warning(kavach):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        desk(kavach, f"http://127.0.0.1:{held.getsockname()[1]}")
        assert kavach.process("run")[::2] == (0, UNCONFIRMED)


def test_a_dry_run_sends_nothing(kavach):
    with FakeServer(sends(200)) as server:
        desk(kavach, server.url)
        assert kavach("run", "--dry-run").code == 0
    assert server.connections == 0


def test_a_missing_extra_is_one_line_with_the_command(kavach):
    kavach.write({"bare/opentelemetry.py": "raise ImportError"})
    with FakeServer(sends(200)) as server:
        desk(kavach, server.url)
        code, _, err = kavach.process("run", env=os.environ | {"PYTHONPATH": "bare"})
    assert (code, err.count("\n"), paid(kavach)) == (1, 1, [])
    assert "`pip install '.[otel]'`" in err
