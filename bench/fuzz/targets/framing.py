"""SSE, JSON lines and AWS's frames: chunking does not matter, and other decoders agree."""

import re
import struct
from zlib import crc32

import httpx2

from ketch.llm.adapters.wire import Framer
from ketch.llm.failures import ModelError
from ketch.llm.framing.eventstream import FrameParser
from ketch.llm.framing.ndjson import LineParser
from ketch.llm.framing.sse import EventParser
from targets import pieces_of, text_of

SEEDS = [
    '\ufeff: ping\r\nevent: a\r\ndata: {"a":\r\ndata:"é"}\r\n\r\ndata: [DONE]',
    'data: 1\r\r{\n "error": 1\n}\n\n',
    '{"a": 1}\n\n{"b": 2}\r\n',
    "\x0b:event-type\x07\x00\x01a|{}|\x0d:message-type\x07\x00\x05error\x01n\x04abcd|no|trailer",
]
WORDS = ["data:", "data", "data: ", "event:", "id:", ":", "\r", "\n", "\r\n", "\ufeff", "{", "|"]


def events_in(framer: Framer, chunks: list[bytes]) -> list[str | None]:
    """With None for an error."""
    events: list[str | None] = []
    try:
        for chunk in chunks:
            events += framer.feed(chunk)
        events += framer.close()
    except ModelError:
        events.append(None)
    return events


def as_frames(data: bytes) -> bytes:
    """No fuzzer guesses a checksum. So the input is headers|payload|...|bytes left as they are."""
    *fields, rest = data.split(b"|")
    frames = []
    for headers, payload in zip(fields[::2], fields[1::2], strict=False):
        lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        content = lengths + crc32(lengths).to_bytes(4) + headers + payload
        frames.append(content + crc32(content).to_bytes(4))
    return b"".join([*frames, rest])


def parse(data: bytes) -> None:
    for framer, stream in ((EventParser, data), (LineParser, data), (FrameParser, as_frames(data))):
        events_in(framer(), [stream[at : at + 16] for at in range(0, len(stream), 16)])


def check(data: bytes) -> None:
    for framer, stream in ((EventParser, data), (LineParser, data), (FrameParser, as_frames(data))):
        whole, cut = events_in(framer(), [stream]), events_in(framer(), pieces_of(stream))
        assert whole == cut, f"{framer.__name__} gives {whole} whole, and {cut} in chunks"
    lines = [text_of(line) for line in data.split(b"\n") if line.strip()]
    assert events_in(LineParser(), [data]) == lines
    # On purpose, ketch also takes a bare JSON document for an event, and a BOM on any line.
    if not re.search(rb"(^|[\r\n])\{|\xef\xbb\xbf", data):
        ours, theirs = events_in(EventParser(), [data]), by_httpx(data)
        assert ours == theirs, f"ketch reads {ours}, and httpx2 {theirs}"


def by_httpx(data: bytes) -> list[str]:
    response = httpx2.Response(
        200,
        headers={"content-type": "text/event-stream"},
        content=data + b"\n\n\n",
        request=httpx2.Request("GET", "/"),
    )
    return [event.data for event in httpx2.EventSource(response) if event.data]
