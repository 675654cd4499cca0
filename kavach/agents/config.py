"""An agent as it was started: its declaration, and all that was chosen for it."""

from collections.abc import Callable, Collection, Sequence
from copy import copy

from kavach.agents.forms import Forms, Layout
from kavach.agents.masking import Masks, Shown
from kavach.agents.settings import Deployment, Settings
from kavach.agents.stores.past_calls import StoredAs
from kavach.agents.stores.state_names import StoredState
from kavach.check.symbols import Agent, Function
from kavach.check.tree import Rules
from kavach.interp.effects import Call, Handler
from kavach.interp.machine import current_machine
from kavach.interp.printing import show_plainly
from kavach.interp.values import Value
from kavach.light_dataclass import light_dataclass


@light_dataclass
class AgentConfig:
    """The facts about a started agent that never change. They are the same on one machine and in a cluster."""

    name: str
    declared: Agent
    rules: Rules
    settings: Settings
    deployment: Deployment
    parameters: list[Value]
    implementations: dict[str, Value]  # by capability
    model: Value
    guard_files: Callable[[Handler], Handler] | None  # keeps file calls inside the folders of its `can`
    first_names: dict[str, str]  # of renamed handlers and methods, for hashes. Its store gives them as it starts

    version: str  # of the program
    layouts: Sequence[Layout] = ()  # that its handlers' arguments have had. Its store gives them too
    forms: Forms = Forms()  # that its calls have had, from its store as well
    histories: tuple[StoredAs, ...] = ()  # likewise
    states: Sequence[StoredState] = ()  # likewise
    versions_before: Collection[str] | None = None  # in a cluster, those that its store had when this process started

    def may(self, call: Call) -> bool:
        for grant in self.declared.can:  # noqa: SIM110
            if grant.covers(call.capability) or grant.name == call.name:
                return True
        return False

    def with_handler(self, handler: Function) -> "AgentConfig":
        """As if it declared this handler, which is another version's."""
        config, declared = copy(self), copy(self.declared)
        config.declared, declared.handlers = declared, declared.handlers | {handler.name: handler}
        return config

    def event_id(self, number: int) -> str:
        return f"{self.name}-{number}"

    def key_of(self, handler: Function, args: list[Value]) -> str | None:
        """What the handler's `once by` gives."""
        once = self.rules.once.get(handler)
        return show_plainly(current_machine().evaluate(once, *self.parameters, *args)) if once else None

    def turn_of(self, handler: Function, args: list[Value]) -> str | None:
        """What the handler's `in turn by` gives. Equal values give the same text, whichever handler has them."""
        turn = self.rules.turns.get(handler)
        return show_plainly(current_machine().evaluate(turn, *self.parameters, *args)) if turn else None

    def has_lapsed(self, handler: Function, ended: int, now: int) -> bool:
        """Whether the `within` of its `once by` has passed, for an event that ended then."""
        within = self.rules.once_within.get(handler)
        return within is not None and now - ended >= current_machine().evaluate(within, *self.parameters)[0]

    def shown(self, handler: Function, args: list[Value], masks: Masks | None = None) -> Shown:
        """A send, as people and the store see it."""
        return Shown(f"{self.name}.{handler.name}", handler.params[1:], args, masks)
