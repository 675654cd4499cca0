"""The routes of the chat. A browser asks for news of all its messages at once, so none holds a connection."""

import re

from starlette.requests import Request
from starlette.routing import Route

from kavach.agents.wording import clipped
from kavach.data.json_text import Tree
from kavach.data.outlines import Outline
from kavach.host.serve.chat import Chat, Message, NoEvent, Progress, Ticket
from kavach.host.serve.offers import Offer
from kavach.host.serve.problems import Problem
from kavach.host.serve.replies import added_since, mark_of, reply_of, steps_after
from kavach.host.ui import values
from kavach.host.ui.api import Api, Json, body_of, route

MOST_MESSAGES = 100  # in one request for news
_LONGEST_TEXT = 50_000  # past which a result comes in parts
_LONGEST_DETAIL = 2_000
_KEY = re.compile(r"[0-9a-f]{32}")
_TICKET = re.compile(r"(\w+)\.([0-9]{1,18})")
_EVENT = re.compile(r"|.+-([1-9][0-9]{0,17})")
_TEXTS = ("agent", "handler", "key", "ticket", "event", "step", "mark")


def routes(api: Api, served: Chat | None) -> list[Route]:
    def sender(request: Request, claimed: str | None = None) -> tuple[Chat, str]:
        """All tabs share a session, so one may still hold the messages of whoever had the last."""
        person = api.who(request)
        if not person.may_send or served is None:
            raise Problem(403, "only a token that sends can chat")
        if claimed not in (None, person.name):
            raise Problem(403, "someone else has logged in since")
        return served, person.name

    async def handlers(request: Request) -> Json:
        chat, _ = sender(request)
        return {"handlers": [_described(offer) for offer in chat.offers.values()]}

    async def news(request: Request) -> Json:
        sender(request)
        body = await body_of(request, sender=str, messages=list)
        (chat, token), asked = sender(request, body["sender"]), body["messages"]
        if len(asked) > MOST_MESSAGES:
            raise Problem(422, f"ask about at most {MOST_MESSAGES} messages at a time")
        found, tickets = await chat.look(token, [_message(each) for each in asked])
        return {
            "news": [_news(*each) for each in zip(found, asked, strict=True)],
            "tickets": {agent: f"{ticket.store}.{ticket.at}" for agent, ticket in tickets.items()},
        }

    async def send(request: Request) -> Json:
        sender(request)
        body = await body_of(request, sender=str)
        (chat, token), message = sender(request, body["sender"]), _message(body)
        offer = chat.offers.get((message.agent, message.handler))
        if offer is None:
            raise Problem(404, "no such handler is served, or it takes more than text")
        for name, text in message.arguments.items():
            if isinstance(text, str) and not text.strip():
                raise Problem(422, f"`{clipped(name, 100)}` is empty")
        return _news(await chat.send(token, offer, message), body)

    async def result(request: Request) -> Json:
        """More of a result that is too large to come at once."""
        (chat, token), event = sender(request), request.path_params["event"]
        given = {"agent": event.rpartition("-")[0], "event": event, "ticket": request.query_params.get("ticket", "")}
        (found,), _ = await chat.look(token, [_message(given)])
        if isinstance(found, NoEvent) or found.state.name != "done":
            raise Problem(404, "this result is no longer kept")
        return values.reply(found.result, request.query_params)

    return [
        route("GET", "/api/chat/results/{event}", result),
        route("GET", "/api/chat/handlers", handlers),
        route("POST", "/api/chat/news", news),
        route("POST", "/api/chat/send", send),
    ]


def _described(offer: Offer) -> Json:
    params = offer.handler.params[1:]
    return {
        "agent": offer.agent.config.name,
        "handler": offer.handler.name,
        "isDurable": offer.agent.is_durable,
        "doc": offer.handler.doc,
        "params": [{"name": each.name, "secret": each.secret, "required": each.required} for each in params],
    }


def _message(given: Tree) -> Message:
    """`step` and `mark` say how much of its reply the browser has."""
    if not isinstance(given, dict) or not all(type(given.get(name, "")) is str for name in _TEXTS):
        raise Problem(422, f"a message is an object with text for {', '.join(_TEXTS)}")
    agent, handler, key, ticket, event = (given.get(name, "") for name in _TEXTS[:5])
    place, number, arguments = _TICKET.fullmatch(ticket), _EVENT.fullmatch(event), given.get("arguments", {})
    if not (place and number and (event or _KEY.fullmatch(key)) and isinstance(arguments, dict)):
        raise Problem(422, "the `key`, `ticket`, `event` or `arguments` of a message is not as the page makes it")
    return Message(agent, handler, key, Ticket(place[1], int(place[2])), arguments, int(number[1] or 0))


def _news(found: Progress | NoEvent, asked: Json) -> Json:
    if isinstance(found, NoEvent):
        return {"state": found.value}
    state = found.state
    news: Json = {"state": state.name, "event": state.id, "isEarlier": found.is_earlier}
    if not state.is_over:
        return news | _so_far(found, asked)
    return news | ({"trouble": _trouble(found)} if found.cause else {"result": _result(found.result)})


def _so_far(progress: Progress, asked: Json) -> Json:
    reply = reply_of(progress.said)
    added = added_since(reply.draft, asked.get("mark", ""))
    return {
        "waits": [each._asdict() for each in progress.awaited],
        "tools": reply.tools,
        "steps": [step._asdict() for step in steps_after(reply.steps, asked.get("step", ""))],
        "draft": reply.draft if added is None else added,
        "isAdded": added is not None,
        "mark": mark_of(reply.draft),
    }


def _result(result: Outline) -> Json:
    is_plain = isinstance(result, str) and len(result) <= _LONGEST_TEXT
    return {"text": result} if is_plain else {"view": values.reply(result, {})}


def _trouble(progress: Progress) -> Json:
    problem, ending, cause = progress.state.problem, progress.status.ending, progress.cause
    assert problem and ending and cause
    detail = clipped(str(problem), _LONGEST_DETAIL)
    why: Json = {"kind": cause.kind, "role": cause.role, "reason": cause.reason, "detail": detail}
    return why | {"effects": cause.effects, "inDoubt": ending.in_doubt, "mayGoOn": cause.may_go_on}
