"""One program in a tmux server of its own."""

import asyncio
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import msgspec

from ketch.config.paths import make_private_folder
from ketch.engine import processes, programs
from ketch.engine.tools import Confinement
from ketch.errors import ToolError
from ketch.features.terminal import keeper
from ketch.features.terminal.screen import Screen
from ketch.text import one_line

COLUMNS, ROWS = 120, 40
_TMUX_SECONDS = 20
_OUTER_TERMINAL = ("TMUX", "TMUX_PANE", "COLUMNS", "LINES", "CDPATH")
_POLL_SECONDS = 0.01
_BEGUN = "<begun>"
# Ctrl+C must reach the program and spare the sandbox around it. A shell cannot undo `trap ''`.
# Until here errors go to the file `start`, and descriptor 3 keeps the terminal.
_INSIDE_SANDBOX = (
    "import os, signal as s, sys\n"
    "for each in s.SIGINT, s.SIGQUIT, s.SIGPIPE, s.SIGXFSZ: s.signal(each, s.SIG_DFL)\n"
    f"os.write(2, b'{_BEGUN}'); os.dup2(3, 2); os.close(3)\n"
    "os.execv(sys.argv[1], sys.argv[1:])"
)


class Launch(msgspec.Struct, frozen=True):
    command: str
    workdir: Path
    environ: Mapping[str, str]
    confinement: Confinement | None
    # Among ketch's own files, which every sandbox hides, even one that began earlier.
    private_folder: Path
    columns: int = COLUMNS


class Pane:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._environ = {k: v for k, v in launch.environ.items() if k not in _OUTER_TERMINAL}
        # The socket's path is relative, as a whole one may be too long for a socket.
        self._tmux = [_find_tmux(launch.environ), "-u", "-S", "socket"]
        self._folder: Path | None = None
        self._keeper: asyncio.subprocess.Process | None = None
        self._server = 0
        self._opening = asyncio.create_task(self._open())
        self._closing: asyncio.Task[None] | None = None

    @property
    def folder(self) -> Path:
        """Where `attaching` must be run, once it is open."""
        assert self._folder is not None
        return self._folder

    @property
    def attaching(self) -> list[str]:
        return [*self._tmux, "attach"]

    async def opened(self) -> None:
        await asyncio.shield(self._opening)

    async def sandbox_complaint(self) -> str:
        """Wait until the program begins. If its sandbox ends first, what that said."""
        if self._launch.confinement is None:
            return ""
        for _ in range(int(_TMUX_SECONDS / _POLL_SECONDS)):
            if (complaint := await asyncio.to_thread(self._complaint_so_far)) is not None:
                return complaint
            await asyncio.sleep(_POLL_SECONDS)
        return f"it did not answer in {_TMUX_SECONDS} s"

    async def close(self) -> None:
        """End all that the program started. A cancel does not cut this short."""
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def screen(self) -> Screen:
        mark = os.urandom(8).hex()
        capture = ("capture-pane", "-p", "-J")  # -J joins wrapped rows
        state = f"{mark}#{{pane_dead}}#{{alternate_on}}{mark}"
        output = await self.tmux(
            *("display-message", "-p", state, ";", *capture, "-S", "-", ";"),
            *("display-message", "-p", mark, ";", *capture, ";", "display-message", "-p", mark),
        )
        _, flags, whole, visible, _ = output.split(mark)
        ending = await asyncio.to_thread(self.ending) if flags[0] == "1" else None
        return Screen.of(whole[1:], visible[1:], is_full=flags[1] == "1", ending=ending)

    async def type_text(self, text: str) -> None:
        """Through a buffer, since tmux would read an argument as syntax."""
        await self.tmux("load-buffer", "-", ";", "paste-buffer", "-d", given=text.encode())

    async def press(self, key: str) -> None:
        await self.tmux("send-keys", "--", key)

    async def running(self) -> list[keeper.Process]:
        return await asyncio.to_thread(keeper.descendants, [self._server])

    async def _open(self) -> None:
        await asyncio.to_thread(self._prepare)
        self._keeper = await processes.start(
            *(sys.executable, "-I", "-S", keeper.__file__),
            *(*self._tmux, "-f", str(Path(__file__).with_name("tmux.conf"))),
            *("new-session", "-d", "-P", "-F", "#{pid}"),
            *("-x", str(self._launch.columns), "-y", str(ROWS)),
            *("/bin/sh", "-c", ". ./launch"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            cwd=self._folder,
            env=self._environ,
        )
        assert self._keeper.stdout is not None
        complaints = []
        async for data in self._keeper.stdout:
            line = data.decode(errors="replace")
            if line.startswith(f"{keeper.READY} "):
                self._server = int(line.split()[1])
                return
            complaints.append(line)
        raise ToolError(f"tmux did not start: {one_line(''.join(complaints[-1:]), 300)}")

    def _prepare(self) -> None:
        launch = self._launch
        make_private_folder(launch.private_folder)
        self._folder = Path(tempfile.mkdtemp(dir=launch.private_folder))
        words = [programs.bash(), "--norc", "-c", launch.command, "bash"]
        steps = ["unset TMUX TMUX_PANE", f"cd {shlex.quote(str(launch.workdir))}", "unset OLDPWD"]
        if shell := self._environ.get("SHELL"):  # tmux sets its own
            steps.append(f"export SHELL={shlex.quote(shell)}")
        redirections = ""
        if launch.confinement is not None:
            python = os.path.realpath(sys.executable)
            words = [*launch.confinement.enter(), python, "-ISc", _INSIDE_SANDBOX, *words]
            redirections = f" 3>&2 2>{shlex.quote(str(self._folder / 'start'))}"
            steps.append("trap '' INT QUIT")
        steps.append(f"exec {shlex.join(words)}{redirections}")
        script = f"trap : INT QUIT\n({' && '.join(steps)})\necho $? > status\n"
        (self._folder / "launch").write_bytes(os.fsencode(script))

    def _complaint_so_far(self) -> str | None:
        has_ended = (self.folder / "status").exists()
        start = self.folder / "start"
        said = start.read_text(errors="replace") if start.exists() else ""
        if _BEGUN in said:
            return ""
        return (said or "it gave no reason") if has_ended else None

    def ending(self) -> str:
        assert self._folder is not None
        file = self._folder / "status"
        code = file.read_text().strip() if file.exists() else ""
        return f"exited with code {code}" if code else "was killed"

    async def tmux(self, *arguments: str, given: bytes = b"") -> str:
        assert self._folder is not None
        command = [*self._tmux, *arguments]
        done = await processes.run(command, self._folder, self._environ, _TMUX_SECONDS, given)
        if done.exit_code != 0:
            raise ToolError(f"tmux failed: {one_line(done.errors) or 'it did not answer'}.")
        return done.output

    async def _close(self) -> None:
        await asyncio.gather(self._opening, return_exceptions=True)  # `opened` reports a failure
        if self._keeper is not None:
            assert self._keeper.stdin is not None
            self._keeper.stdin.close()
            await self._keeper.communicate()
        if self._folder is not None:
            await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)
        if self._launch.confinement is not None:
            await asyncio.to_thread(self._launch.confinement.leave)


def _find_tmux(environ: Mapping[str, str]) -> str:
    # The system's comes first: PATH may hold a folder that confined commands can write.
    found = shutil.which("tmux", path=os.defpath) or shutil.which("tmux", path=environ.get("PATH"))
    if found is None:
        installer = "brew" if sys.platform == "darwin" else "sudo apt"
        raise ToolError(f"tmux is not installed. Run: {installer} install tmux")
    return str(Path(found).absolute())
