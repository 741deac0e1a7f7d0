"""Codex through `codex app-server`, the one of its JSON modes in which it can ask."""

import asyncio

from ketch.config.settings import McpServer
from ketch.features.external.piped import codex_calls
from ketch.features.external.piped.rpc import RefusalError, RpcProgram
from ketch.features.external.piped.wire import Json
from ketch.features.external.program import (
    TALK_BACK,
    Call,
    Host,
    ProgramError,
    SessionLostError,
    Setup,
)
from ketch.llm.messages import Image, Usage
from ketch.store.ledger import new_id
from ketch.text import one_line

# It asks before all that it does not know to be a plain read, and it asks ketch.
_ASKING = {"approvalPolicy": "untrusted", "approvalsReviewer": "user"}
_COUNTS = ("inputTokens", "outputTokens", "cachedInputTokens", "cacheWriteInputTokens")
_LOGGED_OUT = "Codex is not logged in, or its key is refused. Run `codex login`."


class CodexProgram(RpcProgram):
    name = "Codex"

    def __init__(self, setup: Setup, host: Host) -> None:
        super().__init__(setup, host)
        self._thread = ""
        self._turn: str | None = None
        self._model = ""
        self._totals: dict[str, Json] = {}
        self._calls: dict[str, Call] = {}
        self._unread: dict[str, asyncio.Future[bool]] = {}
        self._is_done = asyncio.Event()

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        command = self.setup.profile.command or ["codex"]
        return command if "app-server" in command else [*command, "app-server"], self.setup.environ

    async def greet(self) -> None:
        setup = self.setup
        await self.request("initialize", {"clientInfo": {"name": "ketch", "version": "1"}})
        self.notify("initialized", {})
        login = await self.request("account/read", {})
        if login.get("requiresOpenaiAuth") and not login.get("account"):
            raise ProgramError(_LOGGED_OUT)
        servers = {name: self._described(name, each) for name, each in setup.mcp_servers.items()}
        # With a wider sandbox here, it would store the project as trusted.
        options: Json = {**_ASKING, "cwd": str(setup.folder), "sandbox": "read-only"}
        options |= {"model": setup.profile.model, "config": {"mcp_servers": servers}}
        options["developerInstructions"] = setup.system_prompt or None
        if self.session_id:
            opened = await self._resume(options)
        else:
            opened = await self.request("thread/start", options)
        self._thread, self._model = opened["thread"]["id"], opened["model"]

    async def converse(self, text: str, images: list[Image]) -> None:
        self._is_done.clear()
        given = [{"type": "image", "url": image.data_url} for image in images]
        turn = {"threadId": self._thread, "input": [*given, {"type": "text", "text": text}]}
        try:
            await self.request("turn/start", {**turn, "sandboxPolicy": self._sandbox()})
            await self._is_done.wait()
        finally:
            self._turn = None
            while self._unread:
                self._mark_read(next(iter(self._unread)), False)

    async def steer(self, text: str) -> bool:
        if self._turn is None:
            return False
        key = new_id()
        self._unread[key] = asyncio.get_running_loop().create_future()
        given: Json = {"threadId": self._thread, "expectedTurnId": self._turn}
        given |= {"clientUserMessageId": key, "input": [{"type": "text", "text": text}]}
        self.send_request("turn/steer", given)  # if it refuses, the turn's end says so
        return await self._unread[key]

    def interrupt(self) -> None:
        self.send_request("turn/interrupt", {"threadId": self._thread, "turnId": self._turn or ""})

    async def on_notice(self, method: str, given: Json) -> None:
        is_its_own = given.get("threadId") == self._thread  # and not a subagent's
        match method:
            case "turn/started" if is_its_own:
                self._turn = given["turn"]["id"]
            case "item/agentMessage/delta" if is_its_own:
                self.host.stream_text(given["delta"])
            case "item/reasoning/summaryTextDelta" if is_its_own:
                self.host.stream_thinking(given["delta"])
            case "item/started":
                await self._begin_item(given["item"])
            case "item/completed":
                await self._take_item(given["item"], is_its_own)
            case "thread/tokenUsage/updated":
                await self._take_usage(given["threadId"], given["tokenUsage"])
            case "mcpServer/startupStatus/updated" if given.get("error"):
                self.host.warn(f"Codex: {one_line(str(given['error']), 300)}")
            case "error" if given.get("willRetry"):
                self.host.warn(f"Codex: {_reason(given['error'])}")
            case "turn/completed" if is_its_own:
                self._take_end(given["turn"])

    async def on_request(self, method: str, given: Json) -> Json | None:
        match method:
            case "item/commandExecution/requestApproval" | "item/fileChange/requestApproval":
                is_allowed = await self._may(self._asked_about(given))
                return {"decision": "accept" if is_allowed else "decline"}
            case "item/permissions/requestApproval":  # each command is asked about instead
                return {"permissions": {}, "scope": "turn"}
            case "item/tool/requestUserInput":
                return {"answers": {q["id"]: await self._ask(q) for q in given["questions"]}}
            case "mcpServer/elicitation/request":
                is_allowed = await self._may_call_server(given)
                return {"action": "accept" if is_allowed else "decline", "content": None}
        return None

    async def _resume(self, options: Json) -> Json:
        resumed = {"threadId": self.session_id, "excludeTurns": True}
        try:
            return await self.request("thread/resume", options | resumed)
        except RefusalError as error:
            raise SessionLostError(str(error)) from error

    def _sandbox(self) -> Json:
        if self.host.mode == "bypassPermissions":
            return {"type": "dangerFullAccess"}
        return {"type": "readOnly" if self.host.mode in ("plan", "deny") else "workspaceWrite"}

    def _described(self, name: str, server: McpServer) -> Json:
        is_talk_back = self.setup.talks_back and name == TALK_BACK
        about: Json = {"default_tools_approval_mode": "approve" if is_talk_back else "prompt"}
        about |= {"tool_timeout_sec": server.timeout, "required": is_talk_back}
        if not server.command:
            return about | {"url": server.url, "http_headers": server.headers}
        about |= {"command": server.command, "args": server.args, "env": server.env}
        return about | {"startup_timeout_sec": 60} | ({"cwd": server.cwd} if server.cwd else {})

    def _asked_about(self, given: Json) -> Call:
        key = given["itemId"]
        if given.get("command"):
            return codex_calls.command_call(key, given["command"], given.get("cwd"))
        unknown = Call(id=key, tool="Codex", summary=given.get("reason") or "it does not say what")
        return self._calls.get(key, unknown)

    async def _may(self, call: Call) -> bool:
        permit = await self.host.permit(call)
        if not permit.is_allowed and self._turn is not None:  # its answer has no room for a reason
            note = {"type": "text", "text": f"<note>\n{permit.reason}\n</note>"}
            turn = {"threadId": self._thread, "expectedTurnId": self._turn}
            await self.send_request("turn/steer", {**turn, "input": [note]})
        return permit.is_allowed

    async def _may_call_server(self, given: Json) -> bool:
        """A server's own forms are declined."""
        about = given.get("_meta") or {}
        if about.get("codex_approval_kind") != "mcp_tool_call":
            return False
        prefix, arguments = f"mcp__{given['serverName']}__", about.get("tool_params") or {}
        fitting = [c for c in self._calls.values() if c.tool.startswith(prefix)]
        fitting = [call for call in fitting if call.input == arguments]
        # It does not say which call it means, so each that it could be must pass.
        return bool(fitting) and all([await self._may(call) for call in fitting])

    async def _ask(self, question: Json) -> Json:
        options = [option["label"] for option in question.get("options") or []]
        answer = await self.host.ask(question["question"], options)
        return {"answers": [answer] if answer else []}

    async def _begin_item(self, item: Json) -> None:
        if call := codex_calls.call_of(item):
            self._calls[call.id] = call
            await self.start_call(call)

    async def _take_item(self, item: Json, is_its_own: bool) -> None:
        if item["type"] == "userMessage" and is_its_own:
            self.session_id = self._thread
            await self.host.keep_session(self._thread)
            if item.get("clientId") in self._unread:
                self._mark_read(item["clientId"], True)
        elif item["type"] == "agentMessage" and is_its_own:
            await self.host.say(item["text"])
        elif self._calls.pop(item["id"], None):
            await self.finish_call(item["id"], *codex_calls.outcome_of(item))

    def _mark_read(self, key: str, was_read: bool) -> None:
        if not (waiting := self._unread.pop(key)).done():
            waiting.set_result(was_read)

    async def _take_usage(self, thread: str, usage: Json) -> None:
        """It repeats its last figures, as after a resume."""
        earlier, self._totals[thread] = self._totals.get(thread), usage["total"]
        if self._turn is not None and usage["total"] != earlier:
            counts = [int(usage["last"].get(key) or 0) for key in _COUNTS]
            await self.host.spend(Usage.of_whole_prompt(*counts), None, self._model)

    def _take_end(self, turn: Json) -> None:
        if turn["status"] != "completed":
            reason = _reason(turn.get("error") or {"message": turn["status"]})
            is_logged_out = "401 Unauthorized" in reason
            raise ProgramError(_LOGGED_OUT if is_logged_out else f"Codex failed: {reason}")
        self._turn = None
        self._is_done.set()


def _reason(error: Json) -> str:
    return one_line(f"{error.get('message')} {error.get('additionalDetails') or ''}", 600)
