"""AWS's binary event stream. Decoded here, so that a bearer key needs no botocore."""

import json
import struct
from zlib import crc32

from ketch.llm.failures import Cause, ModelError
from ketch.llm.framing.sse import require_small

# The frame's length, its headers' length, and the checksum of those two.
_PRELUDE = struct.Struct(">III")
_CHECKSUM_BYTES = 4
# By a header's type. Bytes (6) and strings (7) give their own length.
_VALUE_BYTES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


class FrameParser:
    """Gives each frame as the JSON object {event type: payload}."""

    def __init__(self) -> None:
        self._held = bytearray()

    def feed(self, chunk: bytes) -> list[str]:
        self._held += chunk
        events = []
        try:
            while event := self._take():
                events.append(event)
        except ModelError:
            # Those before it may complete the reply. The bad frame stays, and the next call raises.
            if not events:
                raise
        return events

    def close(self) -> list[str]:
        return self.feed(b"")

    def _take(self) -> str | None:
        if len(self._held) < _PRELUDE.size:
            return None
        length, headers_length, checksum = _PRELUDE.unpack_from(self._held)
        least = _PRELUDE.size + headers_length + _CHECKSUM_BYTES
        if crc32(self._held[:8]) != checksum or length < least:
            raise _damaged()
        require_small(length)
        if len(self._held) < length:
            return None
        event = _event(bytes(self._held[:length]), headers_length)
        del self._held[:length]
        return event


def _event(frame: bytes, headers_length: int) -> str:
    content, checksum = frame[:-_CHECKSUM_BYTES], frame[-_CHECKSUM_BYTES:]
    if crc32(content) != int.from_bytes(checksum):
        raise _damaged()
    payload_at = _PRELUDE.size + headers_length
    headers = _headers(content[_PRELUDE.size : payload_at])
    payload = content[payload_at:].decode("utf-8", "replace") or "{}"
    if headers.get(":message-type", "event") == "event":
        return f"{{{json.dumps(headers.get(':event-type', ''))}: {payload}}}"
    kind = headers.get(":exception-type") or headers.get(":error-code", "")
    return json.dumps({"failure": {"kind": kind, "body": headers.get(":error-message", payload)}})


def _headers(data: bytes) -> dict[str, str]:
    found, at = {}, 0
    while at < len(data):
        name_end = at + 1 + data[at]
        if name_end >= len(data):
            raise _damaged()
        name, kind, at = data[at + 1 : name_end], data[name_end], name_end + 1
        size = _VALUE_BYTES.get(kind)
        if size is None:
            size, at = int.from_bytes(data[at : at + 2]), at + 2
        found[name.decode("utf-8", "replace")] = data[at : at + size].decode("utf-8", "replace")
        at += size
    return found


def _damaged() -> ModelError:
    return ModelError("the stream held a damaged frame", Cause.TRANSIENT)
