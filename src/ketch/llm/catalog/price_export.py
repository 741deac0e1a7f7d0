"""Copy genai-prices (MIT, by Pydantic) into ketch's tables. Run it with the folder to fill."""

import re
import sys
from datetime import UTC, datetime, time
from decimal import Decimal
from pathlib import Path

import msgspec
from genai_prices import types
from genai_prices.data import providers

from ketch.config.paths import make_private_folder
from ketch.config.safewrite import replace_content
from ketch.llm.catalog.facts import Prices
from ketch.llm.catalog.price_tables import MAKERS, VERSION_FILE, Row, installed_version
from ketch.llm.presets import presets

Price = Decimal | types.TieredPrices


def export(folder: Path) -> None:
    make_private_folder(folder)
    wanted = {*MAKERS, *(preset.price_table for preset in presets().values())}
    for provider in providers:
        if provider.id in wanted:
            replace_content(folder / f"{provider.id}.json", _table(provider))
    # Last, as it marks the folder as complete.
    replace_content(folder / VERSION_FILE, f"{installed_version()}\n".encode())


def _table(provider: types.Provider) -> bytes:
    """A model on each line, so that a new version's changes can be read."""
    encode = msgspec.json.encode
    rows = [encode(model.id.lower()) + b":" + encode(_row(model)) for model in provider.models]
    resells = encode(provider.fallback_model_providers or [])
    return b'{"resells":%s,"models":{\n%s\n}}\n' % (resells, b",\n".join(rows))


def _row(model: types.ModelInfo) -> Row:
    periods = model.prices
    if isinstance(periods, types.ModelPrice):
        periods = [types.ConditionalPrice(prices=periods)]
    prices = [tier for period in periods for tier in _tiers(period)]
    pattern = _pattern(model.match)
    has_other_names = pattern != re.escape(model.id.lower()) + "$"
    return Row(model.context_window, prices, pattern if has_other_names else "")


def _tiers(period: types.ConditionalPrice) -> list[Prices]:
    given = period.prices
    if given.input_mtok is None or given.output_mtok is None:
        return []
    read = given.input_mtok if given.cache_read_mtok is None else given.cache_read_mtok
    write = given.input_mtok if given.cache_write_mtok is None else given.cache_write_mtok
    since, daily = 0, None
    if isinstance(period.constraint, types.StartDateConstraint):
        since = int(datetime.combine(period.constraint.start_date, time(), UTC).timestamp())
    elif period.constraint is not None:
        daily = (_seconds(period.constraint.start_time), _seconds(period.constraint.end_time))
    columns = (given.input_mtok, given.output_mtok, read, write)
    starts = {0, *(tier.start for price in columns for tier in getattr(price, "tiers", []))}
    tiers = []
    for start in sorted(starts):
        plain, output, cache_read, cache_write = (_above(price, start) for price in columns)
        tiers.append(Prices(plain, output, cache_read, cache_write, start, since, daily))
    return tiers


def _above(price: Price, tokens: int) -> float:
    if not isinstance(price, types.TieredPrices):
        return float(price)
    reached = [tier.price for tier in price.tiers if tier.start <= tokens]
    return float(reached[-1] if reached else price.base)


def _seconds(moment: time) -> int:
    return int(
        datetime.combine(datetime.fromtimestamp(0, UTC), moment, moment.tzinfo or UTC).timestamp()
    )


def _pattern(clause: types.MatchLogic) -> str:
    """A regex that matches from the start of a name in lower case."""
    match clause:
        case types.ClauseEquals():
            return re.escape(clause.equals.lower()) + "$"
        case types.ClauseStartsWith():
            return re.escape(clause.starts_with.lower())
        case types.ClauseEndsWith():
            return f".*{re.escape(clause.ends_with.lower())}$"
        case types.ClauseContains():
            return ".*" + re.escape(clause.contains.lower())
        case types.ClauseRegex():
            return f".*?(?:{clause.regex})"
        case types.ClauseOr():
            return "|".join(map(_pattern, clause.or_))
        case types.ClauseAnd():
            return "".join(f"(?={_pattern(each)})" for each in clause.and_)


if __name__ == "__main__":
    export(Path(sys.argv[1]))
