"""Signing in to a server. The SDK does the protocol, and refreshes the tokens."""

from collections.abc import Callable

import httpx2
from mcp.client import oauth as sdk

from ketch.config.paths import make_private_folder
from ketch.config.settings import McpOAuth, McpServer
from ketch.errors import KetchError, UsageError
from ketch.features.mcp.definition import Host, ServerError, resolve, transport_of
from ketch.features.mcp.failures import explain

_USER = "local"
_WAIT_SECONDS = 600


class _Store:
    """The SDK's private file. Each token that passes is kept from the model from then on."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._folder = host.paths.home / "mcp-oauth"
        self._file = sdk.FileOAuthStore(self._folder, encryption_key=None)

    async def get(self, key: sdk.StoreKey, /) -> str | None:
        value = await self._file.get(key) if self._folder.exists() else None
        self._notice(key, value)
        return value

    async def compare_and_set(
        self, key: sdk.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        make_private_folder(self._host.paths.home)
        self._notice(key, value)
        return await self._file.compare_and_set(key, expected, value, ttl)

    def _notice(self, key: sdk.StoreKey, value: str | None) -> None:
        if key.kind == "tokens" and (tokens := _tokens_in(value)):
            client_secret = tokens.client.client_secret if tokens.client else None
            for secret in (tokens.access_token, tokens.refresh_token, client_secret):
                self._host.secrets.add(secret or "")


def applies_to(server: McpServer) -> bool:
    has_own_key = "authorization" in map(str.lower, server.headers)
    has_password = "@" in (server.url or "").partition("//")[2].partition("/")[0]
    return transport_of(server) != "stdio" and not has_own_key and not has_password


async def stored_auth(server: McpServer, host: Host) -> sdk.UserAuth:
    """Sends and refreshes the tokens of an earlier sign-in. It never starts a new one."""
    store = _Store(host)
    context = sdk.AuthContext(server_url=server.url or "", user_id=_USER)
    tokens = _tokens_in(await store.get(sdk.StoreKey(kind="tokens", context=context)))
    return _auth(server, store, tokens.authorization_server.issuer if tokens else None)


async def sign_in(name: str, server: McpServer, host: Host, show: Callable[[str], None]) -> None:
    """`show` gets the address for the person to open."""
    server = _resolved(name, server, host)

    async def open_url(url: str) -> None:
        show(url)

    try:
        challenge = await _challenge(server)
        context = sdk.StepContext(server_url=server.url or "", challenge=challenge)
        issuer = (await sdk.OAuthSteps().discover(context)).authorization_server.issuer
        auth = _auth(server, _Store(host), issuer)
        await sdk.authorize_in_browser(auth, challenge, open_url=open_url, timeout=_WAIT_SECONDS)
    except (sdk.OAuthError, httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        cause = host.secrets.redact(explain(error, name))
        raise KetchError(f"Not signed in to {name}. {cause}") from error


async def sign_out(name: str, server: McpServer, host: Host) -> str:
    """Gives a sentence about what happened."""
    server = _resolved(name, server, host)
    try:
        auth = await stored_auth(server, host)
        was_signed_in = (await auth.status()).state != "not_authorized"
        await auth.delete_tokens()
    except (sdk.OAuthError, ValueError) as error:
        raise KetchError(f"Not signed out of {name}. {explain(error, name)}") from error
    return f"Signed out of {name}." if was_signed_in else f"There was no sign-in to {name}."


def _resolved(name: str, server: McpServer, host: Host) -> McpServer:
    if not applies_to(server):
        raise UsageError(f"{name} has no sign-in: it is a program, or has credentials of its own.")
    try:
        return resolve(server, host)
    except ServerError as error:
        raise UsageError(f"MCP server {name}: {error}") from error


def _tokens_in(value: str | None) -> sdk.Tokens | None:
    try:
        return sdk.StoredTokens.model_validate_json(value).tokens if value else None
    except ValueError:
        return None  # the SDK reports a damaged value as it reads it


def _auth(server: McpServer, store: _Store, issuer: str | None) -> sdk.UserAuth:
    url, given = server.url or "", server.oauth or McpOAuth()
    client = None
    redirect_uri = f"http://127.0.0.1:{given.callback_port}/{{issuer_hash}}/callback"
    if given.client_id and issuer:
        client = sdk.RegisteredClient(
            issuer=issuer, client_id=given.client_id, client_secret=given.client_secret
        )
        redirect_uri = f"http://localhost:{given.callback_port}/callback"
    settings = sdk.ServerSettings(
        client=client,
        scopes=given.scopes.split() or None,
        redirect_uri=redirect_uri,
        allow_fixed_redirect_uri=client is not None,
    )
    app = sdk.OAuthApp("ketch", store=store, server_settings={url: settings})
    return app.auth(url, user_id=_USER)


async def _challenge(server: McpServer) -> sdk.Challenge | None:
    """A refusal says where to sign in, and for which scopes."""
    url = server.url or ""
    headers = {"accept": "application/json, text/event-stream", **server.headers}
    ping = {"jsonrpc": "2.0", "id": 0, "method": "ping"}
    method, body = ("GET", None) if transport_of(server) == "sse" else ("POST", ping)
    async with (
        httpx2.AsyncClient(timeout=30) as client,
        client.stream(method, url, headers=headers, json=body) as response,
    ):
        return sdk.Challenge.from_response(response, url)
