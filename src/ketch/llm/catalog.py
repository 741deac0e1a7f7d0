"""What is known about a model: window, output limit, prices and how it thinks."""

import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from ketch.config.settings import ModelSettings
from ketch.llm.messages import Usage

_DATA = Path(__file__).parent / "data"
ThinkingStyle = Literal["none", "adaptive", "built_in", "off_with_tools"]


class Prices(msgspec.Struct, frozen=True, array_like=True):
    """Dollars per million tokens, for prompts of more than `above_tokens`."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    above_tokens: int = 0


class ModelInfo(msgspec.Struct, frozen=True):
    window: int | None = None
    prices: list[Prices] = []
    output_limit: int = 32_000
    thinking: ThinkingStyle = "none"
    lean: bool = False

    def cost(self, usage: Usage) -> float | None:
        """Dollars, or None when the price is unknown."""
        if not self.prices:
            return None
        prices = self.prices[0]
        for tier in self.prices[1:]:
            if usage.prompt_tokens > tier.above_tokens:
                prices = tier
        millionths = (
            usage.input_tokens * prices.input
            + usage.output_tokens * prices.output
            + usage.cache_read_input_tokens * prices.cache_read
            + usage.cache_creation_input_tokens * prices.cache_write
        )
        return millionths / 1_000_000

    def overridden(self, settings: ModelSettings) -> "ModelInfo":
        return ModelInfo(
            window=settings.context_window or self.window,
            prices=_prices_from(settings, self.prices),
            output_limit=settings.output_limit or self.output_limit,
            thinking=self.thinking,
            lean=self.lean if settings.lean is None else settings.lean,
        )


class _Family(msgspec.Struct):
    match: list[str]
    output_limit: int
    thinking: ThinkingStyle = "none"


def look_up(model_id: str) -> ModelInfo:
    listed = _price_table()
    undated = re.sub(r"-(\d{8}|\d{4}-\d\d-\d\d|latest)$", "", model_id)
    info = listed.get(model_id) or listed.get(undated) or ModelInfo()
    for family in msgspec.json.decode((_DATA / "families.json").read_bytes(), type=list[_Family]):
        if any(fnmatchcase(model_id, pattern) for pattern in family.match):
            return msgspec.structs.replace(
                info, output_limit=family.output_limit, thinking=family.thinking
            )
    return info


@cache
def _price_table() -> dict[str, ModelInfo]:
    return msgspec.json.decode((_DATA / "prices.json").read_bytes(), type=dict[str, ModelInfo])


def _prices_from(settings: ModelSettings, listed: list[Prices]) -> list[Prices]:
    given = {
        "input": settings.input_price,
        "output": settings.output_price,
        "cache_read": settings.cache_read_price,
        "cache_write": settings.cache_write_price,
    }
    if not listed and settings.input_price is not None and settings.output_price is not None:
        price = settings.input_price
        listed = [Prices(price, settings.output_price, cache_read=price, cache_write=price)]
    changes = {name: price for name, price in given.items() if price is not None}
    return [msgspec.structs.replace(tier, **changes) for tier in listed]
