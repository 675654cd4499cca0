import json

import pytest

DESK = """
use std.ai
use std.assistant
use std.cli
use std.mcp

agent Desk {
    settings AgentSettings(audit: Audit(format: AuditFormat.JsonLines))
    can Ai, Mcp, Console
    limit Mcp.call {
        server == "shop" and tool != "hang"
        arguments["text"].text() != "forbidden"
        arguments["text"].text() != "second" or earlier(Mcp.call).any(c => c.tool == "echo" and c.result == "hi")
        arguments["text"].text() != "third" or earlier(Mcp.call).any(c => c.result["id"] == 7)
    }

    on chat() -> String ! Error {
        const run = try Assistant(tools: try mcp.tools(SERVER)).run<String>("Go.")
        run.messages.flat_map(m => m.results()).map(r => "{r.is_error} {r.text}").join("\\n")
    }

    on job() ! Error {
        const tools = try mcp.tools(SERVER)
        BODY
    }
}

fn main() ! Error { MAIN }
"""


@pytest.fixture
def desk(kavach, rough):
    def write(body="print(tools.len())", main="try Desk.start().job()", test=""):
        server = rough(more=', env: ["PASSWORD": "swordfish-1"]')
        source = DESK.replace("BODY", body).replace("MAIN", main).replace("SERVER", server)
        source = source if "cli." in source else source.replace("use std.cli\n", "")
        kavach.write({"kavach.toml": '[package]\nname = "desk"\n', "src/main.kav": source + test})

    return write


@pytest.mark.sandbox
def test_a_model_calls_through_the_gate_in_kavach_test(kavach, desk, rough):
    desk(
        test="""
        test "tools" with Ai = ai.Script([
            ai.call("shop_echo", ["text": "second"]),
            ai.calls([ai.call("shop_echo", ["text": "hi"]), ai.call("shop_fail", "")]),
            ai.calls([ai.call("shop_echo", ["text": "forbidden"]), ai.call("shop_hang", "")]),
            ai.call("shop_echo", ["text": "second"]),
            ai.text("Done."),
        ]) {
            const all = (try Desk.start().chat()).lines()
            const results = all.skip(1)
            assert all[0].starts_with("true") and all[0].contains("earlier(Mcp.call)") and all[5] == "false second"
            assert results[0] == "false hi"
            assert results[1].starts_with("true") and results[1].contains("no such order")
            assert results[2].starts_with("true") and results[2].contains("limit broken: arguments")
            assert results[3].starts_with("true") and results[3].contains("limit broken: server")
        }"""
    )
    code, out, err = kavach("test")
    assert code == 0, out + err
    assert rough.noted("requests").count("tools/call") == 3


@pytest.mark.sandbox
def test_a_history_has_the_data_of_a_result(kavach, desk):
    third = 'print(SERVER.call("echo", Json.Object(["text": Json.Text("third")])) catch e => Json.Text(e.name()))'
    desk(f'{third}\nconst _ = (tools, try SERVER.call("data", Json.Object(["id": Json.Number("7")])))\n{third}')
    assert kavach("run").out == '"Denied"\n"third"\n'


@pytest.mark.sandbox
def test_the_audit_log_names_the_calls_and_hides_the_secrets(kavach, desk):
    desk('const _ = (tools, try SERVER.call("env"))')
    assert kavach("run").code == 0
    log = (kavach.folder / "agents/Desk/audit.log").read_text()
    shown = [json.loads(line)["shown"] for line in log.splitlines()]
    assert shown == ['Mcp.list(server: "shop")', 'Mcp.call(server: "shop", tool: "env", arguments: {})']
    assert "swordfish" not in log


@pytest.mark.sandbox
def test_a_replay_skips_the_list_and_can_still_call(kavach, desk, rough):
    first, last = 'const _ = try SERVER.call("echo")', 'print((tools.len(), try SERVER.call("echo", ["text": "b"])))'
    desk(f'{first}\nif tools.len() > 0 {{ panic("a bug") }}\n{last}')
    assert "a bug" in kavach("run").err
    before = len(rough.noted("requests"))
    desk(f"{first}\n{last}", main="const _ = Desk.start()")
    assert kavach("run").out == '(5, "b")\n'
    assert [name for name in rough.noted("requests")[before:] if name.startswith("tools/")] == ["tools/call"]


@pytest.mark.sandbox
def test_after_a_call_in_doubt_the_next_waits_for_an_operator(kavach, desk, rough):
    desk(
        body="""const _ = (tools, SERVER.call("die") catch _ => Json.Null)
            const _ = (try mcp.tools(SERVER), try SERVER.call("echo"))""",
        test="""
        test "doubt" {
            const job = spawn Desk.start().job()
            time.sleep(1.hours)
            assert agents.waiting().map(request => request.by) == ["operator"]
            job.cancel()
        }""",
    )
    source = (kavach.folder / "src/main.kav").read_text()
    kavach.write({"src/main.kav": "use std.agents\nuse std.time\n" + source})
    code, out, err = kavach("test")
    assert code == 0, out + err
    assert rough.noted("requests").count("tools/call") == 1
