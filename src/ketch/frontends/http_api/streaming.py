"""A session's events as SSE. Each listener reads the bus at its own pace, so none slows another."""

from collections.abc import AsyncIterator, Callable

import msgspec
from sse_starlette import EventSourceResponse

from ketch import events
from ketch.frontends.server.failures import Problem
from ketch.frontends.server.hosting import Hosted

GONE = "Those events are no longer kept. Read the history, and follow from last_event_id."
_BATCH = 200
# When the server stops, for the results of the turns that it has interrupted.
_LAST_WORDS_SECONDS = 1.5


def response(
    hosted: Hosted, after: int, is_last: Callable[[events.Event], bool], follows: bool = True
) -> EventSourceResponse:
    return EventSourceResponse(
        _chunks(hosted, after, is_last, follows),
        headers={"x-session-id": hosted.id},
        sep="\n",
        shutdown_grace_period=_LAST_WORDS_SECONDS,
    )


async def _chunks(
    hosted: Hosted, after: int, is_last: Callable[[events.Event], bool], follows: bool
) -> AsyncIterator[bytes]:
    bus = hosted.bus
    with hosted.in_use():
        while (follows or after < bus.last_seq) and await bus.wait_beyond(after):
            if not bus.keeps_all_after(after):
                yield b"event: error\ndata: %b\n\n" % msgspec.json.encode(Problem(GONE))
                return
            batch = bus.since(after, _BATCH)
            end = next((at + 1 for at, event in enumerate(batch) if is_last(event)), None)
            yield b"".join(map(_framed, batch[:end]))
            if end is not None:
                return
            after = batch[-1].seq


def _framed(event: events.Event) -> bytes:
    return b"id: %d\ndata: %b\n\n" % (event.seq, msgspec.json.encode(event))
