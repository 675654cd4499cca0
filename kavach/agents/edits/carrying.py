"""Carries totals over an edit, by finding the stored tallies that each limit is to read.

No charge is copied or moved. So edits can follow each other or be undone, and two versions share their totals.
"""

from kavach.agents.edits.borrowed import code_of, shape_of_key
from kavach.agents.edits.declaration import Form, StoredTally, declared_methods, params_of
from kavach.agents.edits.unrecorded import reads_as
from kavach.agents.gate.totals import TALLIED_VERBS, Sources, span_of
from kavach.check import tree
from kavach.check.call_names import call_name, capability_of
from kavach.check.siblings import ANY_REQUEST, binds
from kavach.check.symbols import Agent
from kavach.check.written import Counts, Params, renames
from kavach.named_tuple import NamedTuple


class Wanted(NamedTuple):
    """What one limit needs to know of the calls of one method."""

    limit: tree.Limit
    method: str
    capability: str
    form: Form
    is_allowed: bool  # by the agent's `can`

    @property
    def is_per_event(self) -> bool:
        return self.limit.window == "event"

    @property
    def targets(self) -> tuple[str, str, str]:
        """Those that the method is under, from the narrowest."""
        return self.method.partition(" ")[0], self.capability, self.capability.partition(".")[0]

    def may_be_in(self, tally: StoredTally) -> bool:
        """Whether the tally has calls of this method, whatever it adds up."""
        return tally.method in self.targets if tally.window else tally.method == self.method


class Carried(NamedTuple):
    """The outcome of fitting a program's limits to a store's tallies."""

    tallies: list[StoredTally]
    plan: dict[str, Sources]
    fresh: list[Wanted]  # those for which the last start read no tally


def wanted_by(program: tree.Program, agent: Agent, stored: list[StoredTally]) -> list[Wanted]:
    """A method that is gone still counts toward a limit on its capability."""
    limits = {limit.total: limit for limit in program.rules[agent].limits if limit.window}
    if not limits:
        return []
    methods: dict[str, tuple[str, Params]] = {}
    for function in program.library_functions.values():
        if capability := capability_of(function):
            methods[call_name(function)] = capability, {}
    if ANY_REQUEST in methods:
        methods |= {f"{ANY_REQUEST} {verb}": methods[ANY_REQUEST] for verb in TALLIED_VERBS}
    methods |= {name: (name.partition(".")[0], params_of(m)) for name, m in declared_methods(program).items()}
    gone = [tally.method for tally in stored if tally.method not in methods and "." in tally.method]
    found = []
    for limit in limits.values():
        borrowed = code_of(program, limit.value, limit.key) + shape_of_key(limit.key)
        for method, (capability, params) in (methods | {name: (name.partition(".")[0], {}) for name in gone}).items():
            name, *verbs = method.split()
            if binds(limit.target, capability, name, verbs):
                is_allowed = method in methods and any(g.covers(capability) or g.name == name for g in agent.can)
                form = form_of(limit.counts, agent, params, borrowed)
                found.append(Wanted(limit, method, capability, form, is_allowed))
    return found


def form_of(counts: Counts, agent: Agent, call: Params, borrowed: str) -> Form:
    read = [token for token in counts.tokens if isinstance(token, list)]
    scopes = {"agent": {param.name: str(param.type) for param in agent.params}, "call": call}
    scopes = {owner: params for owner, params in scopes.items() if any(token[0] == owner for token in read)}
    if names := {name for owner, name in read if owner == "event"}:
        handlers = {f"on {name}": params_of(handler) for name, handler in agent.handlers.items()}
        scopes |= {name: params for name, params in handlers.items() if names <= params.keys()}
    return Form(counts.tokens, counts.key_type, scopes, borrowed)


def is_same(before: Form, now: Form) -> bool:
    """Whether the two differ only in the names, order and number of parameters."""
    if before.key_type != now.key_type or before.borrowed not in ("", now.borrowed):
        return False
    if before.tokens == now.tokens:
        return True
    names = {owner: renames(before.scopes.get(owner, {}), now.scopes.get(owner, {})) for owner in ("agent", "call")}
    old, new = [{name: params for name, params in f.scopes.items() if name.startswith("on ")} for f in (before, now)]
    pairs = [(old[name], new[name]) for name in old if name in new] or [
        (a, b) for a in old.values() for b in new.values()
    ]
    for event in [renames(*pair) for pair in pairs] or [{}]:
        names["event"] = event
        if [t if isinstance(t, str) else [t[0], names[t[0]].get(t[1], t[1])] for t in before.tokens] == now.tokens:
            return True
    return False


def carry(wanted: list[Wanted], stored: list[StoredTally]) -> Carried:
    tallies = {tally.name: tally._replace(forms=dict(tally.forms), span=0) for tally in stored}
    known, fresh = list(stored), []
    read: dict[str, dict[str, tuple[str, ...]]] = {}
    for each in wanted:
        limit, own = each.limit, [tally for tally in known if not tally.window and _holds(tally, each)]
        if not own and each.is_allowed:
            own = [_new_tally(each, tallies)]
            known, tallies[own[0].name] = known + own, own[0]
        sources = own + _unrecorded_sources(each, wanted, stored)
        if each.is_allowed and not any(tally.span for tally in sources):
            fresh.append(each)
        for tally in [tallies[source.name] for source in sources]:
            tally.forms[each.method] = each.form
            shown = tally.shown if tally.window else limit.counts.shown
            tallies[tally.name] = tally._replace(shown=shown, span=max(tally.span, span_of(limit)), target=limit.target)
        read.setdefault(limit.total, {})[each.method] = tuple([tally.name for tally in sources])
    plan = {
        total: Sources(tuple(dict.fromkeys([name for names in by_method.values() for name in names])), by_method)
        for total, by_method in read.items()
    }
    return Carried(list(tallies.values()), {total: sources for total, sources in plan.items() if sources.read}, fresh)


def _holds(tally: StoredTally, wanted: Wanted) -> bool:
    form = tally.forms.get(wanted.method)
    return form is not None and tally.is_per_event == wanted.is_per_event and is_same(form, wanted.form)


def _new_tally(wanted: Wanted, taken: dict[str, StoredTally]) -> StoredTally:
    number = 1 + max([int(tally.name.rpartition("#")[2]) for tally in taken.values() if not tally.window], default=0)
    name, measure, shown = f"{wanted.method} #{number}", str(wanted.limit.measure), wanted.limit.counts.shown
    return StoredTally(name, wanted.method, measure, shown, wanted.is_per_event, {wanted.method: wanted.form})


def _unrecorded_sources(wanted: Wanted, all_wanted: list[Wanted], stored: list[StoredTally]) -> list[StoredTally]:
    """These overlap, so only the one that fits best is read. If two sums may be this one renamed, one of each is."""
    near = [t for t in stored if t.window and t.is_per_event == wanted.is_per_event and wanted.may_be_in(t)]
    new = [tally for tally in near if wanted.method not in tally.forms]
    found = [t for t in near if _holds(t, wanted)] + [t for t in new if reads_as(t, wanted.form, False)]
    if not found:
        unclaimed = [t for t in new if not any(w.may_be_in(t) and reads_as(t, w.form, False) for w in all_wanted)]
        found = [tally for tally in unclaimed if reads_as(tally, wanted.form, True)]
    span, target = span_of(wanted.limit), wanted.limit.target
    # A wider one has other methods' calls too, so it is read only if its own limit has been narrowed to this.
    wider = set(wanted.targets[wanted.targets.index(target) if target in wanted.targets else 1 :]) - {target}
    kept = {w.limit.target for w in all_wanted if w.method == wanted.method and w.form == wanted.form}
    found = [tally for tally in found if tally.method not in wider & kept]
    found.sort(key=lambda t: (min(t.window, span), t.method == target, len(t.method), -t.window))
    return list({tally.shown: tally for tally in found}.values())
