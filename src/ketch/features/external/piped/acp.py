"""Any agent that speaks the Agent Client Protocol. ketch offers it no files and no terminal."""

from pathlib import Path

from ketch.config.settings import McpServer
from ketch.features.external.piped import acp_calls, opencode
from ketch.features.external.piped.rpc import RefusalError, RpcProgram
from ketch.features.external.piped.wire import Json
from ketch.features.external.program import Call, Host, ProgramError, SessionLostError, Setup
from ketch.llm.messages import Image, Usage

_VERSION = 1
_NEEDS_LOGIN = -32000
_COUNTS = ("inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens")


class AcpProgram(RpcProgram):
    def __init__(self, setup: Setup, host: Host) -> None:
        super().__init__(setup, host)
        self.name = Path(setup.profile.command[0]).name
        self._session = ""
        self._takes_images = False
        # While a session is loaded, its past comes as updates too.
        self._is_in_turn = False
        self._is_kept = False
        self._message: list[str] = []
        self._calls: dict[str, Json] = {}
        self._cost = 0.0
        self._counted_cost = setup.counted_usd

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        setup = self.setup
        environ = opencode.environment(setup) if opencode.is_run_by(setup) else setup.environ
        return setup.profile.command, environ

    async def greet(self) -> None:
        about = {"protocolVersion": _VERSION, "clientCapabilities": {}}
        hello = await self.request("initialize", about)
        if hello["protocolVersion"] != _VERSION:
            raise ProgramError(f"{self.name} speaks ACP {hello['protocolVersion']}, and ketch 1.")
        can = hello.get("agentCapabilities") or {}
        self._takes_images = bool((can.get("promptCapabilities") or {}).get("image"))
        servers = [_described(*each) for each in self.setup.mcp_servers.items()]
        place = {"cwd": str(self.setup.folder), "mcpServers": servers}
        if self.session_id:
            opened = await self._resume(can, place)
        else:
            opened = await self.request("session/new", place)
        self._session = self.session_id or opened["sessionId"]
        profile = self.setup.profile
        if profile.model:
            await self._choose(opened, "model", profile.model)
        if profile.native_agent:
            await self._choose(opened, "mode", profile.native_agent)

    async def converse(self, text: str, images: list[Image]) -> None:
        prompt = self.setup.system_prompt
        if prompt and not (self.session_id or opencode.takes_prompt(self.setup)):
            text = f"<instructions>\n{prompt}\n</instructions>\n\n{text}"  # ACP has no other way
        if images and not self._takes_images:
            self.host.warn(f"{self.name} takes no images, so it gets only the text.")
            images = []
        blocks = [{"type": "image", "mimeType": i.media_type, "data": i.base64} for i in images]
        given = {"sessionId": self._session, "prompt": [*blocks, {"type": "text", "text": text}]}
        self._is_in_turn, self._is_kept, self._message, self._calls = True, False, [], {}
        try:
            ending = await self.request("session/prompt", given)
        finally:
            self._is_in_turn = False
        await self._keep_session()
        await self._end_message()
        await self._spend(ending.get("usage") or {})
        if ending["stopReason"] != "end_turn":
            raise ProgramError(f"{self.name} stopped early: {ending['stopReason']}.")

    async def steer(self, text: str) -> bool:
        return False

    def interrupt(self) -> None:
        self.notify("session/cancel", {"sessionId": self._session})

    async def request(self, method: str, given: Json) -> Json:
        try:
            return await super().request(method, given)
        except RefusalError as error:
            if error.code == _NEEDS_LOGIN:
                raise ProgramError(f"{error} If it is not logged in, run it by itself.") from error
            raise

    async def on_notice(self, method: str, given: Json) -> None:
        if method != "session/update":
            return
        update = given["update"]
        match update:
            case {"sessionUpdate": "usage_update", "cost": {"currency": "USD", "amount": amount}}:
                self._cost = float(amount)
            case _ if not self._is_in_turn:
                pass
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(piece)}}:
                self._message.append(piece)
                self.host.stream_text(piece)
                await self._keep_session()
            case {"sessionUpdate": "agent_thought_chunk", "content": {"text": str(piece)}}:
                self.host.stream_thinking(piece)
            case {"sessionUpdate": "tool_call" | "tool_call_update"}:
                await self._take_call(update)

    async def on_request(self, method: str, given: Json) -> Json | None:
        if method != "session/request_permission":
            return None
        call = await self._call_after(given["toolCall"])
        await self.start_call(call)
        permit = await self.host.permit(call)
        # Never "always", which would keep later calls from ketch.
        wanted = "allow_once" if permit.is_allowed else "reject_once"
        for option in given["options"]:
            if option["kind"] == wanted:
                return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}
        return {"outcome": {"outcome": "cancelled"}}

    async def _resume(self, can: Json, place: Json) -> Json:
        can_resume = "resume" in (can.get("sessionCapabilities") or {})
        if not (can_resume or can.get("loadSession")):
            raise SessionLostError(f"{self.name} cannot resume a conversation.")
        method = "session/resume" if can_resume else "session/load"
        try:
            return await self.request(method, place | {"sessionId": self.session_id})
        except RefusalError as error:
            raise SessionLostError(str(error)) from error

    async def _choose(self, opened: Json, what: str, value: str) -> None:
        session = {"sessionId": self._session}
        for option in opened.get("configOptions") or []:
            if option.get("category") == what:
                chosen = {"configId": option["id"], "value": value}
                await self.request("session/set_config_option", session | chosen)
                return
        await self.request(f"session/set_{what}", session | {f"{what}Id": value})

    async def _keep_session(self) -> None:
        if not self._is_kept:
            self._is_kept, self.session_id = True, self._session
            await self.host.keep_session(self._session)

    async def _end_message(self) -> None:
        text, self._message = "".join(self._message), []
        if text:
            await self.host.say(text)

    async def _call_after(self, update: Json) -> Call:
        key = update["toolCallId"]
        about = self._calls[key] = acp_calls.merged(self._calls.get(key, {}), update)
        await self._keep_session()
        await self._end_message()
        return acp_calls.call_of(about, self.setup.mcp_servers)

    async def _take_call(self, update: Json) -> None:
        call, status = await self._call_after(update), update.get("status")
        if status in ("in_progress", "completed", "failed"):  # before, its input is not known
            await self.start_call(call)
        if status in ("completed", "failed"):
            about = self._calls.pop(call.id)
            await self.finish_call(call.id, acp_calls.text_of(about), status == "failed")

    async def _spend(self, counts: Json) -> None:
        """Its cost is the whole session's, unless it has begun again from nothing."""
        usage = Usage(*(int(counts.get(key) or 0) for key in _COUNTS))
        counted, self._counted_cost = self._counted_cost, self._cost
        cost = self._cost - counted if self._cost >= counted else self._cost
        model = (self.setup.profile.model or "").rpartition("/")[2]
        is_silent = not self._cost and usage == Usage()  # which is not the same as free
        await self.host.spend(
            usage, cost if self._cost else None, self.name if is_silent else model
        )


def _described(name: str, server: McpServer) -> Json:
    def listed(values: dict[str, str]) -> list[Json]:
        return [{"name": key, "value": value} for key, value in values.items()]

    if server.command:
        started = {"command": server.command, "args": server.args, "env": listed(server.env)}
        return {"name": name, **started}
    return {"name": name, "type": server.type, "url": server.url, "headers": listed(server.headers)}
