"""Parses `kavach.toml`. It is checked against a table here, since importing a validator would slow every run."""

import re
import tomllib
from collections.abc import Iterable
from typing import Any

from kavach.agents.settings import HISTORY, Cluster, Deployment, Notify
from kavach.project.problems import BadInput

Keys = dict[str, "type | Keys"]

_KEYS: Keys = {
    "package": {"name": str, "version": str, "edition": str},
    "ai": {"provider": str, "model": str, "api_url": str},
    "agents": {"folder": str, "history": int},
    "cluster": {"temporal": str, "postgres_env": str, "heartbeat": int},
    "notify": {"page": str, "roles": dict},
    "test": {"generated": int},
    "log": {"otlp": {"endpoint": str}},
}


def parse_manifest(path: str, text: str) -> tuple[dict[str, str], Deployment, int | None]:
    """Gives `[ai]`, where the agents live, and how many calls a generated test makes."""
    try:
        table = tomllib.loads(text)
    except ValueError as error:
        hint = 'text goes in straight quotes, as in `name = "shop"`, and each key or section comes once'
        raise BadInput(f"`{path}` is not valid TOML: {error}", path, hint=hint) from None
    except RecursionError:
        raise BadInput(f"`{path}` is nested too deeply", path) from None
    _verify(path, table, _KEYS, "")
    if "package" in table and not table["package"].get("name", "").strip():
        raise BadInput(f"`[package]` in `{path}` needs a `name`", path, hint='add a line such as `name = "shop"`')
    if "ai" in table:
        from kavach.ai.validation import defaults_problem

        if wrong := defaults_problem(table["ai"]):
            raise BadInput(f"`{path}`: {wrong}", path)
    folder = table.get("agents", {}).get("folder", "agents")
    if not folder.strip() or "\0" in folder:
        raise BadInput(f"`folder` of `[agents]` in `{path}` must be a path", path)
    otlp = table.get("log", {}).get("otlp", {}).get("endpoint")
    if otlp is not None and not otlp.startswith(("http://", "https://")):
        raise BadInput(f"`endpoint` of `[log.otlp]` in `{path}` must start with `http://` or `https://`", path)
    history, generated = table.get("agents", {}).get("history", HISTORY), table.get("test", {}).get("generated")
    cluster, notify = _cluster(path, table), _notify(path, table["notify"]) if "notify" in table else None
    return table.get("ai", {}), Deployment("", True, folder, otlp, history, cluster=cluster, notify=notify), generated


def _notify(path: str, table: dict[str, Any]) -> Notify:
    roles, page, where = table.get("roles"), table.get("page"), f"of `[notify]` in `{path}`"
    if not roles or not isinstance(roles, dict):
        hint = 'write `roles = { finance = "FINANCE_NOTIFY" }`, and put the address in that variable'
        raise BadInput(f"`roles` {where} must give a variable for at least one role", path, hint=hint)
    for role, variable in roles.items():
        if not role.strip() or not role.isprintable() or "://" in role:
            raise BadInput(f'each key of `roles` {where} must be a role, as in `by "finance"`', path)
        if not (isinstance(variable, str) and variable.isidentifier() and variable.isascii()):
            hint = "an address holds a secret, so it goes in the environment, or in `.env`"
            raise BadInput(f"the role `{role}` {where} must name a variable, such as `FINANCE_NOTIFY`", path, hint=hint)
    if page is not None and not (re.fullmatch(r"https?://[^\s/?#@<>]+(/[^\s#<>]*)?", page) and page.isprintable()):
        example = "such as `https://desk.example.com/ui/`, with no password and no `#`"
        raise BadInput(f"`page` {where} must be the address of the page where people answer, {example}", path)
    return Notify(tuple(roles.items()), page)


def _cluster(path: str, table: dict[str, Any]) -> Cluster | None:
    if "cluster" not in table:
        return None
    if "package" not in table:
        message = f"`[cluster]` in `{path}` needs a `[package]`, whose name keeps this project's stores apart"
        raise BadInput(message, path, hint='add `[package]`, and under it a line such as `name = "shop"`')
    cluster, where = Cluster(table["package"]["name"], **table["cluster"]), f"of `[cluster]` in `{path}`"
    if not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):[0-9]{1,5}", cluster.temporal):
        raise BadInput(f"`temporal` {where} must be a host and a port, such as `localhost:7233`", path)
    if not (cluster.postgres_env.isidentifier() and cluster.postgres_env.isascii()):
        hint = "the address holds a password, so it goes in the environment, or in `.env`"
        raise BadInput(f"`postgres_env` {where} must name a variable, such as `DATABASE_URL`", path, hint=hint)
    if not 1 <= cluster.heartbeat <= 3600:
        raise BadInput(f"`heartbeat` {where} must be from 1 to 3600 seconds", path)
    return cluster


def _verify(path: str, table: dict[str, Any], keys: Keys, section: str) -> None:
    where = f"`[{section}]` in `{path}`" if section else f"`{path}`"
    for key, value in table.items():
        wanted = keys.get(key)
        dotted = f"{section}.{key}" if section else key
        if wanted is None:
            known = _listed(f"[{name}]" if not section else name for name in keys)
            what = "key" if section or not isinstance(value, dict) else "section"
            raise BadInput(f"{where} has the unknown {what} `{key}`; it may have {known}", path, hint=_fix(key, keys))
        if isinstance(wanted, dict):
            if not isinstance(value, dict):
                raise BadInput(
                    f"`{key}` of {where} must be a section", path, hint=f"write `[{dotted}]` on its own line"
                )
            _verify(path, value, wanted, dotted)
        elif wanted is str and type(value) is not str:
            raise BadInput(f"`{key}` of {where} must be text in quotes", path)
        elif wanted is int and (type(value) is not int or value < 0):
            raise BadInput(f"`{key}` of {where} must be a whole number, 0 or more", path)


def _fix(key: str, keys: Keys) -> str | None:
    from difflib import get_close_matches

    if key.lower() in ("key", "api_key", "apikey", "token"):
        return "keys go in the environment, or in `.env`"
    for section, known in _KEYS.items():
        if isinstance(known, dict) and known is not keys and key in known:
            return f"`{key}` belongs under `[{section}]`"
    return next((f"did you mean `{near}`?" for near in get_close_matches(key.lower(), keys, 1)), None)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
