"""Where the events come from that nobody waits for."""

from enum import StrEnum


class Origin(StrEnum):
    """What posted an event. It stands where a token's name does, and no name has a tab."""

    SCHEDULE = "\tschedule"
    WEBHOOK = "\twebhook"
    MAILBOX = "\tmailbox"


ORIGINS = {origin.value: origin for origin in Origin}  # by the `token` of an event's row
IN_SQL = ", ".join([f"'{origin}'" for origin in Origin])
INDEXES = [f"CREATE INDEX events_scheduled ON events (token, state) WHERE token = '{Origin.SCHEDULE}'"]
