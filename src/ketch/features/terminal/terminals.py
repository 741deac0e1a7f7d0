"""The terminals of a session: typing, waiting, and what the model is shown."""

import asyncio
import time
from contextlib import AsyncExitStack

import msgspec

from ketch.engine.secrets import Secrets
from ketch.engine.status import Status
from ketch.errors import ToolError
from ketch.features.terminal.keys import as_text
from ketch.features.terminal.pane import Launch, Pane
from ketch.features.terminal.screen import Screen
from ketch.text import counted, one_line

MAX_RUNNING = 8
_MAX_KEPT = 32
_MAX_NEW_LINES = 200
_FIRST_POLL_SECONDS = 0.02
_LONGEST_POLL_SECONDS = 0.2
# A program that has shown nothing yet may still be loading.
_FIRST_OUTPUT_SECONDS = 3
# Or a program would read Escape and the next key as one Alt chord.
_AFTER_ESCAPE_SECONDS = 0.1


class Wait(msgspec.Struct, frozen=True):
    text: str
    quiet: float
    timeout: float


class Terminal:
    def __init__(self, name: str, launch: Launch, secrets: Secrets) -> None:
        self.name = name
        self.command = launch.command
        self.workdir = launch.workdir
        self.pane = Pane(launch)
        # What has been typed since the last Enter.
        self.open_line = ""
        self.screen = Screen()
        self._shown = Screen()
        self._secrets = secrets

    @property
    def state(self) -> str:
        return f"{self.name} {self.screen.ending or 'is running'}"

    @property
    def has_failed(self) -> bool:
        return self.screen.ending not in (None, "exited with code 0")

    async def refresh(self) -> Screen:
        if self.screen.ending is None:
            try:
                self.screen = await self.pane.screen()
            except (ToolError, FileNotFoundError) as error:
                self._end(f"was lost ({str(error).rstrip('.')})")
            if self.screen.ending is not None:
                await self.pane.close()
        return self.screen

    async def stop(self) -> None:
        await self.refresh()
        if self.screen.ending is None:
            self._end("was stopped")
        await self.pane.close()

    async def send(self, text: str, keys: list[str]) -> None:
        if text:
            self._note(text)
            await self.pane.type_text(text)
        for key in keys:
            self._note(as_text(key))
            await (self.pane.type_text(key) if len(key) == 1 else self.pane.press(key))
            if key == "Escape":
                await asyncio.sleep(_AFTER_ESCAPE_SECONDS)

    async def wait(self, wait: Wait, since: Screen | None, typed: str = "") -> str:
        """Returns a remark if time ran out. Without `since`, text already on the screen counts."""
        began = changed = time.monotonic()
        pause = _FIRST_POLL_SECONDS
        while True:
            before = self.screen
            screen = await self.refresh()
            now = time.monotonic()
            changed = now if screen != before else changed
            if screen.ending is not None:
                return ""
            if wait.text:
                is_over = wait.text.strip() in self._searched(since, typed)
            else:
                is_loading = not screen.lines and now - began < _FIRST_OUTPUT_SECONDS
                is_over = now - changed >= wait.quiet and not is_loading
            if is_over:
                return ""
            if now - began >= wait.timeout:
                missed = f"{wait.text!r} did not appear" if wait.text else "it did not go quiet"
                return f"{missed} in {wait.timeout:g} s"
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)

    async def news(self) -> str:
        """What changed since the model last looked."""
        screen = self.screen
        if screen.is_full or self._shown.is_full:
            return await self.view(0) if screen.lines != self._shown.lines else ""
        start = screen.first_change(self._shown)
        left_out = max(len(screen.lines) - start - _MAX_NEW_LINES, 0)
        text = await self._show_from(start + left_out)
        return f"[{counted(left_out, 'more line')} in scrollback]\n{text}" if left_out else text

    async def view(self, scrollback: int) -> str:
        return await self._show_from(max(self.screen.top - scrollback, 0))

    async def _show_from(self, start: int) -> str:
        """A private key may begin above the part that is shown."""
        self._shown = self.screen
        lines = self.screen.lines
        above, shown = "\n".join([*lines[:start], ""]), "\n".join(lines[start:])
        return await asyncio.to_thread(self._secrets.redact_part, above, shown, "")

    def _searched(self, since: Screen | None, typed: str) -> str:
        screen = self.screen
        if since is None:
            return "\n".join(screen.lines[min(screen.top, screen.first_change(self._shown)) :])
        text = screen.text_since(since)
        if not screen.is_full:
            for line in typed.splitlines():  # its echo is no answer
                text = text.replace(line.strip(), "", 1)
        return text

    def _note(self, text: str) -> None:
        self.open_line = (self.open_line + text).replace("\r", "\n").rpartition("\n")[2]

    def _end(self, ending: str) -> None:
        self.screen = msgspec.structs.replace(self.screen, ending=ending)


class Terminals:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._by_name: dict[str, Terminal] = {}
        self._count = 0

    async def start(self, launch: Launch) -> Terminal:
        if len(await self._running()) >= MAX_RUNNING:
            raise ToolError(f"{MAX_RUNNING} terminals are running. Stop one first.")
        if len(self._by_name) >= _MAX_KEPT:
            ended = [each for each in self._by_name.values() if each.screen.ending]
            del self._by_name[ended[0].name]
        self._count += 1
        terminal = await self._open(f"t{self._count}", launch)
        self._by_name[terminal.name] = terminal
        return terminal

    async def _open(self, name: str, launch: Launch) -> Terminal:
        while True:
            terminal = Terminal(name, launch, self._secrets)
            async with AsyncExitStack() as on_failure:
                on_failure.push_async_callback(terminal.pane.close)
                await terminal.pane.opened()
                if not (complaint := await terminal.pane.sandbox_complaint()):
                    on_failure.pop_all()
                    return terminal
            if not (launch.confinement and launch.confinement.deserves_another_try(complaint)):
                raise ToolError(f"The sandbox did not start: {one_line(complaint, 500)}")

    def find(self, name: str) -> Terminal:
        """Without a name, the only one that there is, or that runs."""
        known = list(self._by_name.values())
        running = [each for each in known if each.screen.ending is None]
        if not name and len(running or known) == 1:
            return (running or known)[0]
        if name in self._by_name:
            return self._by_name[name]
        if not known:
            raise ToolError("There is no terminal. They end when ketch exits. Start one.")
        raise ToolError(f"Give the id of a terminal: {', '.join(self._by_name)}.")

    async def listing(self) -> str:
        await self._running()
        rows = [
            f"{each.state}: {one_line(self._secrets.redact(each.command))}"
            for each in self._by_name.values()
        ]
        return "\n".join(rows) or "No terminals."

    async def close(self) -> None:
        await asyncio.gather(*(each.pane.close() for each in self._by_name.values()))

    async def add_to_status(self, status: Status) -> None:
        status.running_jobs += len(await self._running())

    async def _running(self) -> list[Terminal]:
        return [each for each in self._by_name.values() if not (await each.refresh()).ending]
