"""What a program declares of an agent, as far as its store depends on that. The store keeps that of the last start."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

from kavach.agents.digests import shape_of_values, variants_in
from kavach.agents.edits.borrowed import code_of, shape_of_key
from kavach.agents.forms import Forms, Layout
from kavach.agents.settings import Deployment
from kavach.agents.stores import Find, StoreError
from kavach.agents.stores.rows import PROGRAM, Declared
from kavach.agents.stores.state_names import StoredState
from kavach.check import tree
from kavach.check.call_names import call_name
from kavach.check.symbols import Agent, Function
from kavach.check.written import Params, Tokens
from kavach.named_tuple import NamedTuple

_MOST_LAYOUTS = 50
UNKNOWN = "?"  # stands for what a store with no record cannot tell: a parameter's type, or a handler's `once by`


class Signature(NamedTuple):
    """Of a handler, or of a method of a declared capability."""

    params: Params
    once: str = ""  # as in `Rules.once_written`
    within: int | None = None  # for how many milliseconds its keys hold
    shapes: tuple[str, ...] = ()  # of a handler's arguments, with none of its last defaults and then with each more
    key_shape: str = ""  # these two are as `borrowed.py` gives them for its `once by`
    key_code: str = ""

    def has_key_type_of(self, new: "Signature") -> bool:
        """Both must have a `once by` that is known."""
        from kavach.check.once_keys import key_type

        return key_type(self.once) == key_type(new.once) and self.key_shape in ("", new.key_shape)

    def has_key_of(self, new: "Signature") -> bool:
        """Both must have a `once by` that is known."""
        from kavach.check.once_keys import is_same_key

        return is_same_key(self.once, new.once) and self.has_key_type_of(new) and self.key_code in ("", new.key_code)

    def gains_key(self, new: "Signature") -> bool:
        return bool(new.once) and self.once in ("", UNKNOWN)

    def loses_key(self, new: "Signature") -> bool:
        return not new.once and self.once not in ("", UNKNOWN)

    def is_comparable(self, new: "Signature") -> bool:
        """Whether the same send has the same digest in both."""
        has_the_order = [p for p in self.params if p in new.params] == [p for p in new.params if p in self.params]
        return not self.shapes or (has_the_order and self.shapes[-1] in new.shapes)

    def resembles(self, new: "Signature") -> bool:
        """Whether `new` could be this one under another name."""
        has_the_names = self.params.keys() <= new.params.keys() and bool(self.params or not new.params)
        if UNKNOWN in self.params.values():  # and `new` may have been there all along, and have left no rows
            return (has_the_names or len(self.params) == len(new.params)) and bool(new.once or not self.once)
        has_the_types = bool(self.params) and Counter(self.params.values()) <= Counter(new.params.values())
        return has_the_names or has_the_types or bool(self.once and new.once)


class Form(NamedTuple):
    """What a tally adds up for one method. It holds the parameters around those that it reads, to tell a rename by."""

    tokens: Tokens
    key_type: str
    scopes: dict[str, Params]  # by `agent`, `call`, or `on` and a handler's name
    borrowed: str = ""  # the code and the fields that it takes from elsewhere


class StoredTally(NamedTuple):
    """What is known of the charges under one name."""

    name: str
    method: str  # for a tally from a store with no record, the target of its limit
    measure: str
    shown: str  # as in `Counts`
    is_per_event: bool
    forms: dict[str, Form]  # by method
    span: int = 0  # the longest window over which the last start read it, or 0 if that did not
    target: str = ""  # of a limit that read it
    window: int = 0  # only of a tally from a store with no record, which has no charge older than that

    @property
    def title(self) -> str:
        return title_of(self.target or self.method, self.shown, self.is_per_event)


def title_of(target: str, shown: str, is_per_event: bool) -> str:
    return f"{target} {shown}{' per event' * is_per_event}"


class StoredHistory(NamedTuple):
    """What is known of the past calls under one name."""

    name: str  # in their rows
    title: str  # as people know it: `Orders.find by event.customer`
    target: str
    form: Form | None  # of its `by`. With none it is that of one event, and has no rows
    params: Params  # of its calls
    fields: dict[str, str]  # the name that each of those has in the rows, if that is another
    reads: str = ""  # a hash of the fields that rules read, with their types
    has_results: bool = False
    span: int = 0  # the longest `within` with which the last start read it, or 0 if that did not

    def of_target(self, target: str) -> "StoredHistory":
        return self._replace(target=target, title=target + self.title.removeprefix(self.target))


class Declaration(NamedTuple):
    """An agent's names, and the tallies and histories that its store has."""

    agent: str
    file: str  # that declares it, from the project's folder
    beside: list[str]  # the program's agents
    handlers: dict[str, Signature]
    methods: dict[str, Signature]  # of the declared capabilities in its `can`
    tallies: list[StoredTally]
    others: list[str]  # stores beside this one, which are known not to be this agent's under an earlier name
    first_names: dict[str, str]  # under which renamed handlers and methods go into call keys and scopes
    layouts: Sequence[Layout] = ()  # of the records that its handlers take: the earlier ones, and then today's
    forms: Forms = Forms()
    histories: Sequence[StoredHistory] = ()
    states: Sequence[StoredState] = ()

    def as_row(self) -> Declared:
        return Declared(PROGRAM, json.dumps(self._asdict()))


