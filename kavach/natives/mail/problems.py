"""Why a message cannot be read. Each is named for its variant of `LetterError`."""


class Unreadable(Exception):
    """The bytes are no message, or a damaged or encrypted one."""


class TooLarge(Unreadable):
    """The message is past a limit."""
