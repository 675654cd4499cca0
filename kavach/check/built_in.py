"""The built-in capabilities, in one table that the checker, the gate, the dry run and the observers all read."""

from enum import Enum, auto
from functools import cache

from kavach.named_tuple import NamedTuple

# Kavach's own calls. No program can declare one of these names. A call is shown and stored by what precedes the dot.
AGENT_WORK = "agent"  # starting an agent, and sending to one
CALL_KEY = "call key"  # `agents.call_key()`
CONFINEMENTS = "confinements"  # asking which folders and hosts bind the running code
DOUBT = "doubt"  # what a native or an implementation knows of whether its call happened
REVIEW = "Review.value"  # `agents.review`. A bare `Review` is the name of a program's own capability, if it has one
STATE_READ, STATE_WRITE = STATE_CALLS = "state.read", "state.write"  # the methods of an agent's `state`
SIGNALS = "agents.own"  # `agents.signal`, whose signal is stored with its outcome
STORE = "store.own"  # reading and changing conversations and notes, which are written with their outcome
TOOL = "tool.own"  # asking a person whether a tool may run

SMTP = "Smtp"  # `mail.send`. A program's own capability may have this name too, and is treated in the same way
SQL_READ, SQL_WRITE = "Sql.read", "Sql.write"  # a bare `Sql` is the name of a program's own capability, if it has one


class Journaled(Enum):
    """What an event's journal keeps of a call, and so what a replay does with it."""

    CALL = auto()  # its intent and its outcome, which a replay gets back
    TIMER = auto()  # the same, and a replay waits only for what is left
    FRESH = auto()  # that it happened, but not its result, which may be a key. A replay reads that again
    READ = auto()  # its result, which comes at once and so has no place in the order of outcomes
    QUIET = auto()  # nothing, and a replay skips it
    NEVER = auto()  # nothing, and a replay runs it


class Traits(NamedTuple):
    """How calls of one capability, or of one method, are treated."""

    needs_permission: bool  # a `uses` or a `can`
    is_gated: bool  # it passes limits and approvals, and is in the audit log
    journaled: Journaled
    is_repeatable: bool  # running it twice does no more than running it once
    is_real_in_dry_run: bool
    is_traced: bool  # by `--trace`
    has_span: bool  # in OpenTelemetry
    is_suggested: bool  # an agent in the mode `Suggest` asks an operator first


