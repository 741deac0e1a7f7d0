"""Open a pane in tmux or in iTerm2."""

import asyncio
import re
import shlex
from collections.abc import Sequence

from ketch.engine import processes
from ketch.engine.events import Notice
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError
from ketch.text import one_line

_SECONDS = 20
# Apart from the person's own server, which must not start from ketch's environment.
_OWN_SERVER = ("-L", "ketch")


class _Terminal:
    program: str

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._environ = runtime.workspace.environ
        self._latest = ""
        self._opening = asyncio.Lock()

    async def open_pane(self, title: str, command: Sequence[str]) -> None:
        async with self._opening:
            await self._open(title, command)

    async def _open(self, title: str, command: Sequence[str]) -> None:
        raise NotImplementedError

    async def _try(self, *arguments: str) -> processes.Finished:
        folder = self._runtime.config.paths.project
        return await processes.run([self.program, *arguments], folder, self._environ, _SECONDS)

    async def _first_that_works(self, *attempts: Sequence[str]) -> str:
        """Its output."""
        for arguments in attempts:
            finished = await self._try(*arguments)
            if finished.exit_code == 0:
                return finished.output
        complaint = one_line(finished.errors or finished.output, 300) or "no answer"
        raise KetchError(f"{self.program} could not open a pane: {complaint}")


class Tmux(_Terminal):
    program = "tmux"

    async def _open(self, title: str, command: Sequence[str]) -> None:
        options = ("-d", "-P", "-F", "#{pane_id}")
        window = (*options, "-n", title, "--", *command)
        if not self._environ.get("TMUX"):
            await self._open_apart(window)
            return
        own = ("-t", pane) if (pane := self._environ.get("TMUX_PANE")) else ()
        # A column beside the lead, and windows once that is full.
        below = ("split-window", "-v", "-t", self._latest, *options, "--", *command)
        beside = ("split-window", "-h", "-l", "40%", *own, *options, "--", *command)
        has_column = (await self._try("list-panes", "-t", self._latest or "%")).exit_code == 0
        split = below if self._latest and has_column else beside
        self._latest = await self._first_that_works(split, ("new-window", *window))
        if split is below:
            await self._try("select-layout", "-E", "-t", self._latest)

    async def _open_apart(self, window: Sequence[str]) -> None:
        name = f"ketch-{self._runtime.conversation.id[:8]}"
        added = (*_OWN_SERVER, "new-window", "-t", f"={name}:", *window)
        first = (*_OWN_SERVER, "new-session", "-s", name, *window)
        is_first, self._latest = not self._latest, await self._first_that_works(added, first, first)
        if is_first:
            joining = f"tmux {' '.join(_OWN_SERVER)} attach -t {name}"
            self._runtime.bus.emit(Notice(f"The team runs in tmux. To watch it: {joining}"))


class Iterm2(_Terminal):
    program = "it2"

    async def _open(self, title: str, command: Sequence[str]) -> None:
        own = self._environ.get("ITERM_SESSION_ID", "").rpartition(":")[2]
        beside = ("session", "split", "--vertical", *(("--session", own) if own else ()))
        below = [("session", "split", "--session", self._latest)] if self._latest else []
        answer = await self._first_that_works(*below, beside)
        found = re.search(r"new pane:\s*(\S+)", answer)
        if found is None:
            raise KetchError(f"it2 did not name the new pane. It said: {one_line(answer, 200)}")
        self._latest = found[1]
        # With exec, the pane closes as the worker ends.
        typed = f"exec {shlex.join(command)}"
        await self._first_that_works(("session", "run", "--session", self._latest, typed))
