"""A session's way to any model: from a name to an endpoint, and to what is known of it."""

import asyncio
import os
from functools import cached_property
from typing import TYPE_CHECKING

from ketch.config.layers import Configuration
from ketch.engine.secrets import Secrets
from ketch.llm.client import ModelClient
from ketch.llm.endpoint import Endpoint, Key
from ketch.llm.routing import Router

if TYPE_CHECKING:
    from ketch.llm.catalog.catalog import Catalog


class Models:
    def __init__(self, config: Configuration, secrets: Secrets) -> None:
        self._config = config
        self._secrets = secrets
        settings = config.settings
        # Providers whose replies came without usage.
        self.uncounting: set[str] = set()
        self.client = ModelClient(
            settings.max_retries, settings.stream_idle_timeout, _fetch_key, secrets.add
        )

    @cached_property
    def catalog(self) -> "Catalog":
        from ketch.llm.catalog.catalog import Catalog

        return Catalog(self._config.paths.cache, self.client)

    async def reload(self) -> None:
        """Take in the providers and models that the settings files name by now."""
        self._config = await asyncio.to_thread(self._config.reloaded, os.environ)

    async def router(self) -> Router:
        """With the keys as they are now, since a login may have added one."""
        router = await asyncio.to_thread(Router.of, self._config)
        for key in router.providers.all_keys():
            self._secrets.add(key)
        return router

    async def resolve(self, name: str, in_use: Endpoint | None = None) -> Endpoint:
        router = await self.router()
        return await self.described(await self.with_model(router, router.resolve(name, in_use)))

    async def with_model(self, router: Router, endpoint: Endpoint) -> Endpoint:
        """A server of one's own may be named without a model."""
        if endpoint.model or not endpoint.preset.is_self_hosted:
            return endpoint
        model = await self.catalog.first_model(endpoint)
        return router.named(endpoint, model)

    async def described(self, endpoint: Endpoint, may_ask: bool = True) -> Endpoint:
        """With its window and prices. With `may_ask`, the provider may be asked for them."""
        if endpoint.is_described:
            return endpoint
        return await self.catalog.described(endpoint, may_ask)


async def _fetch_key(key: Key) -> str:
    from ketch.engine import key_command

    return await key_command.run(key)
