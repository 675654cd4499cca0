"""How full each limit is, as the page shows it. Amounts go as words, which keeps them exact."""

from decimal import Decimal
from functools import cached_property, lru_cache

from kavach.agents.gate.limit_keys import is_hidden_key
from kavach.data.call_text import readings
from kavach.data.folding import folded, holds_all, terms_of
from kavach.host.operator.limits import LimitUse, Used, amount_in_words
from kavach.host.operator.typed_keys import readings_of, stored_keys
from kavach.host.ui.api import Json

_LONGEST_KEY = 200  # characters


class Gauges:
    """One limit and its totals, ready to be searched many times."""

    def __init__(self, id: str, use: LimitUse) -> None:
        self.id, self._use = id, use
        self._matching = lru_cache(8)(self._search)  # since each poll asks again

    def shown(self, typed: str, start: int, most: int) -> Json:
        """`most` of the totals that match what was `typed`, from `start` on."""
        use, limit = self._use, self._use.limit
        totals = self._matching(typed) if typed else use.totals or []
        if not totals and not self.has_keys:
            totals = [Used("", Decimal(0))]
        return {
            "id": self.id,
            "agent": use.agent,
            "target": limit.target,
            "rule": limit.text,
            "is_held": limit.measure == "held",
            "is_strict": limit.strict,
            "is_stored": use.totals is not None,
            "counts_events": limit.window == "event",
            "bound": None if use.bound is None else amount_in_words(use.bound, use.unit),
            "count": len(totals),
            "totals": [self._gauge(total) for total in totals[start : start + most]],
            "unused": self._unused(typed, totals),
        }

    @property
    def has_keys(self) -> bool:
        return self._use.limit.key is not None or self._use.limit.window == "event"

    def _search(self, typed: str) -> list[Used]:
        """The totals of that very key, also one that is kept as a hash, and then those whose key has the words."""
        exact, terms = self._keys_for(typed), terms_of(typed)
        totals = self._use.totals or []
        near = [total for total, text in zip(totals, self._texts, strict=True) if terms and holds_all(text, terms)]
        return [total for total in totals if total.key in exact] + [total for total in near if total.key not in exact]

    def _unused(self, typed: str, totals: list[Used]) -> str | None:
        """The key that was typed, if it can be one of this limit and has no total."""
        key = self._use.limit.key
        if not (typed and key) or (totals and totals[0].key in self._keys_for(typed)) or is_hidden_key(typed):
            return None
        return next(reversed(readings_of(typed, key.value.type)), None)

    def _keys_for(self, typed: str) -> set[str]:
        return stored_keys(typed, key.value.type) if (key := self._use.limit.key) else set()

    @cached_property
    def _texts(self) -> list[str]:
        """What a search compares, for each total. A part of a hash means nothing."""
        names = [f"{total.event} {'' if is_hidden_key(total.key) else total.key}" for total in self._use.totals or ()]
        return ["\n".join(map(folded, readings(name))) for name in names]

    def _gauge(self, total: Used) -> Json:
        use = self._use
        return {
            "key": total.key[:_LONGEST_KEY] + "…" * (len(total.key) > _LONGEST_KEY),
            "is_hidden": is_hidden_key(total.key),
            "event": total.event,
            "used": amount_in_words(total.amount, use.unit),
            "waiting": total.waiting,
            "percent": None if use.bound is None else self._percent(total.amount, use.bound),
        }

    def _percent(self, amount: Decimal, bound: Decimal) -> int:
        """100 only if nothing more fits, and 0 only if nothing is used."""
        next_call = 1 if self._use.unit == "calls" else 0
        is_full = amount >= bound or (self._use.limit.strict and amount + next_call >= bound)
        return 100 if is_full else max(int(100 * amount / bound), int(amount > 0))
