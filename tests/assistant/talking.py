"""A program that holds one long conversation, and a model for it."""

import json
import re

from tests.ai.fake_server import anthropic_reply

# Each argument is a window in characters, who speaks, and what they say. A window of 0 never compacts.
CHAT = """
use std.assistant

/// Reads a page.
fn page(size: Int) -> String { "p".repeat(size) }

agent Desk {
    can Ai
    on chat(window: Int, mail: String, text: String) -> String ! Error {
        const sized = if window == 0 { Window(compact: false) } else { Window(max_chars: window) }
        (try Assistant(tools: [page], window: sized).run<String>(text, conversation: "room")).output
    }
}

fn main() ! Error {
    const desk = Desk.start()
    for send in cli.args() {
        const words = send.split(",")
        print(desk.chat(try Int(words[0]), words[1], words[2]) catch e => "failed: {e}")
    }
}
"""


def turns(numbers, window=3000, mail="bo@example.com", size=100):
    return [f"{window},{mail},turn {number} {'x' * size}" for number in numbers]


class Model:
    """Says `ok`, after a call of `page` if told to read. Its summaries name the first and last turn that they cover."""

    def __init__(self):
        self.bodies = []
        self.instead = {}  # steps of a `FakeServer`, by the number of the summary whose place they take
        self.on_turn = None  # a step that takes the place of the next turn's

    @property
    def summed_up(self):
        return [body["messages"][0]["content"] for body in self.bodies if is_summary(body)]

    @property
    def last(self):
        return json.dumps(self.bodies[-1]["messages"])

    async def __call__(self, exchange):
        self.bodies.append(body := exchange.json)
        said = body["messages"][-1]["content"]
        if is_summary(body) and (step := self.instead.pop(len(self.summed_up), None)):
            await step(exchange)
        elif is_summary(body):
            numbers = re.findall(r"turn (\d+)", said) or ["?"]
            exchange.say(f"From turn {numbers[0]} to turn {numbers[-1]}.")
        elif step := self.on_turn:
            self.on_turn = None
            await step(exchange)
        elif isinstance(said, str) and said.endswith("fail"):
            exchange.fail(400)
        elif isinstance(said, str) and (size := re.search(r"read (\d+)$", said)):
            call = {"type": "tool_use", "id": "same", "name": "page", "input": {"size": int(size[1])}}
            exchange.send(200, anthropic_reply("", "tool_use") | {"content": [call]})
        else:
            exchange.say("ok")


def is_summary(body):
    return body.get("system", "").startswith("Summarise")
