"""Every model within reach, with its limits and prices."""

import asyncio

import msgspec

from ketch.errors import KetchError
from ketch.llm.catalog.catalog import LIST_SECONDS, Catalog
from ketch.llm.catalog.facts import Listed
from ketch.llm.endpoint import Endpoint
from ketch.llm.presets import presets
from ketch.llm.routing import Router
from ketch.text import columns

_PROBE_SECONDS = 2


class Offer(msgspec.Struct, frozen=True):
    """Prices are dollars per million tokens. None is unknown."""

    name: str
    provider: str
    id: str
    tiers: list[str]
    context_window: int | None
    output_limit: int | None
    input_price: float | None
    output_price: float | None
    cache_read_price: float | None
    cache_write_price: float | None

    def summary(self) -> str:
        price = f"{_price(self.input_price)} in, {_price(self.output_price)} out"
        if not (self.input_price or self.output_price):
            price = "price unknown" if self.input_price is None else "free"
        window = [_tokens(self.context_window)] if self.context_window else []
        return " · ".join([*self.tiers[:1], *window, price])


class Shelf(msgspec.Struct, frozen=True):
    """One provider's models, and why its own list could not be had, if it could not."""

    offers: list[Offer] = []
    problem: str = ""


class Overview:
    def __init__(self, router: Router, catalog: Catalog) -> None:
        self._router = router
        self._catalog = catalog

    async def of(
        self, provider: str, may_be_saved: bool = False, seconds: float = LIST_SECONDS
    ) -> Shelf:
        try:
            endpoint = self._router.endpoint(provider)
        except KetchError as error:
            return Shelf(problem=str(error))
        saved, problem = await self._catalog.saved(endpoint), ""
        models = saved.models
        if not endpoint.key and self._router.needs_key(provider):
            problem = f"{provider} has no key. Run `ketch auth login {provider}`."
        elif not (may_be_saved and saved.is_fresh):
            try:
                models = await self._catalog.refresh(endpoint, seconds)
            except KetchError as error:
                problem = str(error)
        return Shelf(await asyncio.to_thread(self.offers, endpoint, models), problem)

    async def running_here(self) -> list[Shelf]:
        """The servers that answer at their usual ports, though nobody has set them up."""
        usable = self._router.providers.usable()
        unknown = [n for n, each in presets().items() if each.is_self_hosted and n not in usable]
        shelves = await asyncio.gather(*(self.of(n, seconds=_PROBE_SECONDS) for n in unknown))
        return [shelf for shelf in shelves if not shelf.problem]

    def offers(self, source: Endpoint, models: list[Listed]) -> list[Offer]:
        """The tiers come first, the usual one leading. It blocks."""
        tiers = dict(
            sorted(self._router.tiers(source).items(), key=lambda tier: tier[0] != "sonnet")
        )
        listed = {model.id: model for model in models}
        ids = list(listed) if source.preset.is_self_hosted else sorted(listed)
        of_tiers = [model for model in tiers.values() if model in listed or not listed]
        offers = []
        for model in dict.fromkeys([*of_tiers, *ids]):
            endpoint = self._router.named(source, model)
            info = self._catalog.info(endpoint, listed.get(model, Listed(model)))
            prices = info.prices_for()
            offer = Offer(
                name=endpoint.name,
                provider=source.provider,
                id=model,
                tiers=[tier for tier, its_model in tiers.items() if its_model == model],
                context_window=info.window,
                output_limit=info.output_limit if info.is_output_limit_known else None,
                input_price=prices.input if prices else None,
                output_price=prices.output if prices else None,
                cache_read_price=prices.cache_read if prices else None,
                cache_write_price=prices.cache_write if prices else None,
            )
            offers.append(offer)
        return offers


def table(offers: list[Offer]) -> str:
    rows = [["Model", "Tier", "Window", "Output", "In", "Out", "Cached"]]
    for offer in offers:
        limits = map(_tokens, (offer.context_window, offer.output_limit))
        prices = map(_price, (offer.input_price, offer.output_price, offer.cache_read_price))
        rows.append([offer.name, ", ".join(offer.tiers), *limits, *prices])
    return f"{columns(rows, left=2)}\nPrices are for a million tokens."


def _price(dollars: float | None) -> str:
    return "unknown" if dollars is None else f"${dollars:.4g}"


def _tokens(count: int | None) -> str:
    if count is None:
        return "unknown"
    if count < 10_000:
        return f"{count:,}"
    return f"{count // 1000}k" if count < 1_000_000 else f"{count / 1e6:.2g}M"
