"""Whole asks against a fake provider."""

import pytest

from kavach.ai.messages import Reply, Usage
from kavach.interp.effects import Direct
from tests.ai.answers import T
from tests.ai.fake_server import anthropic_error, anthropic_reply, drops, fails, hangs, says, sends, trickles
from tests.ai.harness import TYPES, outcome, run

TICKET = 'Ticket(category: Bug, urgent: true, summary: "Cart is empty", order_id: none)'
OLLAMA = "provider: Provider.Ollama"
KEY = "sk-test/0123456789+abcdef"


def ask(type="Int", fields="", prompt='"Go."', **options):
    """On the virtual clock, so waits between tries cost nothing."""
    call = f'ask<{type}>({prompt}, model: Model(name: "m", {fields}))'
    return outcome(call, TYPES, virtual_clock=True, **options)


def test_a_typed_ask_adds_few_bytes_to_its_prompt(serve):
    server = serve(says(T))
    assert outcome('ask<Ticket>("Sort it.")', TYPES) == TICKET
    [request] = server.requests
    assert (request.path, request.json["model"]) == ("/v1/messages", "claude-haiku-5-5")
    assert len(request.body) - len("Sort it.") <= 275


def test_a_string_is_the_reply_as_it_came(serve):
    server = serve(says(' ```"a"``` '))
    assert ask("String", OLLAMA) == ' ```"a"``` '
    assert server.requests[0].json["messages"] == [{"role": "user", "content": "Go."}]
    assert "format" not in server.requests[0].json


def test_a_reask_has_the_bad_answer_the_reason_and_a_schema(serve):
    bad = '[{"item": "a", "quantity": 1}, {"item": "b", "quantity": 1.5}]'
    server = serve(says(bad), says('{"value": []}'))
    assert ask("[Line]") == "[]"
    first, second = [request.json for request in server.requests]
    assert "output_config" not in first
    assert second["output_config"]["format"]["schema"]["required"] == ["value"]
    question, answer, complaint = [message["content"] for message in second["messages"]]
    assert "must hold: quantity > 0" in question
    assert answer == bad
    assert "[1].quantity: expected" in complaint


@pytest.mark.parametrize(("fields", "requests"), [("", 3), ("reasks: 0", 1), ("reasks: 4", 5)])
def test_reasks_run_out(serve, fields, requests):
    server = serve(says(" "))
    assert ask("Int", fields) == 'InvalidOutput(answer: " ")'
    assert len(server.requests) == requests
    assert all(message["content"].strip() for message in server.requests[-1].json["messages"])


def test_a_reask_does_without_a_schema_that_the_server_rejects(serve):
    server = serve(says("hm"), fails(400, "no such mode"), says("7"))
    assert ask() == "7"
    assert ["output_config" in request.json for request in server.requests] == [False, True, False]


def test_a_recursive_type_goes_without_anthropics_schema(serve):
    server = serve(says("hm"), says('{"label": "a", "children": []}'))
    assert ask("Node") == 'Node(label: "a", children: [])'
    assert "output_config" not in server.requests[1].json
    assert "`structured: true` cannot be honoured" in ask("Node", "structured: true")
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("fields", "has_schema"), [("structured: true", True), (OLLAMA, True), (f"{OLLAMA}, structured: false", False)]
)
def test_structured_decides_the_first_try(serve, fields, has_schema):
    server = serve(says("7"))
    assert ask("Int", fields) == "7"
    assert (b'"integer"' in server.requests[0].body) == has_schema


@pytest.mark.parametrize(
    ("fields", "stop", "words"),
    [
        ("max_tokens: 7", "max_tokens", "raise the model's `max_tokens`, which is 7"),
        (OLLAMA, "length", "raise the model's `max_tokens`"),
        ("", "model_context_window_exceeded", "context is full"),
        ("", "refusal", "refused"),
        ("", "pause_turn", "pause_turn"),
    ],
)
def test_an_answer_that_stopped_early_fails_though_it_would_parse(serve, fields, stop, words):
    server = serve(says("7", stop))
    assert words in ask("Int", fields)
    assert words in ask("String", fields)
    assert len(server.requests) == 2


def test_text_that_the_provider_disowns_is_asked_again(serve):
    serve(says("7", "schema_enforcement_failed"), says("8"))
    assert ask() == "8"


def test_thinking_is_not_the_answer(serve):
    blocks = [{"type": "thinking", "thinking": "6", "signature": "s"}, {"type": "text", "text": "7"}]
    serve(sends(200, anthropic_reply("") | {"content": blocks}))
    assert ask("String") == "7"


@pytest.mark.parametrize(
    "step",
    [
        *[fails(status) for status in (408, 429, 500, 503, 529)],
        sends(200, anthropic_error("Overloaded", "overloaded_error")),
        sends(502, "<html><h1>Bad Gateway</h1></html>"),
        sends(200),
        sends(200, '{"content": [{"type": "te'),
        drops(),
        drops(b'HTTP/1.1 200 OK\r\ncontent-length: 500\r\n\r\n{"content":'),
        drops(b"not http at all\r\n\r\n"),
    ],
)
def test_a_passing_fault_is_sent_again(serve, step):
    server = serve(step, says("7"))
    assert ask() == "7"
    assert server.requests[0].body == server.requests[1].body


