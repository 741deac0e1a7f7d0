import os
import pty
import select
import signal
import subprocess
from contextlib import contextmanager

from support.driver import COMMAND
from support.model import Reply, call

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


def test_a_chat_asks_for_approval_and_goes_on_after_an_interrupt(agent, model):
    writes = [call("Write", file_path=name, content="x") for name in ("yes", "no", "open")]
    model.script(writes, Reply("Safe\x1b]0;title\x07 answer. Really.", fault="stall"), "Bye.")
    with in_terminal(agent) as terminal:
        terminal.answer("you: ", "write\n")
        assert "+x" in terminal.answer("say why not: ", "y\n")
        terminal.answer("say why not: ", "\n")
        terminal.expect("say why not: ")
        terminal.process.send_signal(signal.SIGINT)
        assert "--continue" not in terminal.answer("you: ", "talk\n")
        assert "\x1b]" not in terminal.expect("Really.")
        terminal.process.send_signal(signal.SIGINT)
        terminal.answer("you: ", "again\n")
        assert "Bye." in terminal.answer("you: ", END_OF_INPUT)
        assert terminal.process.wait() == 0

    assert {path.name for path in agent.project.iterdir()} == {".git", "yes"}


def test_resume_without_an_id_offers_a_list(agent, model):
    agent.turn("ok", prompt="older")
    agent.turn("ok", prompt="newer")
    model.script("ok")
    with in_terminal(agent, "go", "-r") as terminal:
        assert "older" in terminal.answer("Resume which? [1] ", "2\n")
        assert terminal.process.wait() == 0
    assert model.last.user_text.endswith("older\ngo")


def test_without_a_provider_a_terminal_is_offered_a_local_model_or_a_key(agent, monkeypatch):
    without_provider(monkeypatch)
    with in_terminal(agent, "go") as terminal:
        offer = terminal.answer("Which? ", "2\n")
        terminal.answer("Key (not shown): ", END_OF_INPUT)
        terminal.expect("--model local")
        assert terminal.process.wait() == 2
    assert "modest quality" in offer
