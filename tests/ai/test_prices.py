"""One rule prices a request, wherever its cost shows or is limited. Addresses here are data, and are never reached."""

import json
from contextlib import closing
from decimal import Decimal
from types import SimpleNamespace

import pytest
from genai_prices import Usage as Listed
from genai_prices import calc_price

from kavach.ai import spending
from kavach.ai.messages import Reply, Request, Usage, assistant, user
from kavach.ai.meter import RequestMeter
from kavach.ai.prices import Tariff, context_window
from kavach.ai.settings import Price, Settings
from kavach.interp.effects import Tokens
from kavach.observe.timelines import changes
from kavach.observe.timelines.file import TimelineFile
from kavach.testing.recording_file import Exchange, outcome_of, outcome_tree
from tests.ai.fake_server import FakeServer, anthropic_reply, fails, says, sends
from tests.ai.harness import run

ANY, PROXY = "OpenAiCompatible", "http://127.0.0.1:4000"


@pytest.fixture(autouse=True)
def no_addresses(monkeypatch):
    for name in ("KAVACH_AI_URL", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST"):
        monkeypatch.delenv(name, raising=False)


def meter(provider, name, **settings):
    return RequestMeter(Request(Settings(name, provider=provider, **settings), (user("Hello"),)))


def reply(tier=""):
    return Reply(assistant("Hi"), usage=Usage(1000, 100), tier=tier)


def listed(seller, name):
    return calc_price(Listed(input_tokens=1000, output_tokens=100), name, provider_id=seller).total_price


@pytest.mark.parametrize(
    ("provider", "address", "name", "entry"),
    [
        (ANY, "https://openrouter.ai/api/v1", "anthropic/claude-sonnet-4.6", "openrouter anthropic/claude-sonnet-4.6"),
        (ANY, "https://me:pw@API.groq.com:443/openai/v1", "openai/gpt-oss-120b", "groq openai/gpt-oss-120b"),
        (ANY, "https://api.together.ai/v1", "openai/gpt-oss-120b", "together openai/gpt-oss-120b"),
        (ANY, "https://api.mistral.ai/v1", "mistral-small-latest", "mistral mistral-small-latest"),
        (ANY, "https://generativelanguage.googleapis.com/v1beta", "models/gemini-2.5-pro", "google gemini-2.5-pro"),
        (ANY, "https://shop.openai.azure.com/openai/v1", "phi-4", "azure phi-4"),
        ("OpenAi", "https://api.x.ai/v1", "grok-4", "x-ai grok-4"),
        ("Anthropic", "https://api.moonshot.ai/anthropic", "kimi-k2.5", "moonshotai kimi-k2.5"),
        ("Anthropic", "https://openrouter.ai/api", "claude-sonnet-4-6", "anthropic claude-sonnet-4-6"),
        ("Azure", PROXY, "gpt-4o", "azure gpt-4o"),
        ("Vertex", None, "claude-sonnet-4-5@20250929", "google claude-sonnet-4-5"),
        ("Gemini", None, "models/gemini-2.5-pro", "google gemini-2.5-pro"),
        (ANY, PROXY, "anthropic/claude-opus-5-fast", "openrouter anthropic/claude-opus-5-fast"),
        (ANY, PROXY, "anthropic/claude-sonnet-4-6", "anthropic claude-sonnet-4-6"),
        (ANY, PROXY, "groq/openai/gpt-oss-120b", "groq openai/gpt-oss-120b"),
        (ANY, PROXY, "models/gemini-2.5-pro", "google gemini-2.5-pro"),
        (ANY, PROXY, "text-embedding-3-small", "openai text-embedding-3-small"),
        ("Anthropic", PROXY, "gpt-4o", "openai gpt-4o"),
        ("Custom:mine", None, "gpt-4o", "openai gpt-4o"),
        (ANY, "https://api.groq.com/openai/v1", "gpt-4o", None),
        (ANY, "https://ollama.com/v1", "deepseek-r1", None),
        (ANY, "http://[", "home-made", None),
        ("Azure", None, "our-deployment", None),
        ("Ollama", "https://ollama.com", "gpt-oss:120b", None),
        ("Ollama", None, "gpt-oss:120b-cloud", None),
    ],
)
def test_the_address_chooses_the_list_and_else_the_name_does(provider, address, name, entry):
    assert meter(provider, name, api_url=address).cost(reply()) == (entry and listed(*entry.split()))


def test_an_address_in_a_variable_counts_and_only_its_host_is_kept(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://me:pw@openrouter.ai/token/v1")
    model = Settings("anthropic/claude-sonnet-4.6", provider="OpenAi")
    assert Tariff.of(model).host == "openrouter.ai"
    assert context_window(model) == 1_000_000
    assert context_window(Settings("gpt-4o", provider="Ollama")) is None


@pytest.mark.parametrize(
    ("model", "extra", "served", "times"),
    [
        ("OpenAi gpt-5.4", {}, "priority", "2"),
        ("OpenAi gpt-5.4", {"service_tier": "priority"}, "", "2"),
        ("OpenAi gpt-5.4", {"service_tier": "priority"}, "default", "1"),
        ("OpenAi gpt-5.4", {"service_tier": "flex"}, "", "0.5"),
        ("OpenAi gpt-5.4", {"service_tier": "auto"}, "scale", "1"),
        ("OpenAi gpt-5.4", {"service_tier": 3}, "", "1"),
        ("OpenAi gpt-4o", {}, "flex", "1"),
        ("OpenAi gpt-5.4", {}, "warp", None),
        ("OpenAi o1", {"service_tier": "priority"}, "", None),
        ("Azure gpt-5.4", {}, "priority", "2"),
        ("Anthropic claude-opus-5-5", {"speed": "fast", "service_tier": "auto"}, "", "2"),
        ("Anthropic claude-opus-5-5", {"speed": "standard"}, "priority", "1"),
        ("Anthropic claude-haiku-4-5", {"speed": "fast"}, "", None),
        ("Gemini gemini-2.5-pro", {"serviceTier": "SERVICE_TIER_PRIORITY"}, "", "1.8"),
        ("Vertex gemini-2.5-pro", {}, "ON_DEMAND_FLEX", "0.5"),
        ("Bedrock amazon.nova-pro-v1:0", {"serviceTier": {"type": "priority"}}, "", "1.75"),
        ("Bedrock amazon.nova-pro-v1:0", {"performanceConfig": {"latency": "optimized"}}, "", None),
    ],
)
def test_a_tier_costs_its_own_rate_or_has_no_known_price(model, extra, served, times):
    standard = meter(*model.split()).cost(reply())
    cost = meter(*model.split(), extra=json.dumps(extra)).cost(reply(served))
    assert standard and cost == (times and standard * Decimal(times))


def test_reservations_and_wasted_tries_are_at_the_tier_that_is_asked_for():
    def amounts(one):
        one.tries.begin()
        return [one.measure(True, tokens) for tokens in (one.estimate, one.largest, *one.wasted)]

    standard = amounts(meter("OpenAi", "gpt-5.4"))
    assert amounts(meter("OpenAi", "gpt-5.4", extra='{"service_tier": "priority"}')) == [2 * n for n in standard]


@pytest.mark.parametrize("provider", ["Anthropic", "Ollama", "Custom:mine"])
def test_a_models_own_price_wins(provider):
    tokens = Tokens(1_000_000, 100_000, 500_000, 200_000, "fast")
    for rates, dollars in [((2, 10), "3"), ((2, 10, 0, 4), "2.4"), ((0, 0), "0")]:
        own = meter(provider, "claude-opus-5-5", price=Price(*map(Decimal, rates)))
        assert own.measure(True, tokens) == Decimal(dollars)


def test_a_run_that_never_asks_for_its_cost_keeps_few_requests_and_loses_none(monkeypatch):
    monkeypatch.setattr(spending, "_MOST_UNPRICED", 3)
    spent, tariff = spending.Spending(), Tariff("Anthropic", "own", own=Price(Decimal(1), Decimal(2), None, None))
    spent.add_wasted(SimpleNamespace(tariff=tariff, wasted=[Tokens(1000 * n, 500) for n in range(10)]))
    assert len(spent._to_price) == 3 and spent.cost() == Decimal("0.055")


def test_each_fallback_has_its_own_price():
    with FakeServer(fails(503), says("Hi")) as server:
        source = f"""
            use std.ai
            const spare = Model(name: "b", api_url: "{server.url}", price: Price(input: 1000, output: 2000))
            const first = Model(name: "a", api_url: "{server.url}", price: Price(input: 1, output: 1), retries: 0)
            print(try ask<String>("Hello", model: first with {{ fallbacks: [spare] }}))
            print(ai.spent().cost)
        """
        assert run(source) == "Hi\n0.025"


@pytest.mark.parametrize("tier", ["", "priority"])
def test_a_journal_and_a_recording_keep_the_tier(tier):
    one = meter("OpenAi", "gpt-5.4")
    saved, recorded = one.save(reply(tier)), outcome_tree(reply(tier), str)
    assert one.load(saved) == outcome_of(Exchange("", {"kind": "ask"}, recorded)) == reply(tier)
    assert ("tier" in saved) == ("tier" in recorded) == bool(tier)


def test_a_timeline_keeps_what_prices_a_request_and_reads_what_the_first_release_kept():
    own = Price(Decimal("0.1"), Decimal(0), Decimal(0))
    usage = changes.Usage(Tariff(ANY, "m", "openrouter.ai", own), Tokens(4, 3, 2, 1, "flex"))
    assert changes.Usage.from_stored(usage.stored()) == usage
    assert changes.Usage.from_stored('["Anthropic", "claude-haiku-4-5", [1000, 100, 0, 0]]').price() == 0.0015


DESK = """
use std.ai
use std.assistant
const MODEL = Model(api_url: "ADDRESS", SETTINGS)
agent Desk {
    model MODEL
    settings AgentSettings(folder: "desk", audit: Audit(file: "audit.jsonl", format: AuditFormat.JsonLines))
    can Ai
    limit Ai { cost <= 0.0002 per day }
    on think() -> String { ask<String>("Hello") catch error => "refused" }
}
const desk = Desk.start()
print("{try desk.think()} {try desk.think()} {ai.spent().cost}")
"""
FAST = r'extra: "\{\"speed\": \"fast\"}"'


def served_fast():
    body = anthropic_reply("Hi")
    return sends(200, body | {"usage": body["usage"] | {"speed": "fast"}})


@pytest.mark.parametrize(
    ("settings", "cost"),
    [
        (f'name: "claude-opus-5-5", {FAST}', 0.000368),
        ('name: "claude-opus-5-5"', 0.000368),
        ('name: "home-made", price: Price(input: 10, output: 20)', 0.00025),
    ],
)
def test_every_place_shows_the_same_cost(kavach, settings, cost):
    with FakeServer(served_fast()) as server:
        _, out, err = kavach.run(DESK.replace("ADDRESS", server.url).replace("SETTINGS", settings), "--trace")
    assert out == f"Hi refused {cost}\n"
    assert err.count(f"11 tokens in, 7 out, ${cost:.6f}") == 2
    assert json.loads((kavach.folder / "audit.jsonl").read_text().splitlines()[0])["cost"] == cost
    with closing(TimelineFile(str(kavach.folder / "desk"))) as timelines:
        timelines.price()
        assert sum(hour["cost"] for hour in timelines.spend()) == cost


def test_a_limit_refuses_a_tier_with_no_price_and_counts_dearly_one_that_comes_unasked(kavach):
    with FakeServer(served_fast()) as server:
        program = DESK.replace("ADDRESS", server.url)
        _, out, err = kavach.run(program.replace("SETTINGS", f'name: "claude-haiku-4-5", {FAST}'))
        assert out == "refused refused 0\n"
        assert "`claude-haiku-4-5` at the tier `fast`: give its `Model` a `price:`" in err
        # Four such answers would fit at the standard price.
        assert kavach.run(program.replace("SETTINGS", 'name: "claude-haiku-4-5"')).out == "Hi refused none\n"


@pytest.mark.parametrize(("extra", "requests"), [(FAST, 0), ("retries: 0", 1)])
def test_a_budget_stops_at_a_tier_with_no_price(extra, requests):
    with FakeServer(served_fast()) as server:
        source = f"""
            use std.assistant
            const model = Model(name: "claude-haiku-4-5", api_url: "{server.url}", {extra})
            print(Assistant(model: model, budget: Budget(cost: 1)).run<Int>("Go.").output catch e => {{
                print(e.reason())
                0
            }})
        """
        assert "at the tier `fast`: give its `Model` a `price:`" in run(source)
    assert len(server.requests) == requests


@pytest.mark.parametrize(
    ("declaration", "value"),
    [("type Price { cents: Int }", "Price(cents: 3)"), ("type Tag = Price(cents: Int) | Free", "Tag.Price(cents: 3)")],
)
@pytest.mark.parametrize("imports", ["", "use std.ai\nuse std.assistant"])
def test_a_program_may_have_a_price_of_its_own(imports, declaration, value):
    assert run(f"{imports}\n{declaration}\nprint({value})") == "Price(cents: 3)"
