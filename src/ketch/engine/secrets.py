"""Swap secrets for placeholders on the way to the model, and back on the way to a file."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from ketch.errors import ToolError

PLACEHOLDER = r"\[secret:[0-9a-f]{8}\]"
_SECRET_VARIABLE = r"(?i)(API_?KEY|ACCESS_KEY|_TOKEN|SECRET|SECRET_KEY|PASSWORD|PASSWD)$"
_SHORTEST_KNOWN = 12
# Each is one more pass over all output. There is room for the lines of two long private keys.
_MAX_SEARCHED = 128
_MAX_REMEMBERED = 100_000
# A line longer than this is cut for redaction, so that memory stays flat.
_MAX_HELD_BYTES = 65_536
# How far to look on each side of such a cut, for a secret that lies across it.
_MARGIN_BYTES = 8192
_SPOKEN = (
    r"(?i:\b(?:pass(?:word|phrase|code)|pwd)\b(?: (?:for|of|on) \S+)?(?: is| was| ?[:=])? +)"
    r"[`'\"]?(?=\S*[a-z])(?=\S*\d)(?!\S*/|(?i:sha|md5|argon|pbkdf))\S{6,}"
)


class Secrets:
    def __init__(self, known: Iterable[str] = ()) -> None:
        # Kept with the session: placeholders then mean the same after a resume, and tell nothing.
        self.salt = os.urandom(16).hex()
        self._known = [value for value in dict.fromkeys(known) if len(value) >= _SHORTEST_KNOWN]
        self._recent: deque[str] = deque(maxlen=_MAX_SEARCHED)
        self._by_placeholder: dict[str, str] = {}

    def add(self, secret: str) -> None:
        if len(secret) >= _SHORTEST_KNOWN and secret not in self._known:
            self._known.append(secret)

    def redact(self, text: str) -> str:
        return self.redact_part("", text, "")

    def is_any_in(self, text: str) -> bool:
        """For what is kept for good. It also knows a password in a sentence, which may be none."""
        return bool(re.search(PLACEHOLDER, self.redact(text)) or re.search(_SPOKEN, text))

    def redact_part(self, before: str, text: str, after: str) -> str:
        """Redact `text`, where a secret or its label may reach into what lies around it."""
        from ketch.engine import secret_patterns

        whole = before + text + after
        spans = list(secret_patterns.find(whole))
        for start, end in spans[-_MAX_SEARCHED:]:
            if end < len(whole) or not after:
                self._search_for(whole[start:end])
        spans += self._known_spans(whole)
        pieces, at, stop = [], len(before), len(before) + len(text)
        for start, end in _joined(spans):
            start, end = max(start, at), min(end, stop)
            if start < end:
                pieces += [whole[at:start], self._placeholder(whole[start:end])]
                at = end
        return "".join([*pieces, whole[at:stop]])

    def notice_private_keys(self, text: str) -> None:
        """Call it with a whole file, of which a part may be shown without the key's marks."""
        if "PRIVATE KEY-----" in text:
            self.redact(text)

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
            self._search_for(self._by_placeholder[found[0]])  # its new place may have no label
            return self._by_placeholder[found[0]]

        return re.sub(PLACEHOLDER, secret, text)

    def _search_for(self, secret: str) -> None:
        """Once seen beside its label, a secret is recognised without it."""
        from ketch.engine.secret_patterns import is_distinctive

        if secret not in self._searched() and is_distinctive(secret):
            self._recent.append(secret)

    def _searched(self) -> list[str]:
        return self._known + list(self._recent)  # a copy, as other threads add to it

    def _known_spans(self, text: str) -> Iterator[tuple[int, int]]:
        for secret in self._searched():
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
        # What has gone by of the line that is held, since the label may be there.
        self._passed = b""

    def feed(self, chunk: bytes) -> bytes:
        self._held += chunk
        line_start = max(self._held.rfind(b"\n"), self._held.rfind(b"\r")) + 1
        end = self._before_open_key(line_start)
        if len(self._held) - end > _MAX_HELD_BYTES:
            end = len(self._held) - _MARGIN_BYTES
        return self._release(end)

    def skip(self, chunk: bytes, kept_bytes: int) -> int:
        """Take output of which only the end will be wanted. Returns how much was let go."""
        self._held += chunk
        surplus = max(len(self._held) - kept_bytes, 0)
        self._pass(surplus)
        return surplus

    def catch_up(self) -> bytes:
        """For output that may go on: all but a last word, which could be the start of a secret."""
        end = max(self._held.rfind(space) for space in (b" ", b"\t", b"\r", b"\n")) + 1
        if not re.search(rb"[A-Za-z0-9\x80-\xff]", self._held[end:]):
            end = len(self._held)  # such as a row of dots
        return self._release(self._before_open_key(end))

    def finish(self) -> bytes:
        return self._release(len(self._held))

    def _before_open_key(self, end: int) -> int:
        header = self._held.rfind(b"-----BEGIN ", 0, end)
        if header < 0 or re.search(rb"-----END [A-Z ]*-----", self._held[header:end]):
            return end
        return self._held.rfind(b"\n", 0, header) + 1

    def _release(self, end: int) -> bytes:
        if not end:
            return b""
        margin = 0 if self._held.endswith(b"\n", 0, end) else _MARGIN_BYTES
        parts = (self._passed, self._held[:end], self._held[end : end + margin])
        before, text, after = (part.decode("utf-8", "surrogateescape") for part in parts)
        self._pass(end)
        return self._secrets.redact_part(before, text, after).encode("utf-8", "surrogateescape")

    def _pass(self, end: int) -> None:
        passed = self._passed + self._held[max(end - _MARGIN_BYTES, 0) : end]
        self._passed = passed.rpartition(b"\n")[2][-_MARGIN_BYTES:]
        self._held = self._held[end:]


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