def recorded(find: Find) -> Declaration | None:
    return next((read_record(row.value) for row in find(Declared, name=PROGRAM)), None)


def read_record(stored: str) -> Declaration:
    try:
        return _read(json.loads(stored))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise StoreError("its store's record of the program is damaged: restore the store from a backup") from None


def _read(fields: dict[str, Any]) -> Declaration:
    for kind in ("handlers", "methods"):
        signatures = {name: Signature(*parts) for name, parts in fields[kind].items()}
        fields[kind] = {name: each._replace(shapes=tuple(each.shapes)) for name, each in signatures.items()}
    tallies = [StoredTally(*parts) for parts in fields["tallies"]]
    fields["layouts"] = tuple(fields.get("layouts", ()))
    fields["forms"] = Forms(*fields.get("forms", ()))
    fields["tallies"] = [t._replace(forms={method: Form(*form) for method, form in t.forms.items()}) for t in tallies]
    histories = [StoredHistory(*parts) for parts in fields.get("histories", ())]
    fields["histories"] = tuple([each._replace(form=each.form and Form(*each.form)) for each in histories])
    fields["states"] = tuple([StoredState(*parts) for parts in fields.get("states", ())])
    return Declaration(**fields)


def params_of(function: Function) -> Params:
    return {param.name: str(param.type) for param in function.params if param.name != "self"}


def layouts_of(agent: Agent, before: Sequence[Layout]) -> Sequence[Layout]:
    """The latest of those `before`, and today's."""
    params = [param for handler in agent.handlers.values() for param in handler.params[1:]]
    today = {variant.qualified: [field.name for field in variant.fields] for variant in variants_in(params)}
    return (*[layout for layout in before if layout != today][-_MOST_LAYOUTS:], today)


def shapes_of(handler: Function, earlier: Layout | None = None) -> tuple[str, ...]:
    """With an `earlier` layout, they leave out the fields with defaults that its records have gained since."""
    params, known = handler.params[1:], earlier or {}
    fewest = max([place for place, param in enumerate(params, 1) if param.required], default=0)
    variants = [variant for variant in variants_in(params) if variant.qualified in known]
    added = [f for v in variants for f in v.fields if not f.required and f.name not in known[v.qualified]]
    return tuple([shape_of_values(params[:count], added) for count in range(fewest, len(params) + 1)])


def _signature(program: tree.Program, rules: tree.Rules, handler: Function) -> Signature:
    once, key = rules.once_written.get(handler, ""), rules.once.get(handler)
    return Signature(params_of(handler), once, None, shapes_of(handler), shape_of_key(key), code_of(program, key))


def declared_methods(program: tree.Program) -> dict[str, Function]:
    """Of all its capabilities, and of its agents as capabilities, by the name that a rule gives them."""
    methods = {call_name(method): method for methods in program.exports.methods.values() for method in methods}
    return methods | {f"{agent.name}.{name}": on for agent in program.agents for name, on in agent.handlers.items()}


def editable_calls(program: tree.Program, agent: Agent) -> dict[str, Function]:
    """The methods and Python functions that it may call, and whose parameters an edit may change."""
    needs = {each.name for each in agent.needs}
    found = {call_name(each): each for calls in program.rules[agent].reach.values() for each in calls if each.foreign}
    return found | {name: each for name, each in declared_methods(program).items() if name.partition(".")[0] in needs}


def declaration_of(program: tree.Program, agent: Agent, deployment: Deployment) -> Declaration:
    """With no tallies yet."""
    needs, span = {each.name for each in agent.needs}, agent.definition.span
    return Declaration(
        agent.name,
        os.path.relpath(os.path.realpath(span.source.path), os.path.realpath(deployment.root)) if span else "",
        [each.name for each in program.agents],
        {name: _signature(program, program.rules[agent], handler) for name, handler in agent.handlers.items()},
        {n: Signature(params_of(m)) for n, m in declared_methods(program).items() if n.partition(".")[0] in needs},
        [],
        [],
        {},
    )
