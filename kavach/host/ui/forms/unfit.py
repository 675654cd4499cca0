"""The error for a field whose text is no value of its type."""

from collections.abc import Sequence


class Unfit(Exception):
    """`message` is a sentence for the person who typed. `offers` are texts that they may have meant."""

    def __init__(self, message: str, offers: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.offers = list(offers)
