"""An airline's policy, written with `earlier`, refuses exactly the writes that a plain judge does."""

import json
import os
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import kavach
from kavach.providers import Reply, ToolCall, ToolResult, Usage
from tests.agents.airline.judge import breaches, is_write, succeeded

TOOLS = ["get_user_details", "send_certificate", "get_reservation_details", "book_reservation", "cancel_reservation"]
TOOLS += [f"update_reservation_{part}" for part in ("flights", "baggages", "passengers")]


class Replay:
    """Plays a recorded conversation: the model makes its calls in turn, and the airline gives their results."""

    def __init__(self, module):
        self._module = module
        kavach.register_provider("recorded", self._model)
        tools = SimpleNamespace(**{name: partial(self._airline, name) for name in TOOLS})
        now = datetime(2024, 5, 15, 15, tzinfo=UTC)
        self._agent = module.Airline.start(now=now, Bookings=tools, Customers=tools).open()

    def refused(self, calls):
        """The places of the calls that had succeeded, and that a rule now stops."""
        self._calls, self._reached, self._results = calls, set(), []
        assert self._agent.converse() == "Done."
        stopped = [place for place in range(len(calls)) if place not in self._reached]
        assert [self._results[place] for place in stopped if "limit broken" not in self._results[place]] == []
        return [place for place in stopped if succeeded(calls[place])]

    async def _model(self, request):
        results = [part for message in request.messages for part in message.parts if isinstance(part, ToolResult)]
        self._results = [result.text for result in results if result.name != "pause"]
        if len(self._results) == len(self._calls):
            return Reply("Done.", usage=Usage(1, 1))
        call = self._calls[len(self._results)]
        if results and results[-1].is_error and results[-1].name != "pause":
            name, arguments = "pause", {}  # a tool that is not there, as three like failures in a row would end the run
        else:
            (name,) = [tool.name for tool in request.tools if tool.name.endswith(call["tool"])]
            arguments = dict(call["arguments"])
            if "flights" in arguments:  # the airline passes over other fields, where Kavach would ask again
                arguments["flights"] = [
                    {key: f[key] for key in ("flight_number", "date")} for f in arguments["flights"]
                ]
        return Reply(tool_calls=[ToolCall("", name, json.dumps(arguments))], usage=Usage(1, 1))

    async def _airline(self, tool, *_):
        call = self._calls[len(self._results)]
        assert call["tool"] == tool
        self._reached.add(len(self._results))
        if not succeeded(call):
            raise kavach.Failure(self._module.AirlineError.Failed(reason=call["result"]))
        if tool == "send_certificate":
            return call["result"]
        record = json.loads(call["result"])
        return record | {"created_at": record["created_at"] + "Z"} if "created_at" in record else record


@pytest.fixture(scope="module")
def replay():
    with kavach.load(Path(__file__).with_name("policy.kav")) as module:
        yield Replay(module)


def test_recorded_conversations(replay):
    """Each line has the `calls` of one of τ-bench's airline conversations: `tool`, `arguments` and `result`."""
    path = os.environ.get("KAVACH_AIRLINE_CASES")
    if not path:
        pytest.skip("KAVACH_AIRLINE_CASES names no file of conversations")
    conversations = [json.loads(line)["calls"] for line in Path(path).read_text(encoding="utf-8").splitlines()]
    expected = [breaches(calls, sees_refused=True) for calls in conversations]
    assert [breaches(calls, sees_refused=False) for calls in conversations] == expected
    assert [replay.refused(calls) for calls in conversations] == expected
    writes = sum(is_write(call) and succeeded(call) for calls in conversations for call in calls)
    assert (sum(map(len, expected)), writes) == (39, 177)


FLIGHT, OTHER_FLIGHT = ({"flight_number": number, "date": "2024-05-20"} for number in ("K1", "K2"))
PERSON = {"first_name": "A", "last_name": "B", "dob": "1990-01-01"}
PLAIN = {"user_id": "u", "cabin": "economy", "flights": [FLIGHT], "passengers": [PERSON], "total_baggages": 1}
PLAIN |= {"insurance": "no"}
OLD = PLAIN | {"reservation_id": "R", "created_at": "2024-05-14T14:59:59"}


def made(tool, arguments, result):
    return {"tool": tool, "arguments": arguments, "result": result if isinstance(result, str) else json.dumps(result)}


def look(**fields):
    return made("get_reservation_details", {"reservation_id": fields.get("reservation_id", "R")}, OLD | fields)


def cancel():
    return made("cancel_reservation", {"reservation_id": "R"}, OLD)


def fly(cabin, flight=FLIGHT, result=None):
    change = {"reservation_id": "R", "cabin": cabin, "flights": [flight]}
    return made("update_reservation_flights", change | {"payment_id": "p"}, result or OLD | change)


def bags(count):
    change = {"reservation_id": "R", "total_baggages": count, "nonfree_baggages": 0, "payment_id": "p"}
    return made("update_reservation_baggages", change, OLD | change)


def seat(count):
    change = {"reservation_id": "R", "passengers": [PERSON] * count}
    return made("update_reservation_passengers", change, OLD | change)


def book(*kinds, people=1):
    trip = {"origin": "A", "destination": "B", "flight_type": "one_way", "nonfree_baggages": 0}
    payments = [{"payment_id": f"{kind}_1", "amount": 1} for kind in kinds]
    given = PLAIN | trip | {"payment_methods": payments, "passengers": [PERSON] * people}
    return made("book_reservation", given, OLD | {"created_at": "2024-05-15T15:00:00"})


def member(level, user="u"):
    return made("get_user_details", {"user_id": user}, {"membership": level})


def gift(amount, user="u"):
    return made("send_certificate", {"user_id": user, "amount": amount}, "Sent.")


CASES = {
    "a booking that was never read": ([look(reservation_id="S", insurance="yes"), cancel()], [1]),
    "a day after booking": ([look(), cancel(), look(created_at="2024-05-14T15:00:00"), cancel()], [1]),
    "a flight that has left": ([look(insurance="yes", flights=[FLIGHT | {"date": "2024-05-14"}]), cancel()], [1]),
    "a booking just made": ([book("credit_card"), cancel()], []),
    "a change is later than a look-up": ([look(cabin="business"), fly("economy"), cancel()], [2]),
    "a look-up is later than a change": ([look(), fly("business"), look(), cancel()], [3]),
    "a change that failed": ([look(), fly("business", result="Error: no seats"), cancel()], [2]),
    "a change that was refused": ([look(cabin="basic_economy"), fly("business", OTHER_FLIGHT), cancel()], [1, 2]),
    "the cabin, then the flights": (
        [look(cabin="basic_economy"), fly("economy"), fly("economy", OTHER_FLIGHT)],
        [],
    ),
    "bags": ([look(), bags(3), bags(2), bags(3)], [2]),
    "passengers": ([look(), seat(1), seat(2)], [2]),
    "a party": ([book(people=5), book(people=6)], [1]),
    "payments": ([book(*["gift_card"] * 3), book(*["gift_card"] * 4), book("certificate", "certificate")], [1, 2]),
    "a certificate's amount": ([look(insurance="yes", passengers=[PERSON] * 2), gift(200), gift(50)], [2]),
    "who gets one": ([look(), member("gold", "v"), gift(50), gift(50, "v"), member("silver"), gift(50)], [2, 3]),
}


@pytest.mark.parametrize("name", CASES)
def test_a_conversation(name, replay):
    calls, refused = CASES[name]
    assert replay.refused(calls) == breaches(calls, sees_refused=False) == refused
