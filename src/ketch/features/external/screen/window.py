"""Claude Code's pane: look at it, paste into it, and press its keys."""

import asyncio
import re
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ketch.features.external.program import ProgramError
from ketch.features.external.screen import reading
from ketch.features.external.screen.reading import Reading
from ketch.features.terminal.pane import Launch, Pane

POLL_SECONDS = 0.2
_COLUMNS = 200
# Of the scrollback. It is enough for the state, unless the last entry is longer.
_RECENT_ROWS = 200
_SHOWN_ROWS = 30
_LONGEST_SOCKET_PATH = 100
_OPTIONS = {
    "focus-events": "on",
    "status": "on",
    "status-left": "",
    "status-right": "Ctrl+B D leaves it running ",
}
_PASTE_SECONDS = 20
_KEY_SECONDS = 3
_TRIES = 3


class EndedError(ProgramError):
    """Claude Code is no longer running."""

    def __init__(self, ending: str, shown: str) -> None:
        super().__init__(f"Claude Code {ending}. Its screen showed:\n{shown}")
        self.is_clean = ending.endswith(" 0")


def excerpt(seen: Reading) -> str:
    rows = [row[:_COLUMNS] for row in seen.text.split("\n") if row.strip()]
    return "\n".join(rows[-_SHOWN_ROWS:]) or "(nothing)"


def _is_at_rest(seen: Reading) -> bool:
    return seen.conversation is not None and seen.state != "processing"


class Window:
    def __init__(
        self, command: Sequence[str], folder: Path, environ: Mapping[str, str], scratch: Path
    ) -> None:
        line = f"exec {shlex.join(command)}"
        self.pane = Pane(Launch(line, folder, environ, None, scratch, _COLUMNS))
        # As of the last look.
        self.is_watched = False

    async def open(self, title: str) -> None:
        await self.pane.opened()
        settings = [word for each in _OPTIONS.items() for word in ("set", "-g", *each, ";")]
        await self.pane.tmux(*settings, "rename-window", "--", re.sub(r"[^\w@.-]", "_", title))

    @property
    def joining(self) -> str:
        """A shell command that also works from within tmux."""
        socket = self.pane.folder / "socket"
        if len(bytes(socket)) < _LONGEST_SOCKET_PATH:
            return f"tmux -S {shlex.quote(str(socket))} attach"
        return f"env -C {shlex.quote(str(self.pane.folder))} tmux -S socket attach"

    async def look(self, is_whole: bool = False) -> Reading:
        flags = ("display-message", "-p", "#{pane_dead} #{session_attached}")
        start = "-" if is_whole else f"-{_RECENT_ROWS}"
        output = await self.pane.tmux(*flags, ";", "capture-pane", "-p", "-e", "-J", "-S", start)
        first, _, captured = output.partition("\n")
        is_dead, clients = first.split()
        self.is_watched = clients != "0"
        seen = await asyncio.to_thread(reading.read, captured)
        if is_dead == "1":
            ending = await asyncio.to_thread(self.pane.ending)
            raise EndedError(ending, excerpt(seen))
        may_be_cut = seen.state in ("unknown", "idle") or seen.dialog is not None
        if may_be_cut and not is_whole and captured.count("\n") >= _RECENT_ROWS:
            return await self.look(is_whole=True)
        return seen

    async def until(self, condition: Callable[[Reading], bool], seconds: float) -> Reading | None:
        """None if the time runs out."""
        deadline = time.monotonic() + seconds
        while not condition(seen := await self.look()):
            if time.monotonic() > deadline:
                return None
            await asyncio.sleep(POLL_SECONDS / 2)
        return seen

    async def failure(self, problem: str) -> ProgramError:
        return ProgramError(f"{problem} Its screen showed:\n{excerpt(await self.look())}")

    async def submit(self, message: str) -> bool:
        """Into an empty prompt box. False if it never got there."""
        await self.paste(message)
        if not await self._has_arrived():
            return False
        for _ in range(_TRIES):
            await self.press("Enter")
            if await self.until(lambda seen: not seen.has_draft, _KEY_SECONDS):
                return True
        raise await self.failure("Claude Code did not take the text.")

    async def interrupt(self) -> bool:
        """Whether it has stopped. It may take several, as it goes on with what is queued."""
        had_draft = (await self.look()).has_draft and self.is_watched
        for _ in range(_TRIES):
            if not _is_at_rest(await self.look()):
                await self.press("Escape")
            if await self.until(_is_at_rest, _KEY_SECONDS):
                await asyncio.sleep(POLL_SECONDS)
                seen = await self.look()
                if seen.has_draft and not had_draft:  # it puts an unanswered prompt back
                    await self.press("C-c")
                    return await self.until(lambda each: each.takes_text, _KEY_SECONDS) is not None
                if _is_at_rest(seen):
                    return True
        return False

    async def _has_arrived(self) -> bool:
        """It waits for a dialog to go, in which Enter would be an answer."""
        while await self.until(lambda seen: seen.has_draft, _PASTE_SECONDS) is None:
            if (await self.look()).dialog is None:
                return False
        return True

    async def paste(self, text: str) -> None:
        """In brackets, and with its newlines as they are."""
        steps = ("load-buffer", "-", ";", "paste-buffer", "-p", "-r", "-d")
        await self.pane.tmux(*steps, given=text.encode(errors="replace"))

    async def press(self, key: str) -> None:
        await self.pane.press(key)
