"""The page that a reviewer reads: all that an agent can do, and the rules on each call."""

import os
from collections.abc import Iterable, Iterator
from io import StringIO
from typing import Any

from kavach.agents.settings import Settings, settings_of, written_settings
from kavach.agents.wording import one_line
from kavach.authoring.explain_children import children_rows
from kavach.authoring.explain_handlers import handler_rows
from kavach.authoring.model_calls import made_by_tools, unread
from kavach.check.built_in import traits_of
from kavach.check.call_names import call_name, capability_of
from kavach.check.reach import REVIEW_FUNCTION, is_bound, is_under
from kavach.check.siblings import ANY_REQUEST, methods_bound
from kavach.check.symbols import Agent, Function, hosts_of
from kavach.check.tree import Program, Rule
from kavach.check.types import Field, Kind
from kavach.data.credentials import in_address
from kavach.data.secrets import replaced
from kavach.interp.console import Console
from kavach.interp.effects import Call
from kavach.interp.machine import Machine
from kavach.natives.registry import StandardLibrary
from kavach.project.entry import TEST_SUFFIX, Entry
from kavach.project.project import Project, find_project

_MODES = {
    "Enforce": "limits and approvals decide which calls run",
    "Suggest": "each call waits for a person, who is shown the limits that it breaks and may approve it all the same",
    "Observe": "NO LIMIT OR APPROVAL BELOW STOPS A CALL; what would have been refused is only reported",
}
_UNDER_WAY = {
    "Average": "counts as the mean so far, so a total may pass its limit by about one answer",
    "Largest": "counts as the most that it could use, so no total passes its limit",
    "NotCounted": "counts as nothing, so a total may pass its limit by all that are in flight",
}


def explain(programs: Iterable[tuple[Entry, Program]]) -> list[str]:
    """One page for each agent, however many programs import it. Those that only tests declare are left out."""
    pages: dict[tuple[str, str], str] = {}
    for entry, program in programs:
        for agent in program.agents:
            assert agent.definition.span is not None
            path = agent.definition.span.source.path
            if not path.endswith(TEST_SUFFIX) and (key := (os.path.realpath(path), agent.name)) not in pages:
                lines = _Page(program, agent, find_project(entry.path or entry.root)).lines()
                pages[key] = "".join([f"{one_line(line)}\n" for line in lines])
    return list(pages.values())


