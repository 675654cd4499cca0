"""The natives of `std.sql`. Each makes one call, whose arguments hold no password, so no stored hash depends on one."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from typing import Any, TypeVar

from kavach.agents.context import AgentContext
from kavach.agents.masking import Masks
from kavach.check.built_in import SQL_READ, SQL_WRITE
from kavach.check.types import Type
from kavach.data import codec, json_text
from kavach.data.scalars import DATE, DATE_TIME
from kavach.interp.effects import Call, perform
from kavach.interp.equality import from_key
from kavach.interp.errors import Away, Failure, Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.printing import show, show_plainly
from kavach.interp.tasks.tasks import in_thread, sleep
from kavach.interp.values import KeySet, Record, Value
from kavach.natives.registry import native
from kavach.natives.sql import addresses, rows
from kavach.natives.sql.work import Deadline, Driver, Query, Statement, Table, Trouble

T = TypeVar("T")

_MADE_UP = "made up"  # the one member of an object that stands for a table in a dry run
_MOST_SHOWN = 1_000  # characters of a result, in a log
_PARAM = "std.sql.Param"
_VARIANTS = {bool: "Boolean", int: "Whole", float: "Real", Decimal: "Exact", bytes: "Binary"}
_DATES = {DATE: "Day", DATE_TIME: "Moment"}


class Use:
    """One call's use of a database. It is the call's `detail`."""

    def __init__(self, name: str, database: Record, arguments: list[Value], row: Type | None = None) -> None:
        self._address, self._passwords = database
        self._ms: int = arguments[-1].get("ms")
        if self._ms <= 0:
            raise Panic("the `timeout` of a statement must be more than 0")
        program = current_machine().program
        function = program.library_functions[f"std.sql.{name}"]
        result = program.library_types["std.sql.Rows"].type if row else function.result
        given = [type(database)((self._address, {})), *arguments]
        self.call = Call(SQL_READ if row else SQL_WRITE, name, function, given, result, function.error, detail=self)
        self.stand_in: Fake | Record | None = current_machine().local(AgentContext).supplied_here().get("Sql")
        self.is_local = self.stand_in is not None or self._address == addresses.MEMORY  # so a test may use it
        self._row = row
        self.values: list[Value] | None = None  # the rows, unless the call is replayed

    def perform(self, run: Callable[[], Value]) -> Value:
        def reporting() -> Value:
            try:
                return run()
            except Trouble as trouble:
                raise self.failure(trouble) from None

        self.call.run = reporting
        try:
            return perform(self.call)
        finally:
            self.call.run = self.call.detail = None  # both lead back here

    def read(self, query: Query) -> Table:
        driver = self._driver()
        if (table := driver.read_at_once(query)) is None:
            return self._wait_for(partial(driver.read, query))
        sleep(0)  # other tasks go on, and a cancelled one stops, as during any call
        return table

    def write(self, statements: list[Statement]) -> list[int]:
        return self._wait_for(partial(self._driver().write, statements))

    def _driver(self) -> Driver:
        if isinstance(self.stand_in, Fake):
            return self.stand_in.driver
        address, passwords = self.stand_in or (self._address, self._passwords)
        return current_machine().local(addresses.Drivers).of(address, passwords, not self._row, self.call)

    def _wait_for(self, work: Callable[[Deadline], T]) -> T:
        deadline = Deadline(self._ms)
        try:
            return in_thread(partial(work, deadline))
        except Trouble:
            raise
        except BaseException:
            deadline.cancel()
            raise

    def made_up(self, sample: Callable[[Type], Value]) -> Value:
        """The result in a dry run. A statement changes as many rows as it must, or else one."""
        if self._row is not None:
            self.values = [sample(self._row)]
            return _stored(self.values, json_text.write({_MADE_UP: codec.encode(self.values, for_store=True)}))
        statements = self.call.argument("statements")
        counts = [self.call.argument("changes")] if statements is None else [each.get("changes") for each in statements]
        counts = [1 if count is None else count for count in counts]
        return counts[0] if statements is None else counts

    def failure(self, trouble: Trouble) -> Failure:
        fields = [make("Duration", self._ms)] if trouble.variant == "TimedOut" else trouble.fields
        error = make(f"std.sql.SqlError.{trouble.variant}", *fields)
        if trouble.variant == "Unreachable":
            return Away(error, f"the database {self._address}", str(trouble.fields[0]))
        return Failure(error)


@native("std.sql.Database.new")
def new_database(url: str) -> Record:
    address, passwords = addresses.split(url)
    masks = current_machine().local(Masks)
    source, _, variable = (masks.name_of(url.strip()) or "").partition(" ")
    if source == "env" and "://" in address[:-1]:  # so that a waiting event is replayed after the variable has changed
        masks.add_variable(variable, address)
    return make("std.sql.Database", address, passwords)


@native("std.sql.has_no_password")
def has_no_password(address: str) -> bool:
    return not addresses.split(address)[1]


def _stored(values: list[Value], table: str) -> Record:
    """Only whole rows are shown, since a secret that is cut in two would pass the masks."""
    shown, room = [], _MOST_SHOWN
    for value in values:
        text = show_plainly(value)
        if (room := room - len(text) - len(", ")) < 0:
            break
        shown.append(text)
    rest = ["…"] * (len(shown) < len(values))
    count = "1 row" if len(values) == 1 else f"{len(values):,} rows"
    return make("std.sql.Rows", len(values), table, f"{count}: [{', '.join(shown + rest)}]")


def _read(name: str, row: Type, database: Record, text: str, params: dict[str, Record], timeout: Record) -> list[Value]:
    use = Use(name, database, [text, params, timeout], row)
    is_for_json = row.definition.qualified == "Json"

    def run() -> Record:
        query = Query(_statement(text, params), name == "query_unchecked", rows.amounts_in(row), is_for_json)
        table = use.read(query)
        use.values = rows.values_of(table, row, lambda: sleep(0))
        return _stored(use.values, table.text())

    stored: str = use.perform(run).get("table")
    if use.values is not None:
        return use.values
    if stored.startswith("{"):
        return [codec.restore(row, each) for each in json_text.parse(stored)[_MADE_UP]]
    try:
        return rows.values_of(Table.of_text(stored), row)
    except Trouble as trouble:
        raise use.failure(trouble) from None


@native("std.sql.query", typed=True, composite=True)
def query(types: tuple[Type], *arguments: Value) -> list[Value]:
    return _read("query", types[0], *arguments)


@native("std.sql.query_unchecked", typed=True, composite=True)
def query_unchecked(types: tuple[Type], *arguments: Value) -> list[Value]:
    return _read("query_unchecked", types[0], *arguments)


@native("std.sql.execute", composite=True)
def execute(database: Record, *arguments: Value) -> Value:
    use = Use("execute", database, list(arguments))
    return use.perform(lambda: use.write([_statement(*arguments[:-1])])[0])


@native("std.sql.insert", composite=True)
def insert(database: Record, *arguments: Value) -> Value:
    use = Use("insert", database, list(arguments))
    return use.perform(lambda: use.write([_statement(*arguments[:-1])._replace(gives_id=True)])[0])


@native("std.sql.transaction", composite=True)
def transaction(database: Record, statements: list[Record], timeout: Record) -> Value:
    use = Use("transaction", database, [statements, timeout])
    return use.perform(lambda: use.write([_statement(*each) for each in statements]))


def _statement(text: str, params: dict[str, Record], changes: int | None = None) -> Statement:
    return Statement(text, {name: _plain(param) for name, param in params.items()}, changes)


def _plain(param: Record) -> Any:
    match param.variant.name:
        case "Null":
            return None
        case "Many":
            return list(map(_plain, param[0]))
        case "Day":
            return date(*param[0])
        case "Moment":
            year, month, day, hour, minute, second, millisecond = param[0]
            return datetime(year, month, day, hour, minute, second, millisecond * 1000, UTC)
    return param[0]


@native("std.sql.Param.new")
def new_param(value: Value) -> Record:
    if value is None:
        return make(f"{_PARAM}.Null")
    if isinstance(value, str):
        return make(f"{_PARAM}.Text", str(value))
    if type(value) in _VARIANTS:
        return make(f"{_PARAM}.{_VARIANTS[type(value)]}", value)
    if not isinstance(value, Record):
        return make(f"{_PARAM}.Many", list(map(new_param, map(from_key, value) if type(value) is KeySet else value)))
    owner = value.variant.owner.qualified
    if owner in _DATES:
        return make(f"{_PARAM}.{_DATES[owner]}", value)
    return value if owner == _PARAM else make(f"{_PARAM}.Text", show(value) if owner == "Json" else value.variant.name)


class Fake:
    """A database in memory that stands for every other."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver


@native("std.sql.Fake.new")
def new_fake(script: str) -> Fake:
    from kavach.natives.sql.sqlite import Memory

    try:
        return Fake(current_machine().local(addresses.Drivers).keep(Memory(script)))
    except Trouble as trouble:
        raise Panic(f"the script of this `sql.Fake` failed: {' '.join(map(str, trouble.fields))}") from None
