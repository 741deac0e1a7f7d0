"""OpenRouter's sign-in (OAuth with PKCE), which ends in an ordinary key."""

import asyncio
import hashlib
import secrets
from base64 import urlsafe_b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import parse_qs, urlencode, urlsplit

import msgspec

from ketch.engine.browser import open_page
from ketch.errors import UsageError
from ketch.features.models.dialogue import Dialogue
from ketch.llm.adapters.wire import HttpRequest, url_of
from ketch.llm.client import ModelClient
from ketch.llm.endpoint import Endpoint, Key
from ketch.llm.failures import ModelError

_WAIT_SECONDS = 600
_EXCHANGE_SECONDS = 30
_REQUEST_SECONDS = 10


class _Grant(msgspec.Struct):
    key: str


async def key_from(endpoint: Endpoint, client: ModelClient, dialogue: Dialogue) -> str:
    sign_in = _SignIn(endpoint)
    async with sign_in.listening() as url:
        open_page(url)
        dialogue.hand_over(url)
        remark = (
            f"Open this address, and allow ketch:\n{url}\n"
            "If the browser is on another machine, paste the address that it ends at."
        )
        pasted = asyncio.ensure_future(dialogue.ask("Sign in", remark, is_secret=True))
        try:
            ways = [sign_in.returned_to, pasted]
            done, _ = await asyncio.wait(ways, timeout=_WAIT_SECONDS, return_when="FIRST_COMPLETED")
        finally:
            pasted.cancel()
            await asyncio.wait([pasted])
    code = _code_in(done.pop().result()) if done else ""
    if not code:
        raise UsageError("The sign-in was not allowed, or not in ten minutes. Start it again.")
    return await sign_in.key_for(client, code)


class _SignIn:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = msgspec.structs.replace(endpoint, key=Key())
        self._verifier = secrets.token_urlsafe(48)
        # The flow has no `state`, so only a path that nobody can guess keeps other pages out.
        self._path = f"/{secrets.token_urlsafe(12)}"
        self.returned_to: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[str]:
        """Gives the address for the person to open."""
        server = await asyncio.start_server(self._answer, "127.0.0.1", 0, start_serving=False)
        with closing(server):
            await server.start_serving()  # in here, as a cancel can cut it short
            digest = hashlib.sha256(self._verifier.encode()).digest()
            query = {
                "callback_url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}{self._path}",
                "code_challenge": urlsafe_b64encode(digest).decode().rstrip("="),
                "code_challenge_method": "S256",
            }
            yield url_of(self._endpoint, f"/auth?{urlencode(query)}", shed="/api/v1")

    async def key_for(self, client: ModelClient, code: str) -> str:
        proof = {"code": code, "code_verifier": self._verifier, "code_challenge_method": "S256"}
        url, headers = url_of(self._endpoint, "/auth/keys"), {"content-type": "application/json"}
        exchange = HttpRequest(url, headers, msgspec.json.encode(proof))
        try:
            answer = await client.fetch(self._endpoint, lambda _: exchange, _EXCHANGE_SECONDS)
            return msgspec.json.decode(answer, type=_Grant).key
        except (ModelError, msgspec.DecodeError) as error:
            status = getattr(error, "status", 0)
            reason = f"The code was refused (HTTP {status})." if status else str(error)
            raise UsageError(f"The sign-in gave no key. {reason} Start it again.") from error

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Browsers open spare connections, and drop them unused.
        dropped = (
            OSError,
            EOFError,
            TimeoutError,
            asyncio.LimitOverrunError,
            asyncio.CancelledError,
        )
        with closing(writer), suppress(*dropped):
            async with asyncio.timeout(_REQUEST_SECONDS):
                head = await reader.readuntil(b"\r\n\r\n")
            target = [*head.decode("latin-1").split(" ", 2), ""][1]
            status, text = "404 Not Found", "This is not the sign-in that ketch is waiting for."
            if target.partition("?")[0] == self._path and not self.returned_to.done():
                self.returned_to.set_result(target)
                status, text = "200 OK", "You can close this page, and go back to ketch."
            writer.write(f"HTTP/1.0 {status}\r\ncontent-type: text/plain\r\n\r\n{text}".encode())
            await writer.drain()


def _code_in(text: str) -> str:
    """From the address that the browser was sent to, or as it is."""
    if "/" not in text and "?" not in text:
        return text.strip()
    try:
        return parse_qs(urlsplit(text.strip()).query).get("code", [""])[0]
    except ValueError:
        return ""