class _Page:
    def __init__(self, program: Program, agent: Agent, project: Project) -> None:
        self._program = program
        self._agent = agent
        self._project = project
        self._rules = program.rules[agent]
        self._settings = self._settings_of(agent)
        self._calls = [call for calls in self._rules.reach.values() for call in calls]

    def _settings_of(self, agent: Agent) -> Settings:
        return settings_of(agent.name, self._program.rules[agent].written, self._project.deployment)

    def lines(self) -> Iterator[str]:
        agent, span = self._agent, self._agent.definition.span
        assert span is not None
        yield f"agent {agent.name}{_listed(agent.params) if agent.params else ''}   {span.source.path}:{span.line}"
        yield from _rows(self._facts(), "  ")
        for name, handler in agent.handlers.items():
            clauses = {"once by": self._rules.once.get(handler), "within": self._rules.once_within.get(handler)}
            key = "".join(f" {word} {' '.join(b.value.span.text.split())}" for word, b in clauses.items() if b)
            yield ""
            yield f"  on {name}{_listed(handler.params[1:])}{key}"
            yield from _rows(handler_rows(self._program, agent, handler), "    ")
            calls = sorted({call_name(call): call for call in map(self._as_gated, self._rules.reach[name])}.items())
            by_model = {call_name(self._as_gated(call)) for call in made_by_tools(self._program, agent, handler)}
            for title, call in calls:
                yield f"    {title}{_listed(call.params[:1] if title == 'Ai.ask' else call.call_params)}"
                yield from _rows(self._about(call), "      ")
                if title in by_model and capability_of(call) != "Ai":
                    yield from _rows([("tool", self._tool(call))], "      ")
            if not calls:
                yield "    makes no call that reaches outside"

    def _as_gated(self, call: Function) -> Function:
        """The workspace's read before a change is a plain read to rules."""
        is_read = call.qualified == "std.workspace.read_to_change"
        return self._program.library_functions["std.workspace.read_text"] if is_read else call

    def _facts(self) -> Iterator[tuple[str, str]]:
        agent, settings = self._agent, self._settings
        yield "mode", f"{settings.mode}: {_MODES[settings.mode]}"
        yield "can", ", ".join(map(str, agent.can)) or "nothing outside"
        gated = [grant for grant in agent.can if traits_of(grant.name).is_gated]
        unused = [g for g in gated if not any(is_under(c, g.name) for c in self._calls)]
        if unused:
            yield "", f"no handler names {', '.join(map(str, unused))}, but a function that is passed in may use it"
        if any(grant.name.partition(".")[0] == "Foreign" for grant in agent.can):
            yield "", "Python code is not confined: it can do all that this user can"
        yield from children_rows(agent, self._rules)
        if any(grant.name.partition(".")[0] == "Ai" for grant in agent.can):
            yield "model", self._model()
        if any(limit.measure in ("tokens", "cost") for limit in self._rules.limits):
            yield "", f"a request in flight {_UNDER_WAY[settings.under_way]}"
        for state in agent.states.values():
            yield "state", f"{state.name}: [{state.key}: {state.value}]"
        shared = settings.shared_as and f"the cluster's store `{settings.shared_as}`"
        parts = {"limit totals": settings.state or shared, "events": settings.journal, "requests": settings.journal}
        if agent.states:
            parts["state"] = settings.journal
        if any(history.key for history in self._rules.histories):
            parts["histories with `by`"] = settings.state or shared
        if kept := [part for part, is_kept in parts.items() if is_kept]:
            yield "keeps", f"{', '.join(kept)} in {shared or settings.folder}"
        if lost := [part for part, is_kept in parts.items() if not is_kept]:
            yield "forgets", f"{', '.join(lost)} when the process ends"
        if settings.audit_file is None:
            yield "audit", "NO AUDIT LOG"
        else:
            also = ", and to the `[log.otlp]` collector" if settings.otlp else ""
            yield "audit", f"{settings.audit_format} in {shared or settings.audit_file}{also}"

    def _tool(self, call: Function) -> str:
        if names := unread(self._rules, self._agent, call):
            return f"a model can make this call, and NO RULE READS {', '.join(names)}"
        return "a model can make this call" + ", and a rule reads each argument" * bool(call.params)

    def _model(self) -> str:
        body = self._program.models.get(self._agent)
        if body is None:
            name = self._project.ai.get("model")
            return f"{name}, from `[ai]`, unless an ask names another" if name else "each ask's own, or the default"
        machine = Machine(self._program, StandardLibrary(), console=Console(StringIO(), StringIO()))
        model = written_settings(machine.run(lambda: machine.evaluate(body)))
        return f"{_model_names(model)}, unless an ask names another"

    def _about(self, call: Function) -> Iterator[tuple[str, str]]:
        limits = [limit for limit in self._rules.limits if is_bound(call, limit.target)]
        approvals = [approval for approval in self._rules.approvals if is_bound(call, approval.target)]
        capability = capability_of(call) or ""
        grants = [grant for grant in self._agent.can if grant.covers(capability) or grant.name == call_name(call)]
        if grants and all(grant.root is not None for grant in grants):
            yield "only in", ", ".join([grant.root or "" for grant in grants])
        if hosts := hosts_of(grants):
            yield "only to", ", ".join(map(str, hosts))
        for limit in limits:
            yield "limit", limit.text + _shared(limit, call)
        for approval in approvals:
            within = "" if approval.within else " within 7.days"
            always = "" if approval.condition else "always, "
            yield "approval", f"{always}{approval.written}{within}{_shared(approval, call)}"
        for history in [history for history in self._rules.histories if is_bound(call, history.target)]:
            yield (
                "history",
                f"in {history.text}, where rules read {', '.join(history.fields) or 'only that it was made'}",
            )
        is_suggested = self._settings.mode == "Suggest" and traits_of(capability).is_suggested
        if is_suggested and all(approval.condition for approval in approvals):
            yield "approval", f'{"otherwise" if approvals else "always,"} by "operator", as the agent only suggests'
        if call.qualified == REVIEW_FUNCTION:
            yield "approval", "always: a person sees the value, and may correct it"
            return
        missing = ["NO LIMIT"] * (not limits) + ["NO APPROVAL"] * (not approvals and not is_suggested)
        if missing:
            yield "open", ", ".join(missing)
        yield "repeat", self._repeat(call, capability)

    def _repeat(self, call: Function, capability: str) -> str:
        if Call(capability, call.name, call, [None] * len(call.params)).is_harmless:
            return "safe, as it is declared `idempotent`" if call.idempotent else "safe"
        if call.owner and call.owner.kind is Kind.AGENT and self._settings.journal:
            other = next(agent for agent in self._program.agents if agent.definition is call.owner)
            if self._settings_of(other).journal:
                return f"safe, as a second send joins the first. The rules of `{other.name}` apply inside it"
        unless = " unless it is a GET or a HEAD" if call_name(call) == "Net.request" else ""
        if not self._settings.journal:
            return f"not safe{unless}, and a crash leaves no journal to say that it may have happened"
        return f"not safe{unless}: if it is cut off, an operator decides"


def _model_names(model: dict[str, Any]) -> str:
    address = model.get("api_url", "")
    place = address and f" at {replaced(address, in_address(address))}"
    names = [f"{model.get('provider', 'Anthropic').lower()}:{model['name']}{place}"]
    return ", then ".join(names + [_model_names(written_settings(other)) for other in model["fallbacks"]])


def _shared(rule: Rule, call: Function) -> str:
    is_own = rule.target in (call_name(call), "Ai")
    if is_own or is_under(call, rule.target):
        return "" if is_own else f"   (on all of {rule.target})"
    only = f", if it is a {' or a '.join(methods_bound(rule.target))}" if call_name(call) == ANY_REQUEST else ""
    return f"   (as for {rule.target}{only})"


def _listed(params: Iterable[Field]) -> str:
    return f"({', '.join([param.name for param in params])})"


def _rows(rows: Iterable[tuple[str, str]], indent: str) -> Iterator[str]:
    return (f"{indent}{label:<9} {text}" for label, text in rows)
