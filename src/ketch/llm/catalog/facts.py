"""The facts about one model."""

import time
from typing import Literal

import msgspec

from ketch.config.settings import Effort, ModelSettings
from ketch.llm.messages import Usage

_DAY_SECONDS = 86_400


class Prices(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    """Dollars per million tokens, and when they apply."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    above_tokens: int = 0
    # In seconds: since the epoch, and since midnight UTC.
    since: int = 0
    daily: tuple[int, int] | None = None

    def apply_to(self, prompt_tokens: int, now: float) -> bool:
        if now < self.since or 0 < self.above_tokens >= prompt_tokens:
            return False
        if self.daily is None:
            return True
        start, end = self.daily
        return (now - start) % _DAY_SECONDS < (end - start) % _DAY_SECONDS


FREE = Prices(0, 0, 0, 0)


class Listed(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a provider's own list says of a model."""

    id: str
    window: int | None = None
    output_limit: int | None = None
    prices: Prices | None = None
    # None where the provider does not say.
    thinks: bool | None = None
    sees_images: bool | None = None
    calls_tools: bool | None = None

    def is_named(self, model: str) -> bool:
        return self.id in (model, f"{model}:latest")


class Controls(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a model accepts about its thinking. With `adaptive`, it thinks as it sees fit."""

    modes: list[Literal["adaptive", "budget", "off"]] = []
    efforts: list[Effort] = []
    # Its vendor's word for not thinking.
    off_word: Literal["disabled", "between_tools", "none"] = "disabled"
    largest_budget: int = 128_000
    # Over the Chat API it takes tools only while it does not think.
    chat_tools_exclude_thinking: bool = False

    @property
    def thinks(self) -> bool:
        return "adaptive" in self.modes


class ModelInfo(msgspec.Struct, frozen=True):
    window: int | None = None
    # The last that applies counts. None at all means that the price is unknown.
    prices: list[Prices] = []
    output_limit: int = 32_000
    controls: Controls = Controls()
    sees_images: bool = True
    lean: bool = False
    # If not, `output_limit` is a guess.
    is_output_limit_known: bool = False

    def prices_for(self, prompt_tokens: int = 0, now: float | None = None) -> Prices | None:
        now = time.time() if now is None else now
        applying = (each for each in reversed(self.prices) if each.apply_to(prompt_tokens, now))
        return next(applying, self.prices[0] if self.prices else None)

    def cost(self, usage: Usage, now: float | None = None) -> float | None:
        """Dollars, or None when the price is unknown."""
        prices = self.prices_for(usage.prompt_tokens, now)
        if prices is None:
            return None
        millionths = (
            usage.input_tokens * prices.input
            + usage.output_tokens * prices.output
            + usage.cache_read_input_tokens * prices.cache_read
            + usage.cache_creation_input_tokens * prices.cache_write
        )
        return millionths / 1_000_000

    def overridden(self, settings: ModelSettings) -> "ModelInfo":
        controls = self.controls
        if settings.efforts is not None:
            controls = msgspec.structs.replace(controls, efforts=settings.efforts)
        return ModelInfo(
            window=settings.context_window or self.window,
            prices=_prices_from(settings, self.prices),
            output_limit=settings.output_limit or self.output_limit,
            controls=controls,
            sees_images=self.sees_images if settings.images is None else settings.images,
            lean=self.lean if settings.lean is None else settings.lean,
            is_output_limit_known=self.is_output_limit_known or bool(settings.output_limit),
        )


def _prices_from(settings: ModelSettings, listed: list[Prices]) -> list[Prices]:
    given = {
        "input": settings.input_price,
        "output": settings.output_price,
        "cache_read": settings.cache_read_price,
        "cache_write": settings.cache_write_price,
    }
    is_unpriced = listed in ([], [FREE])
    if is_unpriced and settings.input_price is not None and settings.output_price is not None:
        price = settings.input_price
        listed = [Prices(price, settings.output_price, cache_read=price, cache_write=price)]
    changes = {name: price for name, price in given.items() if price is not None}
    scaled = [_with_input_price(tier, settings.input_price) for tier in listed]
    return [msgspec.structs.replace(tier, **changes) for tier in scaled]


def _with_input_price(prices: Prices, price: float | None) -> Prices:
    """The cache's prices keep their proportion to it."""
    if price is None or not prices.input:
        return prices
    read, write = (each * price / prices.input for each in (prices.cache_read, prices.cache_write))
    return msgspec.structs.replace(prices, cache_read=round(read, 9), cache_write=round(write, 9))
