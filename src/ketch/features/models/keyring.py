"""Check providers' keys, and keep those that work."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ketch.config.layers import Configuration
from ketch.engine import key_command
from ketch.errors import UsageError
from ketch.llm import credentials
from ketch.llm.catalog.catalog import Catalog
from ketch.llm.catalog.facts import Listed
from ketch.llm.client import ModelClient
from ketch.llm.credentials import DEFAULT_ACCOUNT, Account, Credentials, Logins
from ketch.llm.endpoint import Endpoint, Key
from ketch.llm.failures import Cause, ModelError
from ketch.llm.messages import Message, Request, Text
from ketch.llm.routing import Router

MAX_KEY_CHARACTERS = 16_384
_TRIAL = Request("", [], [Message("user", [Text("Say OK.")])], max_output_tokens=16)
_TRIAL_SECONDS = 30


class BadKeyError(UsageError):
    """Another key may do."""


class Keyring:
    def __init__(self, config: Configuration, router: Router, client: ModelClient) -> None:
        self.config = config
        self.router = router
        self.client = client
        self.catalog = Catalog(config.paths.cache, client)

    @classmethod
    @asynccontextmanager
    async def open(cls, config: Configuration) -> AsyncIterator["Keyring"]:
        router = await asyncio.to_thread(Router.of, config)
        client = ModelClient(max_retries=0, idle_seconds=_TRIAL_SECONDS, fetch_key=key_command.run)
        try:
            yield cls(config, router, client)
        finally:
            await client.close()

    def trial(self, provider: str, account: Account) -> Router:
        """A router that has this as the provider's one account."""
        stored = Credentials(providers={provider: Logins({DEFAULT_ACCOUNT: account})})
        return Router(self.config.settings, os.environ, stored)

    async def check_new(self, provider: str, account: Account) -> list[Listed]:
        """The provider's models, if it takes this key."""
        trial = self.trial(provider, account)
        endpoint = trial.endpoint(provider, account=DEFAULT_ACCOUNT)
        try:
            return await self.check(endpoint, trial)
        except ModelError as error:
            if error.cause is not Cause.BAD_KEY:
                raise
            refusal = f"{provider} refused that key (HTTP {error.status}). Copy it again."
            raise BadKeyError(refusal) from error

    async def check(self, endpoint: Endpoint, router: Router | None = None) -> list[Listed]:
        """The provider's models, if it lists them. Where that proves nothing, one is asked."""
        cheapest = endpoint.preset.tiers.get("haiku")
        try:
            models = await self.catalog.refresh(endpoint)
            if not endpoint.quirks.lists_without_key:
                return models
        except ModelError as error:
            # A gateway may have no list, and a key may be limited to asking models.
            has_no_list = error.status in (404, 405) or (error.status == 403 and cheapest)
            if not has_no_list or (endpoint.preset.is_self_hosted and not cheapest):
                raise
            models = []
        # With no model to name, a made-up one still shows whether the key is refused.
        await self._try_out((router or self.router).named(endpoint, cheapest or "key-check"))
        return models

    async def keep(self, provider: str, name: str, account: Account) -> Endpoint:
        """The endpoint names the account, unless the provider's name alone leads to it."""
        await asyncio.to_thread(credentials.save, self.config.paths, provider, name, account)
        self.router = await asyncio.to_thread(Router.of, self.config)
        is_first = self.usual_key(provider).value == account.key
        return self.router.endpoint(provider, account="" if is_first else name)

    def outcome(self, kept: Endpoint) -> str:
        text = f"The key is kept in {self.config.paths.credentials}, which only you can read."
        if not kept.account:
            return text
        rival = self.usual_key(kept.provider).source or "the settings"
        return f"{text} The key in {rival} comes first, unless you say --model {kept.source}."

    def usual_key(self, provider: str) -> Key:
        try:
            return self.router.providers.key(provider)
        except UsageError:
            return Key()  # a broken setting, which a login is one way round

    async def _try_out(self, endpoint: Endpoint) -> None:
        try:
            await self.client.complete(endpoint, _TRIAL, lambda _delta: None)
        except ModelError as error:
            # To be told these, the key must have been known.
            if error.is_page or error.cause not in (Cause.NO_MONEY, Cause.NO_MODEL):
                raise


def account_of(key: str, api_base: str = "") -> Account:
    key = key.strip().strip("\"'")
    is_one_word = key.isascii() and key.isprintable() and " " not in key
    if not is_one_word or not 0 < len(key) <= MAX_KEY_CHARACTERS:
        raise BadKeyError("That is no key: it is empty, or holds spaces or unusual characters.")
    return Account(key, api_base.strip().rstrip("/"))
