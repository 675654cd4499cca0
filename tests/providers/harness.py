"""Sends requests through the real client, and holds the replies that the tests share."""

import json

import pytest

from kavach.ai import providers
from kavach.ai.answers.forms import Form
from kavach.ai.messages import Request, Thinking, Tool, ToolCall, user
from kavach.ai.settings import Settings
from kavach.ai.transport import responses
from kavach.ai.transport.client import Client
from kavach.ai.transport.responses import Streamed
from kavach.ai.tries import Tries
from kavach.interp.machine import Machine, RunOptions
from kavach.natives.registry import StandardLibrary
from kavach.net.http import Response
from tests.ai.harness import TYPES, Types, checked
from tests.providers.fakes.anthropic import Anthropic
from tests.providers.fakes.base import Answer
from tests.providers.fakes.bedrock import Bedrock
from tests.providers.fakes.gemini import Gemini
from tests.providers.fakes.ollama import Ollama
from tests.providers.fakes.openai import Chat, Responses

FAKES = ANTHROPIC, RESPONSES, CHAT, GEMINI, OLLAMA, BEDROCK = (
    Anthropic(),
    Responses(),
    Chat(),
    Gemini(),
    Ollama(),
    Bedrock(),
)

TEXT = 'Zürich: 21°, 晴れ 🌤 \u2028\u2029\x85 "dry"\r\ndata: [DONE]\n\n'
FULL = Answer(TEXT, "Let me think: ∑ 🤔", (("get_weather", {"city": "Zürich", "days": [1, 2]}), ("get_time", {})))
WEATHER = Tool(
    "get_weather",
    "Gives the weather in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)
TOOLS = (WEATHER, Tool("get_time", "", {"type": "object", "properties": {}}))

either_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])


def those(test):
    """Runs a test on the providers that have a feature."""
    return pytest.mark.parametrize("fake", [fake for fake in FAKES if test(fake)], ids=repr)


def model_of(fake, **fields):
    return Settings(**{"name": fake.model, "provider": fake.variant, **fields})


def model_code(fake, fields=""):
    return f'Model(name: "{fake.model}", provider: Provider.{fake.variant}, {fields})'


def request_to(fake, *messages, model=None, **fields):
    return Request(model_of(fake, **(model or {})), messages or (user("Hello."),), **fields)


def adapter(fake):
    return providers.require(fake.variant)


def with_client(work):
    """Waits between tries take no time."""
    machine = Machine(checked(""), StandardLibrary(), RunOptions(virtual_clock=True))
    return machine.run(lambda: work(Client(Tries())))


def send(request, listener=None):
    return with_client(lambda client: client.send(request, listener))


def settled(fake, body, **model):
    """What the client makes of a whole reply."""
    return responses.settled(adapter(fake).decode(body), request_to(fake, model=model), "")


def schema_of(type_name, fake, declarations=TYPES, **model):
    return Types([type_name], declarations).apply(type_name, lambda type: Form(type).schema(model_of(fake, **model)))


def answer_in(reply):
    parts = reply.message.parts
    return Answer(
        reply.message.text,
        "".join(part.text for part in parts if isinstance(part, Thinking)),
        tuple((part.name, json.loads(part.arguments or "{}")) for part in parts if isinstance(part, ToolCall)),
    )


class Heard:
    """A listener."""

    def __init__(self):
        self.restart()

    def restart(self):
        self.text = {"text": "", "thinking": ""}
        self.pieces = 0

    def delta(self, delta):
        self.text[delta.kind] += delta.text
        self.pieces += 1


def read_stream(fake, chunks):
    """What the client makes of a stream that comes in these chunks, and the text that it passes on."""
    streamed = Streamed(adapter(fake), heard := Heard())
    for chunk in chunks:
        streamed.tap(chunk)
    return streamed.read(Response(200, {"content-type": fake.stream_type}, b"".join(chunks))), heard.text