_CALL, _TIMER, _FRESH, _READ, _QUIET, _NEVER = Journaled
_Y, _N = True, False
# fmt: off
_TABLE: dict[tuple[str, str], Traits] = {  # a row for one method wins over that of its capability
    #                             permission gated journaled repeatable dry run traced span suggested
    ("Console", ""):       Traits(_Y,        _N,   _NEVER,   _Y,        _Y,     _N,    _N,  _N),
    ("Console", "print"):  Traits(_N,        _N,   _QUIET,   _Y,        _Y,     _N,    _N,  _N),
    ("Console", "write"):  Traits(_Y,        _N,   _QUIET,   _Y,        _Y,     _N,    _N,  _N),
    ("Console", "prompt"): Traits(_Y,        _N,   _CALL,    _Y,        _Y,     _N,    _N,  _N),
    ("Fs.read", ""):       Traits(_Y,        _Y,   _CALL,    _Y,        _Y,     _Y,    _Y,  _Y),
    ("Fs.write", ""):      Traits(_Y,        _Y,   _CALL,    _N,        _N,     _Y,    _Y,  _Y),
    ("Net", ""):           Traits(_Y,        _Y,   _CALL,    _N,        _N,     _Y,    _Y,  _Y),
    ("Net", "get"):        Traits(_Y,        _Y,   _CALL,    _Y,        _N,     _Y,    _Y,  _Y),
    ("Env", ""):           Traits(_Y,        _Y,   _CALL,    _Y,        _Y,     _Y,    _Y,  _Y),
    ("Env", "env"):        Traits(_Y,        _Y,   _FRESH,   _Y,        _Y,     _Y,    _Y,  _Y),
    ("Clock", ""):         Traits(_Y,        _Y,   _TIMER,   _Y,        _Y,     _Y,    _Y,  _N),
    ("Random", ""):        Traits(_Y,        _Y,   _READ,    _Y,        _Y,     _Y,    _N,  _N),
    ("Ai", ""):            Traits(_Y,        _Y,   _CALL,    _Y,        _N,     _Y,    _Y,  _N),
    ("Process", ""):       Traits(_Y,        _Y,   _CALL,    _N,        _N,     _Y,    _Y,  _Y),
    ("Mcp", ""):           Traits(_Y,        _Y,   _CALL,    _N,        _N,     _Y,    _Y,  _Y),
    ("Mcp", "list"):       Traits(_Y,        _Y,   _CALL,    _Y,        _N,     _Y,    _Y,  _Y),
    (SMTP, ""):            Traits(_Y,        _Y,   _CALL,    _N,        _N,     _Y,    _Y,  _Y),
    (SQL_READ, ""):        Traits(_Y,        _Y,   _CALL,    _Y,        _N,     _Y,    _Y,  _Y),
    (SQL_WRITE, ""):       Traits(_Y,        _Y,   _CALL,    _N,        _N,     _Y,    _Y,  _Y),
    ("Foreign", ""):       Traits(_Y,        _Y,   _CALL,    _N,        _N,     _Y,    _Y,  _Y),
    ("Approvals", ""):     Traits(_Y,        _N,   _NEVER,   _N,        _Y,     _N,    _N,  _N),
    (REVIEW, ""):          Traits(_Y,        _Y,   _CALL,    _Y,        _Y,     _Y,    _Y,  _N),
    ("Time", ""):          Traits(_N,        _N,   _READ,    _Y,        _Y,     _N,    _N,  _N),
    ("Log", ""):           Traits(_N,        _N,   _QUIET,   _Y,        _Y,     _N,    _N,  _N),
    (AGENT_WORK, ""):      Traits(_Y,        _N,   _NEVER,   _N,        _Y,     _N,    _N,  _N),
    (CALL_KEY, ""):        Traits(_N,        _N,   _NEVER,   _Y,        _Y,     _N,    _N,  _N),
    (CONFINEMENTS, ""):    Traits(_N,        _N,   _NEVER,   _Y,        _Y,     _N,    _N,  _N),
    (DOUBT, ""):           Traits(_N,        _N,   _NEVER,   _Y,        _Y,     _N,    _N,  _N),
    (STATE_READ, ""):      Traits(_N,        _N,   _CALL,    _Y,        _Y,     _Y,    _Y,  _N),
    (STATE_WRITE, ""):     Traits(_N,        _N,   _CALL,    _N,        _Y,     _Y,    _Y,  _N),
    (SIGNALS, ""):         Traits(_N,        _N,   _CALL,    _Y,        _Y,     _Y,    _N,  _N),
    (STORE, ""):           Traits(_N,        _N,   _CALL,    _Y,        _Y,     _Y,    _N,  _N),
    (TOOL, ""):            Traits(_N,        _Y,   _CALL,    _Y,        _Y,     _Y,    _N,  _N),
}
_DECLARED =                Traits(_Y,        _Y,   _CALL,    _N,        _N,     _Y,    _Y,  _Y)
# fmt: on

RESERVED_NAMES = {name.partition(".")[0]: row for (name, of), row in _TABLE.items() if name[0].isupper() and not of}
BUILT_IN_CAPABILITIES = [name for name, row in RESERVED_NAMES.items() if row.needs_permission]
"""Those that a `uses` or a `can` may name."""
DECLARABLE = ("Review", SMTP, "Sql")
"""Of those, the ones whose name a program may take for a capability or an agent of its own, which then comes first."""
IN_TWO_PARTS = ("Fs", "Sql")
"""Those that have the parts `read` and `write`."""


@cache
def traits_of(capability: str, method: str = "") -> Traits:
    """Any name that is not built in is a capability or an agent that the program declares."""
    return _TABLE.get((capability, method)) or _TABLE.get((capability, ""), _DECLARED)
