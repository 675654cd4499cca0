"""The assistants of one run, each with its plugins set up, and which of them has the conversation."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from itertools import count

from kavach.ai.assistant.seams import Services, attempt, mistake
from kavach.ai.assistant.tools import Tool, of_schema
from kavach.ai.settings import Settings
from kavach.interp.tasks.tasks import current
from kavach.interp.values import Record, Value


class Member:
    def __init__(self, given: Record, model: Record | None, models: list[Settings], plugins: list[Record]) -> None:
        """`plugins` are the parts that their setups gave."""
        sources = [given, *plugins]
        self.given = given
        self.name: str = given.get("name")
        self.model = model
        self.models = deque(models)  # one that stays down is not tried again by a later step
        self.instructions = "\n\n".join(filter(None, [source.get("instructions") for source in sources]))
        self.own_tools = [Tool(tool, given.get("tool_defaults")) for source in sources for tool in source.get("tools")]
        self._sources = sources

    def all(self, field: str) -> list[Value]:
        """The functions in a field of the assistant and of its plugins."""
        values = [source.get(field) for source in self._sources if field in source.indexes]
        return [each for value in values for each in (value if type(value) is list else [value]) if each is not None]


class Team:
    """`path` leads from the first assistant to the active one. The rules of all on it hold, so no handoff sheds one."""

    def __init__(self, services: Services, above: Team | None) -> None:
        """`above` is the team of the run that delegates to this one."""
        self.path: list[Member] = []
        self.tools: dict[str, Tool] = {}  # under the names that the model is given
        self.targets: dict[Tool, Record] = {}
        self.closers: list[Callable[[], None]] = []
        self.services = services
        self._above = above
        self._model: Record | None = above.active.model if above else current().model
        self._members: dict[int, Member] = {}

    @property
    def active(self) -> Member:
        return self.path[-1]

    def all(self, field: str) -> list[Value]:
        return [function for member in self.path for function in member.all(field)]

    def permissions(self) -> list[Callable[[Record], Record]]:
        """The innermost first, ending with those of the runs that delegated to this one."""
        return [*reversed(self.all("permission")), *(self._above.permissions() if self._above else ())]

    def turn_to(self, given: Record) -> bool:
        """Makes an assistant the active one, and says whether it is new to the run."""
        names, is_new = [member.name for member in self.path], False
        if given.get("name") in names:
            del self.path[names.index(given.get("name")) + 1 :]
        else:
            if is_new := id(given) not in self._members:
                self._members[id(given)] = self._set_up(given)
            self.path.append(self._members[id(given)])
        self._offer()
        return is_new

    def _set_up(self, given: Record) -> Member:
        names = [plugin.get("name") for plugin in given.get("plugins")]
        if twice := [name for name in names if names.count(name) > 1]:
            raise mistake(f"two plugins of `{given.get('name')}` have the name `{twice[0]}`")
        inherited = self.active.model if self.path else self._model
        model = inherited if given.get("model") is None else given.get("model")
        models, plugins = self.services.models(model), []
        for name, setup in given.get("plugins"):
            plugins.append(attempt(f"the setup of the plugin `{name}`", setup))
            if plugins[-1].get("close") is not None:
                self.closers.append(plugins[-1].get("close"))
        return Member(given, model, models, plugins)

    def _offer(self) -> None:
        member = self.active
        targets = list(member.given.get("handoffs"))
        names = [target.get("name") for target in targets]
        if member.name in names:
            raise mistake(f"`{member.name}` hands off to an assistant of the same name: give each its own `name`")
        targets += [before.given for before in self.path[-2:-1] if before.name not in names]
        self.targets = {_transfer(target): target for target in targets}
        self.tools = {}
        given: set[str] = set()
        for tool in [*member.own_tools, *self.targets]:
            if tool.name in given:
                raise mistake(f"two tools of `{member.name}` have the name `{tool.name}`")
            given.add(tool.name)
            fitted, numbers = tool.offer.name, count(2)
            while self.tools.setdefault(tool.offer.name, tool) is not tool:  # two names that were fitted to one
                tool.offer = tool.offer._replace(name=f"{fitted[:56]}_{next(numbers)}")


def _transfer(target: Record) -> Tool:
    name = target.get("name")
    description = f"Hands the conversation over to `{name}`. {target.get('description')}".strip()
    return Tool(of_schema(f"transfer_to_{name}", description, {}, lambda _: f"`{name}` has taken over."))
