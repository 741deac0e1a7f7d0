"""Put together all that is known of a model: from its name, its provider, and genai-prices."""

import asyncio
import logging
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from ketch.errors import UsageError
from ketch.llm.catalog import families, saved_lists
from ketch.llm.catalog.facts import FREE, Controls, Listed, ModelInfo, Prices
from ketch.llm.catalog.price_tables import PriceTables, Row
from ketch.llm.client import ModelClient
from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import Cause, ModelError
from ketch.llm.presets import LIST_PRICES
from ketch.llm.transport import is_loopback

log = logging.getLogger(__name__)
LIST_SECONDS = 10
# A turn waits for this one.
_QUICK_LIST_SECONDS = 3


class Catalog:
    def __init__(self, folder: Path, client: ModelClient) -> None:
        self._folder = folder
        self._client = client
        self._tables = PriceTables(folder)

    async def refresh(
        self, endpoint: Endpoint, seconds: float = LIST_SECONDS, about: str = ""
    ) -> list[Listed]:
        """The provider's list as it is now. A failure raises ModelError.

        Where details cost a request for each model, `about` names the only one that needs them.
        """
        from ketch.llm.catalog import listing

        models = await listing.fetch(self._client, endpoint, seconds, about)
        if not endpoint.preset.is_self_hosted:  # which changes whenever a model is loaded
            await asyncio.to_thread(saved_lists.save, self._folder, endpoint, models)
        return models

    async def saved(self, endpoint: Endpoint) -> saved_lists.SavedList:
        return await asyncio.to_thread(saved_lists.load, self._folder, endpoint)

    async def first_model(self, endpoint: Endpoint) -> str:
        """Of a server that was named without a model."""
        models = await self.refresh(endpoint)
        if not models:
            raise UsageError(f"{endpoint.provider} is running, but has no model. Give it one.")
        return next((each for each in models if each.calls_tools is not False), models[0]).id

    async def described(self, endpoint: Endpoint, may_ask: bool = True) -> Endpoint:
        """The provider is asked only if something is missing, and then at most once a day."""
        saved, info = await asyncio.to_thread(self._from_disk, endpoint)
        is_self_hosted = endpoint.preset.is_self_hosted
        is_complete = bool(info.window and info.prices)
        is_described = not is_self_hosted and (saved.was_asked_for_lately or is_complete)
        if may_ask and not is_described:
            is_described = True
            try:
                models = await self.refresh(endpoint, _QUICK_LIST_SECONDS, endpoint.model)
                info = await asyncio.to_thread(self.info, endpoint, _among(models, endpoint.model))
            except ModelError as error:
                log.info("No list of models: %s", error)
                is_described = not is_self_hosted or error.status > 0  # it may yet be started
                if not is_self_hosted and error.cause is not Cause.BAD_KEY:
                    await asyncio.to_thread(saved_lists.note_failure, self._folder, endpoint)
        return msgspec.structs.replace(endpoint, info=info, is_described=is_described)

    def info(self, endpoint: Endpoint, listed: Listed) -> ModelInfo:
        """It blocks."""
        family = families.look_up(endpoint.model)
        known = family or ModelInfo(controls=endpoint.preset.controls)
        row = self._row(endpoint)
        window = listed.window or row.window
        if endpoint.type == "ollama":
            from ketch.llm.adapters.ollama import USUAL_WINDOW

            window = listed.window or USUAL_WINDOW
        output_limit = listed.output_limit or known.output_limit
        # Some servers count the room for the reply against the window.
        if endpoint.preset.is_self_hosted and (
            given := endpoint.overrides.context_window or window
        ):
            output_limit = min(output_limit, max(given // 4, 1))
        elif window:
            output_limit = min(output_limit, max(window // 2, 1))
        return ModelInfo(
            window=window,
            prices=_newest(row.prices, listed.prices),
            output_limit=output_limit,
            controls=_controls(known.controls, listed.thinks),
            sees_images=known.sees_images if listed.sees_images is None else listed.sees_images,
            is_output_limit_known=bool(family or listed.output_limit),
        ).overridden(endpoint.overrides)

    def _from_disk(self, endpoint: Endpoint) -> tuple[saved_lists.SavedList, ModelInfo]:
        saved = saved_lists.load(self._folder, endpoint)
        return saved, self.info(endpoint, _among(saved.models, endpoint.model))

    def _row(self, endpoint: Endpoint) -> Row:
        table, model = endpoint.preset.price_table, endpoint.model
        if endpoint.preset.is_self_hosted:
            is_here = is_loopback(urlsplit(endpoint.api_base).hostname or "")
            return Row(prices=[FREE] if is_here and not model.endswith("cloud") else [])
        own = self._tables.at_provider(table, model) if table and table != LIST_PRICES else None
        if own and own.window:
            return own
        makers = self._tables.at_maker(model) or Row()
        return makers if table == LIST_PRICES else Row(makers.window, own.prices if own else [])


def _among(models: list[Listed], model: str) -> Listed:
    return next((each for each in models if each.is_named(model)), Listed(model))


def _newest(packaged: list[Prices], live: Prices | None) -> list[Prices]:
    """While the two agree, the package also knows what long prompts and peak hours cost."""
    if live is None or any((live.input, live.output) == (p.input, p.output) for p in packaged):
        return packaged
    return [live]


def _controls(known: Controls, thinks: bool | None) -> Controls:
    if thinks is None or thinks == known.thinks:
        return known
    return Controls(["adaptive", "off"]) if thinks else Controls()
