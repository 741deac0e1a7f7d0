"""Send a request, stream its reply, and retry what is worth retrying."""

import asyncio
import os
from collections.abc import Callable

import msgspec

from ketch.llm import failures, history
from ketch.llm.adapters.wire import HttpRequest, adapter_for
from ketch.llm.authorising import Authoriser, KeyFetcher
from ketch.llm.catalog.facts import Controls
from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import LONGEST_WAIT_SECONDS, Cause, ModelError
from ketch.llm.messages import Delta, Image, Reply, Request, Usage
from ketch.llm.reading import Reader, reply_of
from ketch.llm.transport import Stream, Transport

_LONGEST_BACKOFF_SECONDS = 30
_MAX_DOCUMENT_BYTES = 32_000_000


class Retry(msgspec.Struct, frozen=True):
    """The attempt failed, and whatever it streamed is void."""

    attempt: int
    wait_seconds: float
    reason: str


Listener = Callable[[Delta | Retry], None]


def _ignore(_value: object) -> None:
    pass


class ModelClient:
    def __init__(
        self,
        max_retries: int,
        idle_seconds: float,
        fetch_key: KeyFetcher | None = None,
        on_secret: Callable[[str], None] = _ignore,
    ) -> None:
        self._max_retries = max_retries
        self._idle_seconds = idle_seconds
        self._transport = Transport()
        self._authoriser = Authoriser(fetch_key, on_secret)
        # Servers that have answered. If one of them fails, the address is not to blame.
        self._proven: set[str] = set()
        self._refusing_controls: set[str] = set()

    def prepare(self, endpoint: Endpoint) -> None:
        if endpoint.api_base:
            self._transport.prepare(endpoint.api_base)

    async def close(self) -> None:
        await self._transport.close()

    async def complete(
        self,
        endpoint: Endpoint,
        request: Request,
        listener: Listener,
        on_waste: Callable[[Usage], None] = _ignore,
    ) -> Reply:
        """`on_waste` is told what the provider reported of each try that gave no reply."""
        if not endpoint.info.sees_images:
            messages = [history.for_the_blind(message) for message in request.messages]
            request = msgspec.structs.replace(request, messages=messages)
        retries, has_new_key = 0, False
        while True:
            try:
                reply = await self._attempt(endpoint, request, listener, on_waste)
                return _amended(reply, endpoint, request)
            except ModelError as error:
                reason = self._authoriser.masked(str(error))
                if error.cause is Cause.BAD_KEY and self._has_expired(endpoint) and not has_new_key:
                    has_new_key = True
                    continue
                if error.cause is Cause.BAD_CONTROL and self._give_up_controls(endpoint):
                    listener(Retry(1, 0, f"{reason}. Leaving out thinking and effort"))
                    continue
                wait = backoff(retries) if error.retry_after is None else error.retry_after
                if retries >= self._retries_worth(error, endpoint) or wait > LONGEST_WAIT_SECONDS:
                    error.cause = _final_cause(error, request)
                    raise self._final(error, endpoint, retries + 1) from None
            retries += 1
            listener(Retry(retries, wait, reason))
            await asyncio.sleep(wait)

    async def fetch(
        self, endpoint: Endpoint, build: Callable[[Endpoint], HttpRequest], seconds: float
    ) -> bytes:
        """A whole document, in one try."""
        try:
            ready = await self._authoriser.prepared(endpoint)
            http = await self._authoriser.signed(ready, build(ready))
            async with (
                asyncio.timeout(seconds),
                self._transport.send(http.url, http.headers, http.body) as stream,
            ):
                await self._require_success(stream)
                return await stream.start(_MAX_DOCUMENT_BYTES)
        except TimeoutError:
            error = ModelError(f"no answer in {seconds:g} s", Cause.UNREACHABLE)
            raise self._final(error, endpoint, 0) from None
        except ModelError as error:
            raise self._final(error, endpoint, 0) from None

    async def _attempt(
        self,
        endpoint: Endpoint,
        request: Request,
        listener: Listener,
        on_waste: Callable[[Usage], None],
    ) -> Reply:
        adapter = adapter_for(endpoint.type)
        ready = await self._authoriser.prepared(self._as_accepted(endpoint))
        http = await self._authoriser.signed(ready, adapter.encode(ready, request))
        assembler = adapter.assembler()
        reader = Reader(adapter.framer(), assembler, self._idle_seconds)
        try:
            try:
                await self._stream(endpoint, http, reader, listener)
            except ModelError:
                if not assembler.is_done:
                    raise
            return reply_of(assembler)
        except (ModelError, asyncio.CancelledError):
            on_waste(assembler.usage)
            raise

    async def _stream(
        self, endpoint: Endpoint, http: HttpRequest, reader: Reader, listener: Listener
    ) -> None:
        # A model on this machine says nothing for minutes while it reads the prompt.
        is_patient = endpoint.info.lean or endpoint.preset.is_self_hosted
        streams_as_json = adapter_for(endpoint.type).streams_as_json
        try:
            async with (
                asyncio.timeout(None if is_patient else self._idle_seconds) as idle,
                self._transport.send(http.url, http.headers, http.body) as stream,
            ):
                await self._require_success(stream)
                content_type = stream.headers.get("content-type", "")
                is_json = content_type.startswith("application/json")
                if (is_json and not streams_as_json) or content_type.startswith("text/html"):
                    raise failures.from_document(await self._complaint(stream))
                self._proven.add(endpoint.api_base)
                await reader.read(stream, idle, listener)
        except TimeoutError as error:
            raise ModelError(f"no content for {self._idle_seconds:g} s", Cause.TRANSIENT) from error

    async def _require_success(self, stream: Stream) -> None:
        if stream.status >= 300:
            body = await self._complaint(stream)
            raise failures.from_response(stream.status, stream.headers, body)

    async def _complaint(self, stream: Stream) -> str:
        # Masked before it is shortened, which could leave half of a key.
        return self._authoriser.masked(await stream.start_of_text())

    def _has_expired(self, endpoint: Endpoint) -> bool:
        """Whether a refused key once worked, and its command may give another."""
        return self._authoriser.forget(endpoint) and endpoint.api_base in self._proven

    def _as_accepted(self, endpoint: Endpoint) -> Endpoint:
        if endpoint.name not in self._refusing_controls:
            return endpoint
        info = msgspec.structs.replace(endpoint.info, controls=Controls())
        return msgspec.structs.replace(endpoint, info=info)

    def _give_up_controls(self, endpoint: Endpoint) -> bool:
        """False if there were none left to give up."""
        had_some = self._as_accepted(endpoint).info.controls != Controls()
        self._refusing_controls.add(endpoint.name)
        return had_some

    def _retries_worth(self, error: ModelError, endpoint: Endpoint) -> int:
        is_proven = endpoint.api_base in self._proven
        if error.cause is not Cause.TRANSIENT:
            return self._max_retries if error.cause is Cause.UNREACHABLE and is_proven else 0
        fewer = 1 if error.is_page and not is_proven else error.max_retries
        return self._max_retries if fewer is None else min(fewer, self._max_retries)

    def _final(self, error: ModelError, endpoint: Endpoint, attempts: int) -> ModelError:
        """Raise it from None: the first may quote a key, and would show in a traceback."""
        from ketch.llm import advice

        message = self._authoriser.masked(advice.explained(error, endpoint, attempts))
        final = ModelError(message, error.cause, status=error.status)
        final.reason, final.is_page = self._authoriser.masked(str(error)), error.is_page
        return final


def backoff(retries: int) -> float:
    jitter = 0.8 + 0.4 * os.urandom(1)[0] / 255
    return min(2.0**retries, _LONGEST_BACKOFF_SECONDS) * jitter


def _amended(reply: Reply, endpoint: Endpoint, request: Request) -> Reply:
    message, stop = reply.message, reply.stop
    was_cut_off = adapter_for(endpoint.type).was_cut_off
    if stop == "end" and was_cut_off and was_cut_off(request, reply):
        stop = "length"
    if endpoint.quirks.writes_calls_as_text and stop == "end" and not message.calls:
        from ketch.llm.text_calls import with_written_calls

        message = with_written_calls(message, request.tools)
    cost = reply.cost_usd if endpoint.quirks.reports_cost else None
    return Reply(message, stop, reply.usage, cost)


def _final_cause(error: ModelError, request: Request) -> Cause:
    """A body that is too large in bytes, not in tokens, is cured by dropping its images."""
    blocks = (block for message in request.messages for block in message.blocks)
    if error.status == 413 and any(isinstance(block, Image) for block in blocks):
        return Cause.BAD_IMAGE
    return error.cause
