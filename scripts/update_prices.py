"""Rebuild the price table from the genai-prices package (MIT, by Pydantic).

That package takes over a second to import, so ketch ships today's prices as a small table.
Run: uv run --upgrade-package genai-prices --group prices scripts/update_prices.py
"""

import json
from datetime import UTC, datetime
from pathlib import Path

from genai_prices.data import providers
from genai_prices.types import TieredPrices

TABLE = Path(__file__).parent.parent / "src/ketch/llm/data/prices.json"
VENDORS = ("anthropic", "openai", "google", "deepseek", "mistral", "x-ai")


def price_above(price, tokens):
    if not isinstance(price, TieredPrices):
        return float(price)
    reached = [tier.price for tier in price.tiers if tier.start <= tokens]
    return float(reached[-1] if reached else price.base)


def tiers_of(model):
    today = model.get_prices(datetime.now(UTC))
    if today.input_mtok is None or today.output_mtok is None:
        return []
    columns = [
        today.input_mtok,
        today.output_mtok,
        today.cache_read_mtok or today.input_mtok,
        today.cache_write_mtok or today.input_mtok,
    ]
    starts = {0} | {tier.start for price in columns for tier in getattr(price, "tiers", [])}
    return [[*(price_above(price, start) for price in columns), start] for start in sorted(starts)]


def main():
    by_id = {provider.id: provider for provider in providers}
    rows = {}
    for vendor in VENDORS:
        for model in by_id[vendor].models:
            tiers = tiers_of(model)
            if tiers and model.context_window:
                row = {"window": model.context_window, "prices": tiers}
                rows.setdefault(model.id.removesuffix("-latest"), row)
    lines = [f"  {json.dumps(name)}: {json.dumps(row)}" for name, row in sorted(rows.items())]
    TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"Wrote {len(rows)} models to {TABLE}")


if __name__ == "__main__":
    main()