@pytest.mark.parametrize(
    ("step", "status", "words"),
    [
        (fails(400, "bad\nrequest \x1b[2J"), 400, "bad request [2J"),
        (fails(401, "invalid key"), 401, "invalid key"),
        (fails(503, "down", {"x-should-retry": "false"}), 503, "down"),
        (fails(429, "slow down", {"retry-after": 3600}), 429, "slow down (the provider asks for a wait of 3600"),
        (sends(429, anthropic_error("spent", details={"error_code": "enforced_spend_limit_reached"})), 429, "spent"),
        (sends(200, "<html><title>Sign in</title></html>"), 200, "but sent a web page: Sign in"),
        (sends(200, {"choices": []}), 200, "did not answer as Anthropic's Messages API does"),
        (sends(200, "[" * 500_000), 200, "did not answer as"),
        (sends(200, b"\xff\xfe\xfa"), 200, "did not answer as"),
        (sends(404), 404, "status 404 and no message"),
        (sends(307, headers={"location": "/elsewhere"}), 307, "redirect"),
    ],
)
def test_any_other_fault_fails_at_once(serve, step, status, words):
    server = serve(step)
    printed = ask()
    assert printed.startswith(f"Failed(status: {status}, ")
    assert words in printed
    assert len(server.requests) == 1


def test_a_reply_over_the_limit_is_refused(serve):
    server = serve(sends(200, b" " * 32_000_001))
    assert "limit of 32 MB" in ask()
    assert len(server.requests) == 1


@pytest.mark.parametrize("step", [hangs, trickles])
def test_the_timeout_covers_the_whole_try(serve, step):
    serve(step)
    assert ask("Int", "timeout: 100.ms, retries: 1").startswith('Failed(status: 0, message: "timed out after 100 ms')


def test_a_server_that_is_not_there(closed_port):
    assert ask() == f'Failed(status: 0, message: "cannot connect to {closed_port}: Connection refused")'


def waited(fields=""):
    source = f'use std.time\nconst _ = ask<Int>("Go.", model: Model(name: "m", {fields})) catch 0\n'
    return int(run(source + "print(time.monotonic_ms())", virtual_clock=True))


def test_waits_double_up_to_eight_seconds(serve):
    server = serve(fails(500, headers={}))
    assert 15_500 <= waited("retries: 6") <= 31_050
    assert len(server.requests) == 7


def test_the_providers_wait_is_obeyed(serve):
    serve(
        fails(429, headers={"retry-after": 30}),
        fails(503, headers={"retry-after-ms": 250, "retry-after": 9}),
        says("7"),
    )
    assert 30_250 <= waited() < 30_300


def test_fallbacks_are_tried_in_turn_and_keep_the_reask(serve):
    server = serve(fails(529), fails(529), fails(500), says("hm"), says("7"))
    inner = f'Model(name: "b", retries: 0, fallbacks: [Model(name: "c", {OLLAMA})])'
    assert ask("Int", f'retries: 1, fallbacks: [{inner}, Model(name: "d")]') == "7"
    assert [request.json["model"] for request in server.requests] == ["m", "m", "b", "c", "c"]


def test_a_final_fault_does_not_fall_back(serve):
    serve(fails(400, "bad"), says("7"))
    assert ask("Int", 'fallbacks: [Model(name: "b")]') == 'Failed(status: 400, message: "bad")'


def test_each_request_is_one_call_whose_outcome_has_the_usage(serve):
    class Watching(Direct):
        def perform(self, call):
            result = super().perform(call)
            if call.capability == "Ai":
                seen.append((call.name, call.argument("prompt"), type(result), result.usage))
            return result

    seen = []
    serve(fails(500), says("hm"), says("7"))
    assert ask(handler=Watching()) == "7"
    assert seen == [("Ai.ask", "Go.", Reply, Usage(11, 7))] * 2


def test_half_characters_go_neither_out_nor_in(serve):
    server = serve(says("a\ud83d"))
    assert outcome("ask<String>(cli.args()[0])", "use std.cli", args=["b\udcff"]) == "a\ufffd"
    assert server.requests[0].json["messages"][0]["content"] == "b\ufffd"


