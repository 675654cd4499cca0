"""What an operator's orders mean for the calls and requests in a store."""

from kavach.agents.stores import Find
from kavach.agents.stores.rows import NEVER, WHOLE_AGENT, ApprovalRow, Order
from kavach.agents.wording import one_line, when


def pause_in(find: Find) -> Order | None:
    return next(iter(find(Order, event=WHOLE_AGENT)), None)


def holds_back(orders: list[Order], event: int) -> bool:
    """Whether the agent is paused, or this event is to be cancelled."""
    return bool(orders) and any(order.event in (WHOLE_AGENT, event) for order in orders)


def standing_still(request: ApprovalRow, pause: Order | None, now: int) -> ApprovalRow:
    """The request with the deadline that it would have if the pause ended now. `Resume` stores the same."""
    if pause is None or request.answer or not pause.at < request.until < NEVER:
        return request
    lost = max(min(now - max(pause.at, request.asked), NEVER - 1 - request.until), 0)
    return request._replace(until=request.until + lost, extended=request.extended + lost)


def paused_text(pause: Order) -> str:
    return f"was paused by {pause.who} at {when(pause.at)}" + f" ({pause.reason})" * bool(pause.reason)


def paused_warning(agent: str, pause: Order, program: str) -> str:
    how = f"No call starts until `kavach resume {agent}{program}`"
    return one_line(f"warning: agent `{agent}` {paused_text(pause)}. {how}") + "\n"
