"""An editor made of the SDK's client, with the real `ketch acp` behind it."""

import asyncio
import json
from pathlib import Path

import acp
from acp import schema
from support.driver import COMMAND
from support.model import WAIT_SECONDS

_LINE_BYTES = 1 << 24


class Editor:
    """Its plain methods block. What it records is as it was on the wire."""

    def __init__(self, runner):
        self._runner = runner
        self._has_more = asyncio.Event()
        self.messages = []
        self.sessions = []
        self.buffers = {}
        # Each is an option's id, or an async function that gives the outcome.
        self.answers = []

    async def start(self, environ, stderr):
        pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
        self.process = await asyncio.create_subprocess_exec(
            COMMAND, "acp", **pipes, stderr=stderr, env=environ, cwd="/", limit=_LINE_BYTES
        )
        reader = asyncio.StreamReader(_LINE_BYTES)
        self._recording = asyncio.create_task(self._record(reader))
        self.agent = acp.connect_to_agent(self, self.process.stdin, reader)

    async def _record(self, reader):
        try:
            async for line in self.process.stdout:
                self.messages.append(json.loads(line))  # anything else on stdout fails here
                self._has_more.set()
                reader.feed_data(line)
        finally:
            reader.feed_eof()

    async def leave_when_asked(self, session):
        """Closes stdin at the worst moment, and gives the exit code."""
        self.messages.clear()
        self.answers = [asyncio.Event().wait]
        prompt = asyncio.create_task(self.prompting(session, "go"))
        await self.until(lambda: self.asked)
        self.process.stdin.close()
        await self._recording
        await self.agent.close()
        await asyncio.gather(prompt, return_exceptions=True)
        return await self.process.wait()

    async def until(self, condition):
        while not condition():
            self._has_more.clear()
            await self._has_more.wait()

    def run(self, work):
        return self._runner.run(asyncio.wait_for(work, WAIT_SECONDS))

    def initialize(self, reads=False, writes=False):
        files = schema.FileSystemCapabilities(read_text_file=reads, write_text_file=writes)
        return self.run(self.agent.initialize(1, schema.ClientCapabilities(fs=files)))

    def new(self, cwd, mode=None, servers=()):
        self.opened = self.run(self.agent.new_session(str(cwd), mcp_servers=list(servers)))
        session = self.opened.session_id
        self.sessions.append(session)
        if mode:
            self.run(self.agent.set_session_mode(session, mode))
        return session

    def close(self, session):
        self.sessions.remove(session)
        self.run(self.agent.close_session(session))

    def load(self, cwd, session):
        self.run(self.agent.load_session(str(cwd), session, mcp_servers=[]))
        self.sessions.append(session)

    async def prompting(self, session, *blocks):
        given = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
        return (await self.agent.prompt(session, given)).stop_reason

    def prompt(self, session, *blocks):
        return self.run(self.prompting(session, *blocks))

    def error(self, action, *arguments):
        try:
            action(*arguments)
        except acp.RequestError as error:
            return error.code, str(error)
        raise AssertionError("it did not fail")

    def received(self, method):
        return [each["params"] for each in self.messages if each.get("method") == method]

    def updates(self, kind, session=None):
        return [
            each["update"]
            for each in self.received("session/update")
            if each["update"]["sessionUpdate"] == kind and session in (None, each["sessionId"])
        ]

    def text(self, kind="agent_message_chunk", session=None):
        return "".join(each["content"]["text"] for each in self.updates(kind, session))

    @property
    def asked(self):
        return self.received("session/request_permission")

    async def session_update(self, **_):
        pass

    async def request_permission(self, **_):
        answer = self.answers.pop(0)
        outcome = (
            await answer() if callable(answer) else {"outcome": "selected", "optionId": answer}
        )
        return schema.RequestPermissionResponse(outcome=outcome)

    async def read_text_file(self, path, **_):
        if Path(path) not in self.buffers:
            raise acp.RequestError.resource_not_found(path)
        return schema.ReadTextFileResponse(content=self.buffers[Path(path)])

    async def write_text_file(self, path, content, **_):
        self.buffers[Path(path)] = content