class TestKeys:
    def test_a_key_goes_only_to_its_own_provider(self, serve, monkeypatch):
        monkeypatch.setenv("ANTHROPIC_API_KEY", f"{KEY}\n")
        server = serve(fails(500), says("7"))
        assert ask("Int", f'retries: 0, fallbacks: [Model(name: "b", {OLLAMA})]') == "7"
        first, second = [request.headers for request in server.requests]
        assert (first["authorization"], first["x-api-key"]) == (f"Bearer {KEY}", KEY)
        assert KEY not in str(second)

    def test_only_another_machine_needs_one(self, serve, monkeypatch):
        proxy = serve(fails(502))
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)  # so that nothing could leave this machine
        far = 'api_url: "https://model.invalid"'
        assert ask("Int", far) == 'NoKey(variable: "ANTHROPIC_API_KEY")'
        assert ask("Int", f'{far}, api_key_env: "KAVACH_AI_KEY"') == 'NoKey(variable: "KAVACH_AI_KEY")'
        assert proxy.connections == 0

    @pytest.mark.parametrize(
        "step",
        [
            fails(401, f"bad key {KEY}"),
            fails(401, "x" * 1990 + KEY),
            sends(403, f"<p>{KEY}</p>"),
            sends(200, '{"echo": "' + KEY.replace("/", "\\/") + '"}'),
            sends(400, "key=" + KEY.replace("/", "%2F").replace("+", "%2B")),
            sends(200, anthropic_reply("", "refusal") | {"stop_details": {"explanation": KEY}}),
            says(f"your key is {KEY}"),
        ],
    )
    def test_an_echoed_key_is_masked(self, serve, monkeypatch, step):
        monkeypatch.setenv("KAVACH_AI_KEY", KEY)
        serve(step)
        printed = ask("Int", 'api_key_env: "KAVACH_AI_KEY"')
        assert "<secret>" in printed
        assert "sk-test" not in printed

    def test_a_key_that_no_header_can_hold_is_not_shown(self, monkeypatch):
        monkeypatch.setenv("ANTHROPIC_API_KEY", f"{KEY}\r\nx: y")
        assert "the key in ANTHROPIC_API_KEY holds a line break" in ask()
        assert KEY not in ask()

    def test_a_password_in_the_address_is_not_shown(self, closed_port):
        printed = ask("Int", f'api_url: "{closed_port.replace("//", "//me:hunter2@")}"')
        assert "cannot connect" in printed
        assert "hunter2" not in printed


class TestChoosingTheModel:
    @pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/"])
    def test_an_address_may_end_in_v1(self, serve, ending):
        server = serve(says("7"))
        assert ask("Int", f'api_url: "{server.url}/team{ending}"') == "7"
        assert server.requests[0].path == "/team/v1/messages"

    def test_our_variable_wins_and_is_only_anthropics(self, serve, monkeypatch):
        ours, _ = serve(says("1")), serve(says("2"))
        monkeypatch.setenv("KAVACH_AI_URL", ours.url)
        assert (ask(), ask("Int", OLLAMA)) == ("1", "2")

    def test_ollama_host_needs_no_scheme(self, serve, monkeypatch):
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{serve(says('7')).port}")
        assert ask("Int", OLLAMA) == "7"

    def test_the_project_defaults_serve_only_an_ask_with_no_model(self, serve):
        project, usual = serve(says("1")), serve(says("2"))
        defaults = {"provider": "ollama", "model": "small", "api_url": project.url}
        assert outcome('ask<Int>("Go.")', ai_defaults=defaults) == "1"
        assert ask(ai_defaults=defaults) == "2"
        assert (project.requests[0].json["model"], usual.requests[0].path) == ("small", "/v1/messages")

    def test_the_override_clears_what_belonged_to_the_old_model(self, serve, closed_port, monkeypatch):
        monkeypatch.setenv("KAVACH_AI_KEY", KEY)
        server = serve(fails(500, "down"))
        old = f'api_url: "{closed_port}", api_key_env: "KAVACH_AI_KEY", extra: r"{{}}", effort: Effort.XHigh'
        old += ', thinking: true, fallbacks: [Model(name: "b")], retries: 0, max_tokens: 9, instructions: "Be brief."'
        assert ask("Int", old, model_override="ollama:qwen3:8b") == 'Failed(status: 500, message: "down")'
        [request] = server.requests
        assert (request.json["model"], request.json["options"]["num_predict"]) == ("qwen3:8b", 9)
        assert request.json["messages"][0] == {"role": "system", "content": "Be brief."}
        assert "think" not in request.json
        assert "authorization" not in request.headers


class TestOllamasWindow:
    def windows(self, server):
        return [request.json["options"]["num_ctx"] for request in server.requests]

    def test_it_grows_in_steps_and_never_shrinks(self, serve):
        server = serve(says("ok"))
        source = 'for n in [1, 5_000, 40_000, 50_000, 1] { print(try ask<String>("a".repeat(n))) }'
        run(source, model_override="ollama:m")
        assert self.windows(server) == [8192, 8192, 32768, 32768, 32768]
        assert all(request.json["truncate"] is request.json["shift"] is False for request in server.requests)

    def test_a_guess_that_was_too_small_is_raised_once(self, serve):
        server = serve(fails(400, "the input length exceeds the context length"))
        assert "exceeds the context length" in ask("String", OLLAMA, '"7".repeat(30_000)')
        assert self.windows(server) == [16384, 65536]
