"""What a model costs, and how much it can read at once.

A model's own `price` comes first, and then a cost that the reply states. Otherwise `genai-prices` has a list for each
seller, who is known by the address. At an address that no list claims, such as a proxy's, only the model's name tells.
The lists are slow to load, so a request first gets a `Tariff`, which needs none and can be priced later.
"""

from __future__ import annotations

from decimal import Decimal
from functools import lru_cache
from itertools import starmap
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from kavach.ai.settings import Price, Settings
from kavach.environment import cached_by_environment
from kavach.interp.effects import Tokens
from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    from kavach.ai.price_list import Listing

_USUAL_SELLERS = {"Anthropic": "anthropic", "OpenAi": "openai", "Gemini": "google"}  # when no address is given
_ONLY_SELLERS = {"Azure": "azure", "Bedrock": "aws", "Vertex": "google"}  # at any address
_OTHER_HOSTS = {"api.together.ai": "together", "ollama.com": "ollama"}  # which the lists do not know

# Times the standard price, for models whose entry in the list lacks the tier. From the sellers' pages of prices.
_TIER_RATES = {
    ("anthropic", "priority"): Decimal(1),  # capacity that is bought ahead
    ("aws", "priority"): Decimal("1.75"),
    ("google", "flex"): Decimal("0.5"),
    ("google", "priority"): Decimal("1.8"),
}
_REGION_RATES = {("anthropic", "us"): Decimal("1.1")}


class Tariff(NamedTuple):
    """All that decides what a model's tokens cost. It holds no secret, so it can be stored."""

    provider: str
    model: str
    host: str = ""  # of the address, if one is given
    own: Price | None = None

    @staticmethod
    def of(model: Settings) -> Tariff:
        return Tariff(model.provider, model.name, _host(model.provider, model.api_url), model.price)

    def price(self, tokens: Tokens) -> Decimal | None:
        """In dollars, or None when no price is known."""
        tokens = tokens._replace(input=max(tokens.input, tokens.cache_read + tokens.cache_write))
        if self.own is not None:
            return _own_price(self.own, tokens)
        if self._is_local() or not (tokens.input or tokens.output):
            return Decimal(0)
        if tokens.cost:
            return Decimal(tokens.cost)
        # A reply may leave out of its model's name what makes it dearer, such as `-fast` or a region.
        listings = [_listing(self._replace(model=name)) for name in {self.model, tokens.model} if name]
        prices = [_list_price(listing, tokens) for listing in listings if listing]
        return max([price for price in prices if price is not None], default=None)

    def why_unpriced(self, tier: str) -> str:
        at = f" at the tier `{tier}`" if self.price(Tokens(1, 1)) is not None else ""
        return f"no price is known for the model `{self.model}`{at}: give its `Model` a `price:`"

    def _is_local(self) -> bool:
        """A local Ollama passes a model named like `gpt-oss:120b-cloud` on to its cloud."""
        is_cloud = _OTHER_HOSTS.get(self.host) == "ollama" or self.model.endswith(("-cloud", ":cloud"))
        return self.provider == "Ollama" and not is_cloud


def context_window(model: Settings) -> int | None:
    """In tokens, or None when it is not known."""
    listing = _listing(Tariff.of(model))
    return listing and listing.model.context_window


@cached_by_environment
def _host(provider_name: str, api_url: str | None) -> str:
    from kavach.ai import providers
    from kavach.ai.transport.endpoint import given_address

    provider = providers.find(provider_name)
    given = given_address(Settings("", api_url=api_url), provider.SERVICE) if provider else None
    address = given[0] if given else api_url or ""
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""  # the request will be refused for it


def _own_price(price: Price, tokens: Tokens) -> Decimal:
    fresh = tokens.input - tokens.cache_read - tokens.cache_write
    rates = [price.input if rate is None else rate for rate in price]
    counts = fresh, tokens.output, tokens.cache_read, tokens.cache_write
    return sum([rate * count for rate, count in zip(rates, counts, strict=True)], Decimal(0)) / 1_000_000


@lru_cache(maxsize=256)
def _listing(tariff: Tariff) -> Listing | None:
    if tariff.provider == "Ollama":
        return None
    from kavach.ai import price_list

    seller = tariff.host and (price_list.seller_at(tariff.host) or _OTHER_HOSTS.get(tariff.host))
    return next(filter(None, starmap(price_list.listing, _places_to_look(tariff, seller))), None)


def _places_to_look(tariff: Tariff, seller_at_host: str | None) -> list[tuple[str | None, str]]:
    """Each is a seller and a name. With no seller, the name chooses its maker's list."""
    name, bare = tariff.model, tariff.model.rpartition("/")[2]
    usual = _USUAL_SELLERS.get(tariff.provider)
    if seller := _ONLY_SELLERS.get(tariff.provider) or (seller_at_host if tariff.host else usual):
        return [(seller, name), (seller, bare), (usual or seller, name)]
    if bare == name:
        return [(usual, name), (None, name), ("openai", name)]  # the last for names like `text-embedding-3-small`
    # Gateways put the maker first, as in `anthropic/claude-sonnet-4.6`, or the seller, as in `groq/qwen/qwen3-32b`.
    prefix, _, rest = name.partition("/")
    return [("openrouter", name), (prefix, rest), (None, name), (None, bare)]


def _list_price(listing: Listing, tokens: Tokens) -> Decimal | None:
    """A discount that is not known is left out. Any other tier without a known rate has no price."""
    from datetime import UTC, datetime

    now, tier, times = datetime.now(UTC), tokens.tier, Decimal(1)
    rates = listing.model.get_prices(now, {"service_tier": tier, "speed": tier} if tier else None)
    if tier and rates == listing.model.get_prices(now):
        if (listing.seller, tier) not in _TIER_RATES and tier != "flex":
            return None
        times = _TIER_RATES.get((listing.seller, tier), times)
    usage = listing.usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=min(tokens.hour_cache_write, tokens.cache_write),
        web_searches=tokens.searches,
    )
    try:
        price = rates.calc_price(usage)
    except ValueError:
        return None
    times *= _REGION_RATES.get((listing.seller, tokens.region), 1)
    return price["total_price"] + (price["input_price"] + price["output_price"]) * (times - 1)  # searches cost the same
