"""Which handlers can have a webhook or a mailbox. The checker refuses what is written out, and a run the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kavach.check import tree
from kavach.check.bounds import why_not
from kavach.check.hints import did_you_mean

if TYPE_CHECKING:
    from kavach.check.context import Context
    from kavach.check.symbols import Agent, Function

_KINDS = {"webhooks": "webhook", "mailboxes": "mailbox"}  # by the parameters of `agents.serve`


def why_no_trigger(agent: Agent, name: str, kind: str) -> tuple[str, str] | None:
    """Why the handler with this name cannot take what a "webhook" or a "mailbox" brings, and a hint."""
    wanted = "body: Json" if kind == "webhook" else "letter: Letter"
    if (handler := agent.handlers.get(name)) is None:
        hint = did_you_mean(name, list(agent.handlers)) or f"give it one, as in `on {name}({wanted})`"
        return f"agent `{agent.name}` has no handler `{name}` for this {kind}", hint
    hint = f"declare it as in `on {name}({wanted})`"
    if len(handler.params) != 2:
        return f"`{handler.title}` needs exactly one parameter, for what its {kind} brings", hint
    param = handler.params[1]
    if kind == "mailbox" and param.type.definition.qualified != "std.mail.Letter":
        return f"`{handler.title}` gets a `Letter` of `std.mail` from its mailbox, but takes a `{param.type}`", hint
    if kind == "webhook" and why_not(param.type, "Decodable") is not None:
        return f"`{handler.title}` gets JSON from its webhook, and a `{param.type}` cannot be read from that", hint
    return None


def check_served(c: Context, function: Function, args: list[tree.Expr]) -> None:
    """For a call of a function of `std.agents`, once its arguments have their types."""
    given = {param.name: arg for param, arg in zip(function.params, args, strict=False)}
    if isinstance(secret := given.get("signing_secret"), tree.Value) and not str(secret.value).strip():
        hint = 'read the one that its sender shows, as in `try env("HOOK_SECRET")`'
        c.error("the secret of this webhook is empty, so anyone could sign", secret.span, hint)
    if function.name != "serve" or not (agent := c.world.agents.get(c.solver.head(args[0].type).definition)):
        return
    for param, kind in _KINDS.items():
        for key in entries.items[::2] if isinstance(entries := given[param], tree.MakeMap) else ():
            if isinstance(key, tree.Value) and (why := why_no_trigger(agent, str(key.value), kind)):
                c.error(why[0], key.span, why[1])
