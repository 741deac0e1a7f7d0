"""Which files the model has seen whole, by content, so that Write never destroys the unseen."""

import os
from pathlib import Path

import msgspec

from ketch.engine.conversation import Conversation
from ketch.errors import ToolError


class Sighting(msgspec.Struct, frozen=True, array_like=True):
    digest: str
    # Every line up to this one has been seen.
    through_line: int = 0
    is_whole: bool = False


class SeenFiles:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation

    def last(self, path: Path) -> Sighting | None:
        return self._conversation.recall(_key(path), Sighting)

    async def saw_whole(self, path: Path, digest: str) -> None:
        await self._conversation.remember(_key(path), Sighting(digest, is_whole=True))

    async def saw_lines(self, path: Path, digest: str, lines: range, reached_end: bool) -> None:
        before = self.last(path)
        if before is None or before.digest != digest:
            before = Sighting(digest)
        if not before.is_whole and lines.start <= before.through_line + 1:
            through_line = max(before.through_line, lines.stop - 1)
            seen = (
                Sighting(digest, is_whole=True) if reached_end else Sighting(digest, through_line)
            )
            await self._conversation.remember(_key(path), seen)


def require_seen(sighting: Sighting | None, digest: str, name: str) -> None:
    if sighting is not None and sighting.digest != digest:
        raise ToolError(f"{name} has changed since you read it. Read it again, or use Edit.")
    if sighting is None or not sighting.is_whole:
        raise ToolError(f"{name} exists, and you have not read all of it. Read it, or use Edit.")


def _key(path: Path) -> str:
    return "files.seen:" + os.fsencode(path).decode("utf-8", "backslashreplace")
