"""A webhook that is ready for requests. Settings that could not be safe are refused as the server starts."""

from typing import NamedTuple

from kavach.agents.triggers import Trigger
from kavach.host.serve.hooks.schemes import SCHEMES, Scheme
from kavach.interp.errors import NotDone


class Hook(NamedTuple):
    trigger: Trigger
    scheme: Scheme
    keys: list[bytes]

    @property
    def path(self) -> str:
        return "/hooks/{}/{}".format(*self.trigger.names)

    def __repr__(self) -> str:
        return f"Hook({self.path})"


def hook_of(trigger: Trigger) -> Hook:
    """Raises `NotDone`."""
    scheme, title = SCHEMES.get(trigger.settings.get("scheme")), trigger.handler.title
    if scheme is None:  # as one may be that was read from JSON
        raise NotDone(f"the webhook of `{title}` has an unknown scheme", f"there are {', '.join(SCHEMES)}")
    secrets: list[str] = trigger.settings.get("secrets")
    try:
        keys = [scheme.signing.key(secret) for secret in secrets]
    except ValueError:
        how = "copy it as its sender shows it: `whsec_`, and then Base64"
        raise NotDone(f"the secret of the webhook of `{title}` cannot be read", how) from None
    if not (keys and all(keys) and all(map(str.strip, secrets))):
        how = "give it the signing secret that its sender shows"
        raise NotDone(f"the secret of the webhook of `{title}` is empty, so anyone could sign", how)
    if not scheme.has_timestamp and trigger.handler in trigger.agent.config.rules.once_within:
        why = "its sender signs no time, so anyone who has seen a delivery could have it run again after that"
        raise NotDone(f"the `once by` of `{title}` cannot have a `within`: {why}", "remove the `within`")
    return Hook(trigger, scheme, keys)
