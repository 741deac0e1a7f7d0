"""The installed program on a plain terminal, asked and answered a line at a time."""

import os
import pty
import select
import subprocess
from contextlib import contextmanager

from support.driver import COMMAND

END_OF_INPUT = "\x04"


class Terminal:
    def __init__(self, process, descriptor):
        self.process = process
        self._descriptor = descriptor
        self._unread = b""

    def expect(self, text):
        """Wait for the text, and return what came before it."""
        while text.encode() not in self._unread:
            assert select.select([self._descriptor], [], [], 30)[0], self._unread
            self._unread += os.read(self._descriptor, 4096)
        before, _, self._unread = self._unread.partition(text.encode())
        return before.decode()

    def answer(self, question, keys):
        before = self.expect(question)
        os.write(self._descriptor, keys.encode())
        return before


@contextmanager
def in_terminal(agent, *arguments):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command, environment = [COMMAND, *arguments], os.environ | {"TERM": "dumb"}
    with subprocess.Popen(
        command, cwd=agent.project, start_new_session=True, env=environment, **streams
    ) as process:
        try:
            yield Terminal(process, ours)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def without_provider(monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name)
