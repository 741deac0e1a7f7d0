"""Find running sessions, and ask things of them. It all blocks."""

import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from ketch.config.paths import Paths
from ketch.config.settings import NARROWEST_FIRST, PermissionMode
from ketch.errors import KetchError, UsageError
from ketch.features.neighbours import folder, wire
from ketch.text import one_line, well_formed

# Set for the commands that a session runs.
OWN_SESSION_VARIABLE = "KETCH_SESSION_ID"
GREETING_SECONDS = 3.0
_RECEIPT_SECONDS = 30.0


class NotRunningError(UsageError):
    """No running session has such an id."""


class WiderError(KetchError):
    """The receiver may do more than the sender has allowed for."""

    def __init__(self, card: wire.Card) -> None:
        super().__init__(f"session {card.summary.id[:8]} would act on it in {card.mode} mode")
        self.card = card


class Call:
    def __init__(self, connection: socket.socket, card: wire.Card) -> None:
        self.connection = connection
        self.card = card
        self.name = card.summary.id[:8]

    def ask(self, request: wire.Request, descriptors: Sequence[int] = ()) -> str:
        """Returns the receipt's text. A refusal raises."""
        line = wire.line_of(request)
        try:
            self.connection.settimeout(_RECEIPT_SECONDS)
            sent = socket.send_fds(self.connection, [line], descriptors) if descriptors else 0
            if rest := line[sent:]:
                self.connection.sendall(rest)
            receipt = msgspec.json.decode(_read_line(self.connection), type=wire.Receipt)
        except (OSError, msgspec.DecodeError) as error:
            raise KetchError(
                f"Session {self.name} ended or stopped before it confirmed. See `ketch ps`."
            ) from error
        if receipt.is_refusal:
            raise KetchError(receipt.text)
        return receipt.text


def running(paths: Paths, prefix: str = "") -> list[wire.Card]:
    with _calls(paths, prefix) as calls:
        return [call.card for call in calls]


@contextmanager
def call_to(paths: Paths, written: str) -> Iterator[Call]:
    """By its id, or a start of it that no other running session has."""
    prefix = well_formed(written).strip().lower()
    with _calls(paths, prefix) as calls:
        if not calls or not prefix:
            raise NotRunningError(
                f"No running session's id starts with {one_line(prefix, 60)!r}. See `ketch ps`. "
                "`ketch -r ID` resumes one that has ended."
            )
        if len(calls) > 1:
            ids = ", ".join(call.card.summary.id[:12] for call in calls)
            raise UsageError(f"Several running sessions' ids start with {prefix!r}: {ids}.")
        if calls[0].card.summary.state == "not_answering":
            raise KetchError(
                f"Session {calls[0].name} does not answer. If Ctrl+Z has stopped it, run `fg`."
            )
        yield calls[0]


def send(
    paths: Paths,
    to: str,
    text: str,
    sender: str = "",
    agent: str = "",
    widest: PermissionMode = "bypassPermissions",
) -> str:
    """Returns once the message is stored, with what becomes of it."""
    wire.require_sendable(text)
    message = wire.Message(well_formed(text))
    if sender:
        # A worker or a command does not know what has led to it, but its session does.
        own = next(iter(running(paths, sender)), None) or wire.Card(wire.Summary(sender, "idle"))
        message = wire.Message(message.text, sender, agent, own.summary.project, own.hops + 1)
    with call_to(paths, to) as call:
        if call.card.summary.id == sender:
            raise UsageError(f"{call.name} is this session. Name another.")
        if NARROWEST_FIRST.index(call.card.mode) > NARROWEST_FIRST.index(widest):
            raise WiderError(call.card)
        return call.ask(message)


@contextmanager
def _calls(paths: Paths, prefix: str) -> Iterator[list[Call]]:
    """All are rung before any is heard, so that those that do not answer share one wait."""
    with ExitStack() as stack:
        rung = {}
        for path in folder.sockets(paths):
            is_meant = folder.id_in(path).startswith(prefix[: folder.NAMED_DIGITS])
            if is_meant and (connection := folder.connect(path, GREETING_SECONDS)):
                rung[path] = stack.enter_context(connection)
        deadline = time.monotonic() + GREETING_SECONDS
        calls = []
        for path, connection in rung.items():
            card = _greeting(path, connection, deadline)
            if card and card.summary.id.startswith(prefix[: len(card.summary.id)]):
                calls.append(Call(connection, card))
        yield calls


def _greeting(path: Path, connection: socket.socket, deadline: float) -> wire.Card | None:
    """None if the session has ended meanwhile."""
    connection.settimeout(max(0.01, deadline - time.monotonic()))
    try:
        return msgspec.json.decode(_read_line(connection), type=wire.Card)
    except ConnectionError:
        return None
    except (OSError, msgspec.DecodeError):
        return wire.Card(wire.Summary(folder.id_in(path), "not_answering"))


def _read_line(connection: socket.socket) -> bytes:
    """And nothing beyond it, which is for whoever has the connection next."""
    line = b""
    while not line.endswith(b"\n") and len(line) < wire.MAX_LINE_BYTES:
        ahead = connection.recv(4096, socket.MSG_PEEK)
        if not ahead:
            raise ConnectionResetError
        line += connection.recv(ahead.find(b"\n") + 1 or len(ahead))
    return line
