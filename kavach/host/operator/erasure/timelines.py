"""What erasure does to timelines."""

import json
from collections.abc import Collection, Iterator

from kavach.data.json_text import Number, Tree
from kavach.host.operator.erasure.tables import Tables
from kavach.host.operator.erasure.wanted import ERASED, Wanted
from kavach.observe.timelines.arguments import arguments_in, written
from kavach.observe.timelines.changes import NOT_TEXT

_Blanking = tuple[int, str, tuple[object, ...]]  # an event, and a statement with its values


def erase_timelines(tables: Tables, wanted: Wanted, events: Collection[int], cancelled: Collection[int]) -> int:
    """Removes those of these events, and blanks the value in the others. Gives how many rows had it there."""
    tables.among(f"DELETE FROM @.{tables.timelines} WHERE id IN", events)
    if not wanted.is_searchable:
        return 0
    changes = [*_in_events(tables, wanted, cancelled), *_in_steps(tables, wanted)]
    for _, statement, values in changes:
        tables.run(statement, *values)
    changed = {event for event, _, _ in changes}  # which an open page then reads again
    tables.among(f"UPDATE @.{tables.timelines} SET revision = revision + 1 WHERE id IN", changed)
    newest = f"(SELECT revision FROM @.{tables.timelines} WHERE id = event)"
    tables.among(f"UPDATE @.{tables.steps} SET revision = {newest} WHERE event IN", changed)
    return len(changes)


def _in_events(tables: Tables, wanted: Wanted, cancelled: Collection[int]) -> Iterator[_Blanking]:
    selected, columns = "id, shown, coalesce(result, ''), arguments", ("shown", "result", "arguments")
    sql = f"UPDATE @.{tables.timelines} SET shown = ?, result = ?, arguments = ? WHERE id = ?"
    for id, shown, result, stored in tables.holding(wanted, selected, tables.timelines, *columns):
        in_result = wanted.without_in_reason if id in cancelled else wanted.without
        arguments = [each._replace(value=_blanked(wanted, each.value)) for each in arguments_in(stored) or ()]
        blanked = wanted.without(shown), in_result(result), stored and written(arguments)
        if blanked != (shown, result, stored):
            yield id, sql, (*blanked, id)


def _in_steps(tables: Tables, wanted: Wanted) -> Iterator[_Blanking]:
    sql = f"UPDATE @.{tables.steps} SET fields = ? WHERE event = ? AND {tables.step_id} = ?"
    for event, id, stored in tables.holding(wanted, f"event, {tables.step_id}, fields", tables.steps, "fields"):
        fields = json.loads(stored)
        blanked = {name: _blanked(wanted, value) for name, value in fields.items() if name not in NOT_TEXT}
        if fields | blanked != fields:
            yield event, sql, (json.dumps(fields | blanked), event, id)


def _blanked(wanted: Wanted, tree: Tree) -> Tree:
    """Nothing reads it as a typed value again, so a number or a map's key may be blanked too."""
    if isinstance(tree, list):
        return [_blanked(wanted, item) for item in tree]
    if isinstance(tree, dict):
        return {_blanked(wanted, name): _blanked(wanted, item) for name, item in tree.items()}
    if isinstance(tree, str):
        return ERASED if wanted.equals(tree) else wanted.without(tree)
    return ERASED if isinstance(tree, Number) and wanted.equals(tree.digits) else tree
