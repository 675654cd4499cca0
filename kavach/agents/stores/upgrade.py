"""What SQLite's format 3 and PostgreSQL's format 2 add to the formats before them."""

_TEXT, _NUMBER = "text NOT NULL DEFAULT ''", "bigint NOT NULL DEFAULT 0"
_ADDED = {
    "events": "scope token folder sent:n effects:n is_receipt:n",
    "entries": "same call_key conversation approvers case_id",
    "requests": "name same about doubt result",
}
ADDED_COLUMNS = [
    f"ALTER TABLE {table} ADD COLUMN {column.removesuffix(':n')} {_NUMBER if column.endswith(':n') else _TEXT}"
    for table, columns in _ADDED.items()
    for column in columns.split()
]
CASE_COLUMNS = """
    id text PRIMARY KEY, event bigint NOT NULL, key text NOT NULL, agent text NOT NULL, name text NOT NULL,
    shown text NOT NULL, same text NOT NULL, exact text NOT NULL, scope text NOT NULL, once text NOT NULL,
    conversation text NOT NULL, state text NOT NULL, at bigint NOT NULL, call_key text NOT NULL, attempts text NOT NULL,
    is_idempotent bigint NOT NULL, quiet_until bigint NOT NULL, role text NOT NULL, who text NOT NULL,
    reason text NOT NULL, result text NOT NULL"""
CASE_INDEXES = ("same", "exact", "scope", "conversation", "state", "event")
