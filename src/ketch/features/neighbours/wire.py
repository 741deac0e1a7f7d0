"""What is said on a session's socket, as JSON lines. It is no public interface.

The session greets each caller with its card. The caller may then make one request, and gets a
receipt. So a session that is stopped is sent nothing which it would act on later.
"""

from typing import Literal

import msgspec

from ketch.config.settings import PermissionMode
from ketch.errors import UsageError

MAX_CHARACTERS = 100_000
# JSON may take six bytes for a character.
MAX_LINE_BYTES = 7 * MAX_CHARACTERS
State = Literal[
    "idle", "working", "waiting_for_approval", "waiting_for_answer", "failed", "not_answering"
]


class Summary(msgspec.Struct, frozen=True):
    """A row of `ketch ps --json`: only add to it."""

    id: str
    state: State
    pid: int | None = None
    detached: bool = False
    attachable: bool = False
    project: str = ""
    title: str = ""
    model: str = ""


class Card(msgspec.Struct, frozen=True):
    summary: Summary
    # How many messages from session to session have led to its present work.
    hops: int = 0
    mode: PermissionMode = "bypassPermissions"


class Message(msgspec.Struct, frozen=True, tag="message"):
    """Sessions store it as it came: only add to it."""

    text: str
    # The session that sends it. Without one, it is from a shell.
    sender: str = ""
    # The agent of that session, unless it is the lead.
    agent: str = ""
    project: str = ""
    hops: int = 0


class Attach(msgspec.Struct, frozen=True, tag="attach"):
    """It comes with the descriptors of a terminal's input and output."""


class Receipt(msgspec.Struct, frozen=True):
    text: str = ""
    is_refusal: bool = False


Request = Message | Attach


def line_of(said: Card | Request | Receipt) -> bytes:
    return msgspec.json.encode(said) + b"\n"


def require_sendable(text: str) -> None:
    if not text.strip():
        raise UsageError("The message is empty.")
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"A message is at most {MAX_CHARACTERS:,} characters. Name a file in it.")
