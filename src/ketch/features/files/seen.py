"""Which files the model has seen whole, by content, so that Write never destroys the unseen."""

import os
from pathlib import Path

import msgspec

from ketch.engine.conversation import Conversation
from ketch.errors import ToolError


class Sighting(msgspec.Struct, frozen=True, array_like=True):
    digest: str
    # The first and last line of each page seen. Pages that are read together come in any order.
    pages: tuple[tuple[int, int], ...] = ()
    last_line: int | None = None
    is_whole: bool = False


class SeenFiles:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        # What the model had seen, when it wrote its latest reply, of files it has read since.
        self._before_reply: dict[Path, Sighting | None] = {}
        self._cells_before_reply: dict[Path, dict[str, str]] = {}

    async def before_request(self) -> None:
        self._before_reply.clear()
        self._cells_before_reply.clear()

    def known(self, path: Path) -> Sighting | None:
        """A Read does not count for a Write in the same reply, which was written blind."""
        return self._before_reply.get(path, self._last(path))

    async def wrote(self, path: Path, digest: str) -> None:
        await self.saw_whole(path, digest)
        self._before_reply.pop(path, None)

    def _last(self, path: Path) -> Sighting | None:
        return self._conversation.recall(_key(path), Sighting)

    async def saw_whole(self, path: Path, digest: str) -> None:
        await self._keep(path, Sighting(digest, is_whole=True))

    async def saw_lines(self, path: Path, digest: str, lines: range, reached_end: bool) -> None:
        before = self._last(path)
        if before is None or before.digest != digest:
            before = Sighting(digest)
        if before.is_whole:
            return
        pages = _merged([*before.pages, (lines.start, lines.stop - 1)])
        last_line = lines.stop - 1 if reached_end else before.last_line
        if pages == ((1, last_line),):
            await self.saw_whole(path, digest)
        else:
            await self._keep(path, Sighting(digest, pages, last_line))

    def cells(self, path: Path) -> dict[str, str]:
        """The digest of the source of each notebook cell that was seen, by the cell's name."""
        return self._cells_before_reply.get(path, self._last_cells(path))

    async def wrote_cells(self, path: Path, cells: dict[str, str]) -> None:
        await self.saw_cells(path, cells)
        self._cells_before_reply[path] |= cells

    def _last_cells(self, path: Path) -> dict[str, str]:
        return self._conversation.recall(f"cells.{_key(path)}", dict[str, str]) or {}

    async def saw_cells(self, path: Path, cells: dict[str, str]) -> None:
        last = self._last_cells(path)
        self._cells_before_reply.setdefault(path, last)
        await self._conversation.remember(f"cells.{_key(path)}", last | cells, is_volatile=True)

    async def _keep(self, path: Path, sighting: Sighting) -> None:
        self._before_reply.setdefault(path, self._last(path))
        # Once results are cleared or summarised, the model would write from memory.
        await self._conversation.remember(_key(path), sighting, is_volatile=True)


def _merged(pages: list[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    merged: list[tuple[int, int]] = []
    for first, last in sorted(pages):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return tuple(merged)


def require_seen(sighting: Sighting | None, digest: str, name: str) -> None:
    if sighting is not None and sighting.digest != digest:
        raise ToolError(f"{name} has changed since you read it. Read it again, or use Edit.")
    if sighting is None:
        raise ToolError(
            f"{name} exists, and you have not read all of it, or not since older results were "
            "dropped. Read it, or use Edit."
        )
    if not sighting.is_whole:
        raise ToolError(f"{name} exists, and you have not read all of it. Read it, or use Edit.")


def _key(path: Path) -> str:
    return "files.seen:" + os.fsencode(path).decode("utf-8", "backslashreplace")
