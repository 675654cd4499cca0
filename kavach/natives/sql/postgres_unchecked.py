"""What keeps a `query_unchecked` on PostgreSQL to reading its own database.

A read-only transaction still lets a function read the server's files, connect elsewhere, end other sessions or run
SQL from a text. So the login must have no powers over the server, and the statement may call only functions that the
catalog marks as having no effects. Names are looked for in the whole text, strings and comments too, so the answer
does not depend on reading those as the server does.
"""

import re
from typing import Any

import psycopg

from kavach.natives.sql.work import Trouble

_STRONG_ROLES = """
    select rolname::text from pg_catalog.pg_roles
    where pg_catalog.pg_has_role(session_user, oid, 'member') and (rolsuper or rolreplication or rolname in
        ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program', 'pg_signal_backend'))
    order by rolname <> session_user
"""
# `stable` promises too little outside the server's own functions: `crosstab` is, and runs any text.
_FUNCTIONS_WITH_EFFECTS = """
    select distinct pg_catalog.lower(proname::text) from pg_catalog.pg_proc
    where prorettype <> 'pg_catalog.trigger'::pg_catalog.regtype
        and pg_catalog.strpos(pg_catalog.lower($1), pg_catalog.lower(pg_catalog.split_part(proname::text, '"', 1))) > 0
        and (prosecdef or case when oid >= 16384 then provolatile <> 'i' else provolatile = 'v' and proname not in
            ('random', 'clock_timestamp', 'timeofday', 'gen_random_uuid', 'system', 'bernoulli') end)
"""
_LONGEST_NAME = 60  # in bytes. The server cuts a longer name at about this length


def refuse_unless_held(connection: psycopg.Connection[Any], text: str) -> None:
    if strong := connection.execute(_STRONG_ROLES).fetchone():
        raise Trouble(
            "Denied",
            f"`query_unchecked` cannot hold a login with the powers of `{strong[0]}` to one database: "
            "use a role that has only been granted `select` on the tables",
        )
    if 'u&"' in text.lower():
        raise Trouble("Denied", '`query_unchecked` takes no name that is written as `U&"…"`')
    for (name,) in connection.execute(_FUNCTIONS_WITH_EFFECTS, [text]).fetchall():
        if _may_call(text.lower(), name):
            raise Trouble("Denied", f"`query_unchecked` cannot call `{name}`, which may do more than read")


def _may_call(text: str, name: str) -> bool:
    """A function is called as `name(…)` or as `(…).name`, with any spaces and comments between."""
    if not re.fullmatch(r"[a-z_][a-z0-9_]*", name) or len(name) >= _LONGEST_NAME:
        return True
    before = r"(?<![a-z_])" if "--" in text else r'[./][\s"]*+'
    return bool(re.search(rf'(?<![a-z_]){name}[\s"]*+(?:\(|--|/\*)|{before}{name}(?![a-z0-9_])', text))
