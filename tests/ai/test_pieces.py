"""Framings, partials and stored messages, as plain values."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.ai import stored
from kavach.ai.answers.partial_json import NOTHING, PartialReader
from kavach.ai.messages import (
    Attachment,
    Delta,
    Message,
    Reply,
    Request,
    Stop,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
    for_provider,
)
from kavach.ai.meter import RequestMeter
from kavach.ai.progress import Progress
from kavach.ai.settings import Settings
from kavach.ai.transport.framing import Event, JsonLines, ServerSentEvents
from kavach.data import json_text

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)

WHOLE = Message(
    "assistant",
    (
        Thinking("hm", {"signature": "s", "n": [1, 2.5]}, "Anthropic a"),
        Thinking("", {"data": "x"}, "Anthropic a", redacted=True),
        Thinking("unsigned"),
        Text("é", {"phase": "final"}, "Anthropic a"),
        ToolCall("1", "add", '{"a": 1.10'),
        ToolResult("1", "add", "no", is_error=True),
        Attachment("image/png", b"\x00\xff", "a.png"),
    ),
)


@pytest.mark.parametrize(
    ("framing", "text", "events"),
    [
        (
            ServerSentEvents,
            "\ufeffevent: a\r\ndata: é\u2028\x85\x0c\r\ndata:2\r\n\r\n: ping\n\ndata: 3\r\rdata: cut\n",
            [Event("a", "é\u2028\x85\x0c\n2"), Event("", "3")],
        ),
        (JsonLines, '"é\u2028"\r\n\n2\r3', [Event("", '"é\u2028"'), Event("", "2")]),
    ],
)
def test_events_are_the_same_however_the_bytes_are_split(framing, text, events):
    data = text.encode()
    for size in range(1, len(data) + 1):
        splitter = framing()
        assert [event for at in range(0, len(data), size) for event in splitter.feed(data[at : at + size])] == events


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('Sure:\n```json\n{"a": "he', '{"a":"he"}'),
        ('{"a": [1, 2', '{"a":[1]}'),
        ('{"a": true, "b', '{"a":true}'),
        ('{"a": "x\\ud83d', '{"a":"x"}'),
        ('{"a": "x\\u00', '{"a":"x"}'),
        ('<think>{"no": 1}</think>[1.10] and [2]', "[1.10]"),
        ('<think>{"no": 1', None),
        ("12", None),
        ("12\n", "12"),
        ("[" * 500, "[" * 128 + "]" * 128),
    ],
)
def test_an_unfinished_answer_is_read_as_far_as_it_is_sure(text, shown):
    tree = PartialReader().read(text)
    assert (None if tree is NOTHING else json_text.write(tree)) == shown


def starts(part, whole):
    if isinstance(part, str):
        return whole.startswith(part)
    if isinstance(part, dict):
        return all(starts(item, whole[key]) for key, item in part.items())
    return all(map(starts, part, whole)) if isinstance(part, list) else part == whole


@seeded
@given(
    st.recursive(
        st.none() | st.integers() | st.text(max_size=4),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=2), inner),
        max_leaves=6,
    )
)
def test_each_partial_is_a_start_of_the_whole(value):
    text = json.dumps([value])
    whole = json_text.parse(text)
    reader = PartialReader()
    partials = [reader.read(text[:end]) for end in range(1, len(text) + 1)]
    assert partials == [PartialReader().read(text[:end]) for end in range(1, len(text) + 1)]
    assert partials[-1] == whole
    assert all(starts(partial, whole) for partial in partials)
    assert reader.read('{"another": "ans') == {"another": "ans"}


def test_the_partials_of_a_long_answer_are_linear_in_all():
    progress, total = Progress(lambda: None), 0
    for _ in range(20_000):
        progress.delta(Delta("text", "word "))
        total += 0 if (partial := progress.take()) is NOTHING else len(partial)
    assert 100_000 < total < 34 * 100_000


def test_a_reply_comes_back_whole_from_a_journal():
    meter, reply = RequestMeter(Request(Settings("m"), ())), Reply(WHOLE, Stop.TOOL_USE, Usage(1, 2))
    assert meter.load(json_text.parse(json_text.write(meter.save(reply)))) == reply


def test_a_reply_stored_as_text_alone_can_be_read():
    tree = json_text.parse('{"text": "7", "stop": "END", "usage": null, "detail": ""}')
    assert RequestMeter(Request(Settings("m"), ())).load(tree) == Reply(Message("assistant", (Text("7"),)))


@pytest.mark.parametrize(
    ("part", "place"),
    [
        (7, "type"),
        ({"type": "text"}, "text"),
        ({"type": "text", "text": "", "opaque": "[]"}, "opaque"),
        ({"type": "attachment", "media_type": "a", "content": "é"}, "content"),
    ],
)
def test_a_tree_that_is_no_message_says_where(part, place):
    with pytest.raises(stored.BadMessage, match=rf"parts\[0\]\.{place}"):
        stored.from_tree({"role": "user", "parts": [part]})


def test_only_its_writer_gets_signed_thinking_back():
    assert for_provider(WHOLE, "Anthropic a").parts == WHOLE.parts[:2] + WHOLE.parts[3:]
    assert for_provider(WHOLE, "Anthropic b").parts == (Text("é"), *WHOLE.parts[4:])
