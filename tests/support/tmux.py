"""The installed program in a real terminal: a tmux server of the test's own."""

import os
import re
import select
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from support.driver import COMMAND, require_program

WAIT_SECONDS = 30
_SETTINGS = "set -g status off\nset -g escape-time 0\nset -g set-clipboard on\n"
_HOOK = """
from importlib.machinery import SourceFileLoader
execute = SourceFileLoader.exec_module
def exec_module(loader, module):
    execute(loader, module)
    if module.__name__ == {module!r}:
        exec({code!r}, dict(module=module))
SourceFileLoader.exec_module = exec_module
"""


class Terminal:
    """Use it in a `with` block. After ketch, the pane prints its exit code and waits."""

    def __init__(self, cwd, *arguments, columns=100, lines=30, environment=None, job_control=False):
        """With `job_control`, a line typed after Ctrl+Z runs `fg`."""
        require_program("tmux")
        # A socket's path is limited to about 100 bytes.
        self._folder = tempfile.TemporaryDirectory(prefix="tmux", dir="/tmp")
        folder = Path(self._folder.name)
        (folder / "settings").write_text(_SETTINGS)
        os.mkfifo(folder / "output")
        self._output = os.open(folder / "output", os.O_RDWR | os.O_NONBLOCK)
        self._tmux = ["tmux", "-u", "-S", str(folder / "socket"), "-f", str(folder / "settings")]
        self.raw = b""
        self.expects_fault = False
        variables = {"COLORTERM": "truecolor", "LANG": "C.UTF-8", **(environment or {})}
        program = shlex.join(
            ["env", *(f"{k}={v}" for k, v in variables.items()), COMMAND, *map(str, arguments)]
        )
        script = f'trap : INT; {program}; echo "exit code $?"; exec cat'
        if job_control:
            script = f'set -m; {program}; echo stopped; read x; fg; echo "exit code $?"; exec cat'
        size = ("-x", columns, "-y", lines)
        piping = ("pipe-pane", f"cat > {folder / 'output'}")
        self.tmux("new-session", "-d", "-c", cwd, *size, "/bin/sh", "-c", script, ";", *piping)

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.close_window()
        os.close(self._output)
        self._folder.cleanup()

    def close_window(self):
        """As a person closes a terminal. It returns once ketch has ended."""
        try:
            process = os.pidfd_open(self.pid)
        except (subprocess.CalledProcessError, OSError, IndexError):
            process = None  # it has ended already
        subprocess.run([*self._tmux, "kill-server"], capture_output=True)
        if process is not None:
            has_ended = select.select([process], [], [], WAIT_SECONDS)[0]
            if not has_ended:
                signal.pidfd_send_signal(process, signal.SIGKILL)
            os.close(process)
            assert has_ended, "ketch outlived its terminal"

    def tmux(self, *arguments, given=None):
        command = [*self._tmux, *map(str, arguments)]
        done = subprocess.run(command, input=given, capture_output=True, check=True)
        return done.stdout.decode("utf-8", "replace")

    def screen(self, coloured=False):
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if coloured else []))

    def ask(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    @property
    def pid(self):
        shell = self.ask("pane_pid")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text().split()[0])

    def type(self, text):
        if text:
            self.tmux("send-keys", "-H", *(f"{byte:x}" for byte in text.encode()))

    def press(self, *keys):
        """By tmux's names, such as Enter, Escape, BTab and C-c."""
        self.tmux("send-keys", *keys)

    def escape(self):
        """Spelled as kitty does, so that it never joins the next key as an Alt chord."""
        self.type("\x1b[27u")

    def send(self, line):
        self.type(f"{line}\r")

    def paste(self, text):
        self.tmux("load-buffer", "-", given=text.encode())
        self.tmux("paste-buffer", "-p", "-d")

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def until(self, condition, what=""):
        """Look again whenever the program has written something. Returns the screen."""
        deadline = time.monotonic() + WAIT_SECONDS
        while not condition(screen := self.screen()):
            assert time.monotonic() < deadline, f"waited in vain for {what}:\n{screen}"
            if select.select([self._output], [], [], 0.2)[0]:
                self.raw += os.read(self._output, 1 << 20)
        assert self.expects_fault or "Internal error" not in screen, screen
        return screen

    def expect(self, *texts):
        return self.until(lambda screen: all(text in screen for text in texts), texts)

    def expect_gone(self, text):
        return self.until(lambda screen: text not in screen, f"the end of {text!r}")

    def ready(self):
        """Wait for the status line."""
        return self.until(lambda screen: re.search(r"\d%|k tokens", screen), "the status line")

    def idle(self, *texts):
        return self.until(
            lambda screen: all(text in screen for text in texts) and "esc cancels" not in screen,
            texts,
        )

    def asks(self, *texts):
        """Wait for a dialog that takes keys."""
        return self.expect(*texts, "enter chooses")

    def prompt_is(self, text):
        """Wait for the prompt to hold exactly this."""
        return self.until(lambda screen: _prompt_in(screen) == text, f"the prompt {text!r}")

    def quit(self):
        self.press("C-c", "C-c")
        return self.expect("exit code 0")

    def is_restored(self):
        flags = ("alternate_on", "mouse_any_flag", "cursor_flag", "wrap_flag")
        with open(self.ask("pane_tty")) as terminal:  # noqa: PTH123
            modes = subprocess.run(["stty", "-a"], stdin=terminal, capture_output=True, text=True)
        is_cooked = {"echo", "icanon", "isig", "icrnl"} <= set(modes.stdout.split())
        return is_cooked and [self.ask(flag) for flag in flags] == ["0", "0", "1", "1"]


def _prompt_in(screen):
    box = re.search(r"(?m)^─+\n ›(.*(?:\n(?!─).*)*)\n─", screen)
    return box and re.sub(r"\n {0,3}", "\n", box[1].removeprefix(" "))


def with_hook(folder, module, code):
    """An environment in which `code` runs once ketch has imported `module`, as `module`."""
    (folder / "sitecustomize.py").write_text(_HOOK.format(module=module, code=code))
    return {"PYTHONPATH": folder}


def held_at(module, tmp_path):
    """The environment of a start that waits at an import, and the gate to write to."""
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    return with_hook(tmp_path, module, f"open({str(gate)!r}).read()"), gate
