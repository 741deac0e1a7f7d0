"""Put a request in the person's name, when that takes more than a key that is at hand."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from ketch.llm.adapters.wire import HttpRequest
from ketch.llm.endpoint import Endpoint, Key

if TYPE_CHECKING:
    from ketch.llm.aws import Signer

_SHORTEST_KEY = 8
# Runs a key's command, and returns the key. This layer leaves processes to its caller.
KeyFetcher = Callable[[Key], Awaitable[str]]


class Authoriser:
    def __init__(self, fetch_key: KeyFetcher | None, on_secret: Callable[[str], None]) -> None:
        self._fetch_key = fetch_key
        self._on_secret = on_secret
        self._printed: dict[str, str] = {}
        self._secrets: set[str] = set()
        self._lock = asyncio.Lock()

    async def prepared(self, endpoint: Endpoint) -> Endpoint:
        """With its key's value and its region filled in."""
        key = endpoint.key
        async with self._lock:  # or each of several requests would unlock the vault
            if key.command and key.command not in self._printed:
                assert self._fetch_key is not None, "this client was made without a key fetcher"
                self._printed[key.command] = await self._fetch_key(key)
        if key.command:
            key = msgspec.structs.replace(key, value=self._printed[key.command])
            endpoint = msgspec.structs.replace(endpoint, key=key)
        self._note(key.value)
        if endpoint.type != "bedrock":
            return endpoint
        region = await asyncio.to_thread(self._signer.region, endpoint.region)
        base = endpoint.api_base.replace("{region}", region)
        return msgspec.structs.replace(endpoint, region=region, api_base=base)

    async def signed(self, endpoint: Endpoint, http: HttpRequest) -> HttpRequest:
        if endpoint.type != "bedrock" or endpoint.key:
            return http
        http = await asyncio.to_thread(self._signer.signed, http, endpoint.region)
        for secret in self._signer.secrets:
            self._note(secret)
        return http

    def forget(self, endpoint: Endpoint) -> bool:
        """After a refusal. True if the next try may have a fresh key."""
        if endpoint.type == "bedrock":
            self._signer.forget()
        return self._printed.pop(endpoint.key.command, None) is not None

    def masked(self, text: str) -> str:
        """Servers quote the key that they refuse."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "[key]")
        return text

    def _note(self, secret: str) -> None:
        if len(secret) >= _SHORTEST_KEY and secret not in self._secrets:
            self._secrets.add(secret)
            self._on_secret(secret)

    @cached_property
    def _signer(self) -> "Signer":
        from ketch.llm.aws import Signer

        return Signer()
