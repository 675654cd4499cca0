"""Decides whether an agent sends notices. A run with no `[notify]` imports nothing more of this package."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kavach.agents.config import AgentConfig
from kavach.agents.stores import StoreError
from kavach.extras import needs_extra
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import in_thread

if TYPE_CHECKING:
    from kavach.agents.notices.notifier import Notifier


def notifier_for(config: AgentConfig, runs_events: bool = True) -> Notifier | None:
    """One that has not started yet. Raises `StoreError` if `[notify]` is wrong, so call it before a store is opened.

    A process that only hands events to workers needs neither the addresses nor Apprise.
    """
    deployment = config.deployment
    if deployment.notify is None or deployment.temporary or not config.settings.has_folder:
        return None
    from kavach.agents.notices.roles import check_roles

    machine, notify = current_machine(), deployment.notify
    check_roles(notify, machine.program, deployment.root)
    if not runs_events:
        return None

    def made() -> Notifier:
        try:
            from kavach.agents.notices.addresses import addresses_in
        except ImportError:
            raise StoreError(needs_extra("`[notify]`", "notify")) from None
        from kavach.agents.notices.notifier import Notifier

        return Notifier(config, {role: addresses_in(name, role) for role, name in notify.roles}, machine.console)

    return in_thread(made)  # Apprise takes a second to load, for which the events of other agents need not wait
