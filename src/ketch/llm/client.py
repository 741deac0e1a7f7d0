"""Send a request, stream its reply, and retry what is worth retrying."""

import asyncio
import os
from collections.abc import Callable
from importlib import import_module

import msgspec

from ketch.llm import failures
from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import Cause, ModelError
from ketch.llm.messages import Delta, Image, Reply, Request
from ketch.llm.sse import EventParser
from ketch.llm.transport import Stream, Transport
from ketch.llm.wire import Adapter, Assembler, HttpRequest
from ketch.text import counted

_ADAPTER_MODULES = {"anthropic": "ketch.llm.anthropic", "openai": "ketch.llm.openai_chat"}
_LONGEST_BACKOFF_SECONDS = 30
_LONGEST_RETRY_AFTER_SECONDS = 600
_CLOSING_SECONDS = 0.1
MAX_REPLY_CHARACTERS = 16_000_000


class Retry(msgspec.Struct, frozen=True):
    """The attempt failed, and whatever it streamed is void."""

    attempt: int
    wait_seconds: float
    reason: str


Listener = Callable[[Delta | Retry], None]


class ModelClient:
    def __init__(self, max_retries: int, idle_seconds: float) -> None:
        self._max_retries = max_retries
        self._idle_seconds = idle_seconds
        self._transport = Transport()

    def prepare(self, endpoint: Endpoint) -> None:
        if endpoint.api_base:
            self._transport.prepare(endpoint.api_base)

    async def close(self) -> None:
        await self._transport.close()

    async def complete(self, endpoint: Endpoint, request: Request, listener: Listener) -> Reply:
        adapter: Adapter = import_module(_ADAPTER_MODULES[endpoint.type]).ADAPTER
        http = adapter.encode(endpoint, request)
        retries = 0
        while True:
            try:
                return await self._attempt(http, adapter.assembler(), endpoint.info.lean, listener)
            except ModelError as error:
                reason = _without_key(str(error), endpoint)
                wait = backoff(retries) if error.retry_after is None else error.retry_after
                is_worth_it = (
                    error.cause is Cause.TRANSIENT and wait <= _LONGEST_RETRY_AFTER_SECONDS
                )
                if not is_worth_it or retries == self._max_retries:
                    message = f"{endpoint.provider}: {reason}.{_advice(error, endpoint, retries)}"
                    raise ModelError(message, _final_cause(error, request)) from error
            retries += 1
            listener(Retry(retries, wait, reason))
            await asyncio.sleep(wait)

    async def _attempt(
        self, http: HttpRequest, assembler: Assembler, is_patient: bool, listener: Listener
    ) -> Reply:
        # A small local model says nothing for minutes while it reads the prompt.
        first_wait = None if is_patient else self._idle_seconds
        try:
            async with (
                asyncio.timeout(first_wait) as idle,
                self._transport.post(http.url, http.headers, http.body) as stream,
            ):
                await _require_events(stream)
                await self._read(stream, assembler, idle, listener)
        except TimeoutError as error:
            if not assembler.is_done:
                message = f"no content for {self._idle_seconds:g} s"
                raise ModelError(message, Cause.TRANSIENT) from error
        except ModelError:
            if not assembler.is_done:
                raise
        return assembler.finish()

    async def _read(
        self, stream: Stream, assembler: Assembler, idle: asyncio.Timeout, listener: Listener
    ) -> None:
        parser = EventParser()
        clock = asyncio.get_running_loop().time
        size = 0
        while True:
            chunk = await stream.read()
            events = parser.close() if chunk is None else parser.feed(chunk)
            deltas = []
            for data in events:
                if not assembler.is_done:  # gateways add trailers in other formats
                    deltas += assembler.feed(data)
            for delta in deltas:
                size += len(delta.text)
                listener(delta)
            if size > MAX_REPLY_CHARACTERS:
                raise ModelError("the reply is over 16 million characters", Cause.REFUSED)
            if chunk is None:
                return
            if assembler.is_done:
                # Reading to the end keeps the connection, but is not worth a wait.
                idle.reschedule(min(idle.when() or float("inf"), clock() + _CLOSING_SECONDS))
            elif deltas:  # pings and comments are no content
                idle.reschedule(clock() + self._idle_seconds)


def backoff(retries: int) -> float:
    jitter = 0.8 + 0.4 * os.urandom(1)[0] / 255
    return min(2.0**retries, _LONGEST_BACKOFF_SECONDS) * jitter


async def _require_events(stream: Stream) -> None:
    if stream.status >= 300:
        raise failures.from_response(stream.status, stream.headers, await stream.start_of_text())
    if stream.headers.get("content-type", "").startswith(("application/json", "text/html")):
        raise failures.from_document(await stream.start_of_text())


def _final_cause(error: ModelError, request: Request) -> Cause:
    """A body that is too large in bytes, not in tokens, is cured by dropping its images."""
    blocks = (block for message in request.messages for block in message.blocks)
    if error.status == 413 and any(isinstance(block, Image) for block in blocks):
        return Cause.BAD_IMAGE
    return error.cause


def _without_key(message: str, endpoint: Endpoint) -> str:
    is_real_key = len(endpoint.api_key) >= 8
    return message.replace(endpoint.api_key, "[key]") if is_real_key else message


def _advice(error: ModelError, endpoint: Endpoint, retries: int) -> str:
    if error.cause is Cause.BAD_KEY:
        return f" Check the key in {endpoint.key_source}."
    if error.status == 404:
        return f" Check the model's name ({endpoint.model}) and the base URL."
    if error.cause is not Cause.TRANSIENT:
        return ""
    if (error.retry_after or 0) > _LONGEST_RETRY_AFTER_SECONDS:
        return f" It asks to wait {(error.retry_after or 0) / 60:.0f} minutes; --continue then."
    return f" Gave up after {counted(retries + 1, 'attempt')}; --continue picks up from here."
