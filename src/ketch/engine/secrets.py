"""Swap secrets for placeholders on the way to the model, and back on the way to a file."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from ketch.errors import ToolError

PLACEHOLDER = r"\[secret:[0-9a-f]{8}\]"
_SECRET_VARIABLE = r"(?i)(API_?KEY|ACCESS_KEY|_TOKEN|SECRET|SECRET_KEY|PASSWORD|PASSWD)$"
_SHORTEST_KNOWN = 12
_MAX_SEARCHED = 100
_MAX_REMEMBERED = 100_000
# A line longer than this is cut for redaction, so that memory stays flat.
_MAX_HELD_BYTES = 65_536


class Secrets:
    def __init__(self, known: Iterable[str] = ()) -> None:
        # Kept with the session: placeholders then mean the same after a resume, and tell nothing.
        self.salt = os.urandom(16).hex()
        self._searched = [value for value in known if len(value) >= _SHORTEST_KNOWN]
        self._by_placeholder: dict[str, str] = {}

    def redact(self, text: str) -> str:
        from ketch.engine import secret_patterns

        spans = list(secret_patterns.find(text))
        for start, end in spans:
            self._search_for(text[start:end])
        spans += self._known_spans(text)
        pieces, at = [], 0
        for start, end in _joined(spans):
            pieces += [text[at:start], self._placeholder(text[start:end])]
            at = end
        return "".join([*pieces, text[at:]])

    def restore(self, text: str, destination: str) -> str:
        """`text` with its secrets back, to be written into a file that now holds `destination`."""
        if "[secret:" not in text:
            return text
        self.redact(destination)  # after a resume, this is how its secrets are known again

        def secret(found: re.Match[str]) -> str:
            if found[0] in destination:
                return found[0]
            if found[0] not in self._by_placeholder:
                raise ToolError(
                    f"Not written: {found[0]} stands for a secret that is no longer known. "
                    "Read the file that it came from again."
                )
            return self._by_placeholder[found[0]]

        return re.sub(PLACEHOLDER, secret, text)

    def _search_for(self, secret: str) -> None:
        """Once seen beside its label, a secret is recognised without it."""
        has_room = len(self._searched) < _MAX_SEARCHED
        if has_room and len(secret) >= _SHORTEST_KNOWN and secret not in self._searched:
            self._searched.append(secret)

    def _known_spans(self, text: str) -> Iterator[tuple[int, int]]:
        for secret in self._searched[:]:
            at = text.find(secret)
            while at >= 0:
                yield at, at + len(secret)
                at = text.find(secret, at + len(secret))

    def _placeholder(self, secret: str) -> str:
        import hashlib

        data = secret.encode("utf-8", "backslashreplace")
        while True:
            data = hashlib.blake2s(data, key=self.salt.encode()).digest()
            placeholder = f"[secret:{data.hex()[:8]}]"
            if self._by_placeholder.get(placeholder, secret) == secret:
                break
        if len(self._by_placeholder) < _MAX_REMEMBERED:
            self._by_placeholder[placeholder] = secret
        return placeholder


class RedactedStream:
    """Redacts output that comes in pieces, a whole line or a whole private key at a time."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        data = self._held + chunk
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        header = data.rfind(b"-----BEGIN ", 0, end)
        if header >= 0 and data.find(b"-----END", header, end) < 0:
            end = data.rfind(b"\n", 0, header) + 1
        if len(data) - end > _MAX_HELD_BYTES:
            last_space = data.rfind(b" ", len(data) - _MAX_HELD_BYTES // 8)
            end = last_space + 1 or len(data)
        self._held = data[end:]
        return self._redacted(data[:end])

    def skip(self, chunk: bytes, kept_bytes: int) -> int:
        """Take output of which only the end will be wanted. Returns how much was let go."""
        data = self._held + chunk
        self._held = data[-kept_bytes:]
        return len(data) - len(self._held)

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        return self._redacted(held)

    def _redacted(self, data: bytes) -> bytes:
        if not data:
            return data
        text = self._secrets.redact(data.decode("utf-8", "surrogateescape"))
        return text.encode("utf-8", "surrogateescape")


def in_environment(environ: Mapping[str, str]) -> list[str]:
    return [
        value
        for name, value in environ.items()
        if re.search(_SECRET_VARIABLE, name) and not value.startswith(("/", "~", "."))
    ]


def _joined(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined
