"""The messages that an agent's mailboxes have dealt with. The rows are kept for good, and quote no message."""

from kavach.named_tuple import NamedTuple

POSITION = "mailbox "  # and a hash of its address, names the `Declared` row that says how far a mailbox has been read


class SeenMail(NamedTuple):
    """One message, known by a hash of its mailbox and its content."""

    hash: str
    arrived: int  # by the server's clock
    is_old: int = 0  # it was left because it came before the first start
    handler: str = ""  # this and the rest are only for one that an operator is told of
    reported: int = 0  # when
    note: str = ""  # which message it is, and why it made no event


_COLUMNS = (
    "hash text PRIMARY KEY, arrived bigint NOT NULL, is_old bigint NOT NULL, handler text NOT NULL,"
    " reported bigint NOT NULL, note text NOT NULL"
)
_INDEX = "CREATE INDEX seen_mail_reported ON seen_mail (reported)"
IN_SQLITE = [f"CREATE TABLE seen_mail ({_COLUMNS}) WITHOUT ROWID", _INDEX]
IN_POSTGRES = [f"CREATE TABLE seen_mail ({_COLUMNS})", _INDEX]
