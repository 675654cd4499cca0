"""A server's life: `main`, then clients, then a stop that cuts no call off if it can help it."""

import asyncio
import logging
import os
import socket
import sys
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, redirect_stdout
from typing import Any, NamedTuple, NoReturn

import uvicorn
from starlette.routing import Route

from kavach.agents.context import AgentContext
from kavach.agents.schedules.serving import fire_schedules
from kavach.host.serve.chat import Chat
from kavach.host.serve.guard import Guard
from kavach.host.serve.metrics import Metrics
from kavach.host.serve.offers import Offer, offer, why_not_offered
from kavach.host.serve.operator_routes import OperatorRoutes
from kavach.host.serve.pollers import Poller, pollers_of
from kavach.host.serve.routes import Routes
from kavach.host.serve.service import Service
from kavach.host.serve.token_variables import tokens_in
from kavach.host.serve.tokens import Tokens
from kavach.host.stopping import STOPPING, on_first_signal
from kavach.host.ui.access import TokenLogin
from kavach.host.ui.app import App
from kavach.interp.errors import Exit, NotDone
from kavach.interp.machine import Machine
from kavach.interp.tasks.tasks import Scope, sleep, wait_for
from kavach.project.launch import Launch

_LAST_REPLIES_SECONDS = 2
_BACKLOG = 2048


class Address(NamedTuple):
    listener: socket.socket
    names: Sequence[str]  # that `Host` may hold
    for_hooks: "Address | None" = None  # another, that takes only webhooks

    @property
    def url(self) -> str:
        host = self.listener.getsockname()[0]
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    @property
    def port(self) -> int:
        port: int = self.listener.getsockname()[1]
        return port


