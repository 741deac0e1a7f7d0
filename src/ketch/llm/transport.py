"""HTTP. This is the only module that knows the library behind it."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

from pyreqwest.client import Client, ClientBuilder
from pyreqwest.exceptions import BuilderError, PyreqwestError
from pyreqwest.request import RequestBuilder
from pyreqwest.response import Response

from ketch import __version__, native_threads
from ketch.errors import UsageError
from ketch.llm.failures import Cause, ModelError

_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_CONNECT_SECONDS = 15
_MAX_ERROR_BYTES = 64_000


class Route(NamedTuple):
    """The one way to a host, whatever DNS and the proxy variables say."""

    host: str
    # One of the two.
    address: str = ""
    proxy: str = ""


class _Cancels:
    """The library drops a cancel that arrives together with the data it was waiting for."""

    def __init__(self) -> None:
        self._task = asyncio.current_task()
        self._before = self._task.cancelling() if self._task else 0

    def raise_if_dropped(self) -> None:
        if self._task and self._task.cancelling() > self._before:
            raise asyncio.CancelledError


def _headers_of(response: Response) -> dict[str, str]:
    headers, given = {}, response.headers
    for name in given:
        try:
            headers[name.lower()] = given.getall(name)[-1]
        except ValueError:  # the library gives no value that is not ASCII
            headers[name.lower()] = ""
    return headers


class Stream:
    def __init__(self, response: Response, cancels: _Cancels) -> None:
        self._response = response
        self._cancels = cancels
        self.status: int = response.status
        self.headers = _headers_of(response)

    async def read(self) -> bytes | None:
        chunk = await self._response.body_reader.read_chunk()
        self._cancels.raise_if_dropped()
        return None if chunk is None else bytes(chunk)

    async def start(self, size: int) -> bytes:
        body = bytearray()
        while len(body) < size and (chunk := await self.read()) is not None:
            body += chunk
        return bytes(body[:size])

    async def start_of_text(self) -> str:
        return (await self.start(_MAX_ERROR_BYTES)).decode("utf-8", "replace")


class Transport:
    def __init__(self, route: Route | None = None) -> None:
        native_threads.wait_for_them_at_exit()
        self._route = route
        self._clients: dict[tuple[bool, bool], asyncio.Future[Client]] = {}

    @asynccontextmanager
    async def send(
        self, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> AsyncIterator[Stream]:
        """A POST, or without a body a GET."""
        address, cancels = urlsplit(url), _Cancels()
        try:
            client = await asyncio.shield(self._client(address))
            request = _new_request(client, url, body).headers(dict(headers))
            # Without a small limit, the library reads ahead and the reply does not stream.
            async with request.streamed_read_buffer_limit(0).build_streamed() as response:
                cancels.raise_if_dropped()
                yield Stream(response, cancels)
            cancels.raise_if_dropped()
        except PyreqwestError as error:
            cancels.raise_if_dropped()
            raise _explain(error, address.netloc.rpartition("@")[2]) from error

    def prepare(self, url: str) -> None:
        """Start to load the certificate authorities, which can overlap the rest of start-up."""
        self._client(urlsplit(url))

    async def close(self) -> None:
        # A client that could not be built has been reported by the request that needed it.
        for client in await asyncio.gather(*self._clients.values(), return_exceptions=True):
            if isinstance(client, Client):
                await client.close()
        self._clients.clear()

    def _client(self, address: SplitResult) -> "asyncio.Future[Client]":
        kind = (is_loopback(address.hostname or ""), address.scheme == "https")
        if kind not in self._clients:
            loop = asyncio.get_running_loop()
            self._clients[kind] = loop.run_in_executor(None, _build_client, *kind, self._route)
        return self._clients[kind]


def _new_request(client: Client, url: str, body: bytes | None) -> RequestBuilder:
    try:
        return client.get(url) if body is None else client.post(url).body_bytes(body)
    except ValueError as error:
        raise ModelError(f"the base URL cannot be used ({error})", Cause.REFUSED) from error


def is_loopback(host: str) -> bool:
    return re.fullmatch(r"localhost|::1|127(\.\d+){3}", host) is not None


def joined_url(base: str | None, link: str) -> str:
    """The URL exactly as a request would read it. A malformed one raises ValueError."""
    from pyreqwest.http import Url

    return str(Url(base).join(link) if base else Url(link))


def _routed(builder: ClientBuilder, route: Route) -> ClientBuilder:
    from pyreqwest.proxy import ProxyBuilder

    if not route.proxy:
        return builder.no_proxy().resolve(route.host, route.address, 0)  # 0 keeps the URL's port
    try:
        return builder.proxy(ProxyBuilder.all(route.proxy))
    except ValueError as error:
        raise UsageError("HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not a usable URL.") from error


def _build_client(is_local: bool, is_tls: bool, route: Route | None = None) -> Client:
    builder = (
        ClientBuilder()
        .user_agent(f"ketch/{__version__}")
        .follow_redirects(False)  # a redirect would carry the key to another host
        .connect_timeout(timedelta(seconds=_CONNECT_SECONDS))
    )
    if route is not None:
        builder = _routed(builder, route)
    elif is_local:
        builder = builder.no_proxy()  # otherwise the library reads the proxy variables itself
    bundles = {os.environ[name]: name for name in _CA_VARIABLES if os.environ.get(name)}
    if is_local and not is_tls:
        bundles = {}  # a stale variable must not stop a model on this machine
    for path, name in bundles.items():
        try:
            builder = builder.add_root_certificate_pem(Path(path).read_bytes())
        except (OSError, ValueError) as error:
            raise UsageError(f"{name} names {path}, which cannot be used: {error}.") from error
    try:
        return builder.build()
    except BuilderError as error:
        if not bundles:
            raise
        names = " or ".join(bundles.values())
        raise UsageError(f"{names} names a file with a broken certificate. Replace it.") from error


def _explain(error: PyreqwestError, host: str) -> ModelError:
    causes = (getattr(error, "details", None) or {}).get("causes") or []
    reason = causes[-1]["message"] if causes else error.message
    if "certificate" in reason.lower():
        cure = "For a private authority, set SSL_CERT_FILE"
        return ModelError(f"{host} failed the TLS check ({reason}). {cure}", Cause.REFUSED)
    cause = Cause.REFUSED if isinstance(error, BuilderError) else Cause.TRANSIENT
    details = " ".join(each["message"] for each in causes)
    if re.search(r"(?i)connection refused|dns error|network is unreachable|no route", details):
        cause = Cause.UNREACHABLE
    return ModelError(f"the connection to {host} failed ({reason})", cause)
