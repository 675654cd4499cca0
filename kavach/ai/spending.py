"""What a run's model requests have used."""

from decimal import Decimal
from operator import add
from typing import Any

from kavach.ai.messages import Fault, Usage
from kavach.ai.meter import ModelMeter
from kavach.ai.prices import Tariff
from kavach.interp.effects import Tokens

_MOST_UNPRICED = 20_000  # requests, so that a server which never asks for its cost does not keep them all


class Spending:
    """Whatever stands for the provider adds to the run's, so a reply that a journal replays is not counted again."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.why_unpriced = ""  # once `cost` has given None
        self._cost: Decimal | None = Decimal(0)
        self._to_price: list[tuple[Tariff, Tokens]] = []  # the price list is slow to load, and few runs need it

    @property
    def tokens(self) -> int:
        return self.usage.input + self.usage.output

    def add(self, meter: object, outcome: Any) -> None:
        if isinstance(meter, ModelMeter) and not isinstance(outcome, Fault):
            self.usage = Usage(*map(add, self.usage, meter.usage(outcome)))
            self._note(meter.tariff, meter.billed(outcome))

    def add_wasted(self, meter: ModelMeter) -> None:
        """Adds the tries that broke off, which the provider may bill."""
        for tokens in meter.wasted:
            self.usage = Usage(*map(add, self.usage, Usage(*tokens[:4])))
            self._note(meter.tariff, tokens)

    def cost(self) -> Decimal | None:
        """In dollars, or None if a price is not known. Each request is priced alone, as a long one may cost more."""
        self._price_all_but(0)
        return self._cost

    def _note(self, tariff: Tariff, tokens: Tokens) -> None:
        if self._cost is not None:
            self._to_price.append((tariff, tokens))
        if len(self._to_price) > _MOST_UNPRICED:
            self._price_all_but(_MOST_UNPRICED)

    def _price_all_but(self, left: int) -> None:
        while len(self._to_price) > left and self._cost is not None:
            tariff, tokens = self._to_price.pop()
            if (amount := tariff.price(tokens)) is None:
                self._cost, self.why_unpriced = None, tariff.why_unpriced(tokens.tier)
            else:
                self._cost += amount