def listen(host: str, port: int, names: Sequence[str], flags: str = "--") -> Address:
    """`flags` is how those begin that gave the host and the port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if not 0 <= port <= 65535 or not host:
        raise NotDone(f"`{flags}host` needs an address, and `{flags}port` a number from 0 to 65535")
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        how = f"choose another `{flags}port` or `{flags}host`"
        raise NotDone(f"cannot listen on {host}:{port}: {error}", how) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return Address(listener, [host, *names])


def serve(machine: Machine, launch: Launch, file: str, address: Address | None, most_events: int) -> NoReturn:
    """The work of the root task. With no `address` it speaks MCP on standard input and output.

    `file` is the one that `launch` came from.
    """
    if address:
        tokens_in(os.environ)  # before `main`, so that a mistake in one starts nothing
    context, metrics = machine.local(AgentContext), Metrics()
    context.watchers.append(metrics)
    context.is_serving, context.on_start = True, lambda _: None  # no schedule fires until `main` has ended
    assert machine.program.main is not None
    with Scope() as tasks_of_main:  # they go on beside the server
        with redirect_stdout(sys.stdout if address else sys.stderr):
            machine.evaluate_in(tasks_of_main, machine.program.main)
        context.main_finished()
        tasks_of_main.report_at_once()
        _take_clients(machine, launch, file, metrics, address, most_events)
        raise Exit(0)


def _take_clients(
    machine: Machine, launch: Launch, file: str, metrics: Metrics, address: Address | None, most_events: int
) -> None:
    context = machine.local(AgentContext)
    _check_journals(context)
    service = Service(context, _offers(machine, context), most_events)
    hooks = _hook_routes(service, metrics, address, machine.console.write_error)
    pollers = pollers_of(service)
    context.on_start = fire_schedules
    for agent in list(context.instances):
        agent.watch_for_retries()
        fire_schedules(agent)
    for poller in pollers:
        poller.start()
    if address is None:
        from kavach.host.serve.mcp_tools import over_stdio

        _until_stopped(over_stdio(service), lambda: None)
        _close(service, pollers)
        sleep(0.1)  # for the last replies
    else:
        with closing(Tokens(launch.project.deployment, tokens_in(os.environ))) as tokens:
            _over_http(machine, launch, file, service, pollers, hooks, tokens, metrics, address)


def _check_journals(context: AgentContext) -> None:
    for trigger in [*context.webhooks, *context.mailboxes]:
        if not trigger.agent.is_durable:
            why = f"agent `{trigger.agent.config.name}` has no journal on disk, so a crash would lose"
            how = 'give it `settings AgentSettings(folder: "…")` or a `kavach.toml`, and no `journal: false`'
            raise NotDone(f"{why} what comes for `{trigger.handler.name}`", how)


def _hook_routes(
    service: Service, metrics: Metrics, address: Address | None, say: Callable[[str], None]
) -> list[Route]:
    if not (webhooks := service.context.webhooks):
        if address and address.for_hooks:
            raise NotDone("`--hooks-port` is given, but `main` gave `agents.serve` no webhook")
        return []
    if address is None:
        say("warning: with `--mcp-stdio` there is no port, so no webhook is served\n")
        return []
    from kavach.host.serve.hooks.hook import hook_of
    from kavach.host.serve.hooks.routes import HookRoutes

    hooks = list(map(hook_of, webhooks))
    for hook in hooks:
        say(f"Taking webhooks at {(address.for_hooks or address).url}{hook.path}\n")
    return [HookRoutes(service, hooks, metrics, say).route()]


def _close(service: Service, pollers: list[Poller]) -> None:
    service.context.is_closing = True
    for poller in pollers:
        poller.stop()
    service.close()


def _offers(machine: Machine, context: AgentContext) -> list[Offer]:
    if not context.served and not any(agent.config.rules.schedules for agent in context.instances):
        raise NotDone("`main` served no agent", "add `use std.agents`, and `agents.serve(desk)` after `Desk.start`")
    offers, signed = [], {webhook.handler for webhook in context.webhooks}  # which no token may stand in for
    for agent in context.served.values():
        if not agent.is_durable:
            machine.console.write_error(
                f"warning: agent `{agent.config.name}` has no journal on disk, so it never answers 202: a client has "
                "to wait for the result\n"
            )
        for handler in [each for each in agent.config.declared.handlers.values() if each not in signed]:
            if why := why_not_offered(handler):
                machine.console.write_error(f"warning: `{handler.title}` is not served: {why}\n")
            else:
                offers.append(offer(agent, handler))
    return offers


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    def hang_up(self, request: Mapping[str, Any]) -> None:
        """ASGI can only close a connection once all is sent, which is never if the client does not read."""
        for connection in list(self.server_state.connections):
            ends = getattr(connection, "client", None), getattr(connection, "server", None)  # none before a request
            if ends == (request["client"], request["server"]):
                connection.transport.abort()


def _is_a_fault(record: logging.LogRecord) -> bool:
    """A request that a stopping server cuts off is none."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _over_http(
    machine: Machine,
    launch: Launch,
    file: str,
    service: Service,
    pollers: list[Poller],
    hooks: list[Route],
    tokens: Tokens,
    metrics: Metrics,
    address: Address,
) -> None:
    say = machine.console.write_error
    if (service.offers or not hooks) and not tokens.all() and (secret := tokens.create("first", may_send=True)):
        say(f"Made the token `first`, for sending. It is not shown again: {secret}\n")
    operator = OperatorRoutes(launch, file, tokens, say)
    page = App(launch.project, machine.program, TokenLogin(tokens.find), Chat(service))
    routes = Routes(service, tokens, metrics, pollers, lambda request: server.hang_up(request))
    app = routes.app(*hooks, *operator.routes(), *page.mounted("ui"))
    listeners = [each.listener for each in (address, address.for_hooks) if each]
    config = uvicorn.Config(
        Guard(app, address.names, has_hooks=bool(hooks), hooks_port=address.for_hooks and address.for_hooks.port),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_graceful_shutdown=_LAST_REPLIES_SECONDS,
    )
    server = _Uvicorn(config)
    logging.getLogger("uvicorn.error").addFilter(_is_a_fault)
    served = ", ".join(service.context.served) or "no handler"
    ready = f"Serving {served} at {address.url}, with its page at {address.url}/ui/\n"
    serving = _until_stopped(server.serve(listeners), lambda: say(ready))
    say(STOPPING)
    _close(service, pollers)
    wait_for(operator.close())
    server.should_exit = True
    wait_for(asyncio.wait([serving]))
    page.close()


def _until_stopped(work: Coroutine[Any, Any, None], announce: Callable[[], None]) -> asyncio.Task[None]:
    """Starts `work`, and waits for its end or a signal."""
    stop = asyncio.Event()
    begin_to_stop = on_first_signal(stop.set)

    async def run() -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: None if stop.is_set() else begin_to_stop())
        await stop.wait()
        if task.done():
            task.result()
        return task

    announce()
    return wait_for(run())
