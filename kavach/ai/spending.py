"""What a run's model requests have used."""

from decimal import Decimal
from operator import add
from typing import Any

from kavach.ai.messages import Fault, Usage
from kavach.ai.meter import ModelMeter
from kavach.ai.prices import Tariff
from kavach.interp.effects import Tokens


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
            self._to_price.append((meter.tariff, meter.billed(outcome)))

    def add_wasted(self, meter: ModelMeter) -> None:
        """Adds the tries that broke off, which the provider may bill."""
        for tokens in meter.wasted:
            self.usage = Usage(*map(add, self.usage, Usage(*tokens[:4])))
            self._to_price.append((meter.tariff, tokens))

    def cost(self) -> Decimal | None:
        """In dollars, or None if a price is not known. Each request is priced alone, as a long one may cost more."""
        while self._to_price and self._cost is not None:
            tariff, tokens = self._to_price.pop()
            if (amount := tariff.price(tokens)) is None:
                self._cost, self.why_unpriced = None, tariff.why_unpriced(tokens.tier)
            else:
                self._cost += amount
        return self._cost
