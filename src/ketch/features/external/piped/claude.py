"""Claude Code in its stream-json mode.

It runs in its default mode whatever ketch's is, and a PreToolUse hook puts every call to ketch.
So ketch's rules hold for calls that it would not ask about, and a mode may change in mid-turn.
"""

import asyncio
import uuid

import msgspec

from ketch.features.external import claude_arguments
from ketch.features.external.piped.base import PipedProgram
from ketch.features.external.piped.claude_calls import call_of, text_of
from ketch.features.external.piped.claude_costs import Meter
from ketch.features.external.piped.wire import Json
from ketch.features.external.program import Host, ProgramError, SessionLostError, Setup
from ketch.llm.messages import Image
from ketch.text import one_line

_STRUCTURED = (
    *("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"),
    *("--include-partial-messages", "--replay-user-messages", "--permission-prompt-tool=stdio"),
)
# ketch keeps the mode and the worktree, and nothing may start a turn behind its back.
_REFUSED = (
    *("EnterPlanMode", "ExitPlanMode", "EnterWorktree", "ExitWorktree"),
    *("CronCreate", "ScheduleWakeup", "Monitor", "Workflow"),
)
# A member would take these for its team's.
_LOOKALIKES = (
    *("SendMessage", "ListAgents", "TeamCreate"),
    *("TaskCreate", "TaskUpdate", "TaskList", "TaskGet"),
)
_HOOK_SECONDS = 14 * 24 * 3600
_LOGGED_OUT = "Claude Code is not logged in, or its key is refused. Run `claude auth login`."


class ClaudeProgram(PipedProgram):
    name = "Claude Code"

    def __init__(self, setup: Setup, host: Host) -> None:
        super().__init__(setup, host)
        self._meter = Meter(host, is_resumed=False)
        # By id, the messages that it has yet to echo, which it does as it takes them in.
        self._unread: dict[str, asyncio.Future[bool]] = {}
        self._is_in_turn = False
        self._is_done = asyncio.Event()
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._folders: dict[str, str | None] = {}

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        setup = msgspec.structs.replace(self.setup, session_id=self.session_id)
        refused = ",".join(_REFUSED + (_LOOKALIKES if setup.talks_back else ()))
        arguments = claude_arguments.command_line(setup, "default")
        arguments += [*_STRUCTURED, f"--disallowedTools={refused}"]
        return arguments, setup.environ | {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}

    async def greet(self) -> None:
        self._meter = Meter(self.host, is_resumed=self.session_id is not None)
        hook = {"matcher": None, "hookCallbackIds": ["ketch"], "timeout": _HOOK_SECONDS}
        answer = await self._control({"subtype": "initialize", "hooks": {"PreToolUse": [hook]}})
        if answer.get("subtype") != "success":
            raise ProgramError(f"Claude Code did not start: {one_line(str(answer.get('error')))}")

    async def converse(self, text: str, images: list[Image]) -> None:
        self._is_done.clear()
        self._is_in_turn = True
        self._give(text, images)
        try:
            await self._is_done.wait()
        finally:
            self._is_in_turn = False
            while self._unread:
                self._mark_read(next(iter(self._unread)), False)

    async def steer(self, text: str) -> bool:
        return self._is_in_turn and await self._give(text, [])

    def interrupt(self) -> None:
        self._control({"subtype": "interrupt"})

    async def take(self, message: Json) -> None:
        match message:
            case {"type": "control_response", "response": answer}:
                self.take_answer(answer["request_id"], answer)
            case {"type": "control_request", "request_id": key, "request": request}:
                self._asking[key] = self.answer_aside(self._answer(key, request))
            case {"type": "control_cancel_request", "request_id": key} if key in self._asking:
                self._asking.pop(key).cancel()
            case {"type": "system", "subtype": "api_retry"}:
                self._take_retry(message)
            case {"type": "system", "subtype": "init"}:
                self._warn_of_failed_servers(message.get("mcp_servers", []))
            case {"type": "result"}:
                await self._take_end(message)
            case _:
                await self._take_talk(message)

    async def _take_talk(self, message: Json) -> None:
        is_its_own = not message.get("parent_tool_use_id")  # and not a subagent's
        match message:
            case {"type": "stream_event", "event": event} if is_its_own:
                await self._take_event(event)
            case {"type": "assistant", "error": "authentication_failed"}:
                raise ProgramError(_LOGGED_OUT)
            case {"type": "assistant", "message": {"content": blocks}} if "error" not in message:
                await self._take_reply(blocks, is_its_own)
            case {"type": "user", "uuid": key} if key in self._unread:
                self.session_id = message["session_id"]
                await self.host.keep_session(message["session_id"])
                self._mark_read(key, True)
            case {"type": "user", "message": {"content": list(blocks)}}:
                await self._take_results(blocks)

    def _give(self, text: str, images: list[Image]) -> asyncio.Future[bool]:
        key = str(uuid.uuid4())
        sources = [{"type": "base64", "media_type": i.media_type, "data": i.base64} for i in images]
        content: list[Json] = [{"type": "image", "source": source} for source in sources]
        message = {"role": "user", "content": [*content, {"type": "text", "text": text}]}
        # `client_composed` keeps it from reading the files that mail names with an @.
        self.send({"type": "user", "uuid": key, "message": message, "client_composed": True})
        self._unread[key] = asyncio.get_running_loop().create_future()
        return self._unread[key]

    def _mark_read(self, key: str, was_read: bool) -> None:
        if not (waiting := self._unread.pop(key)).done():
            waiting.set_result(was_read)

    def _control(self, request: Json) -> asyncio.Future[Json]:
        key, answer = self.expect_answer()
        self.send({"type": "control_request", "request_id": key, "request": request})
        return answer

    async def _take_event(self, event: Json) -> None:
        match event.get("delta"):
            case {"type": "text_delta", "text": piece}:
                self.host.stream_text(piece)
            case {"type": "thinking_delta", "thinking": piece}:
                self.host.stream_thinking(piece)
        await self._meter.take_event(event)

    async def _take_reply(self, blocks: list[Json], is_its_own: bool) -> None:
        for block in blocks:
            if block["type"] == "text" and is_its_own:
                await self.host.say(block["text"])
            elif block["type"] == "tool_use":
                await self.start_call(call_of(block["id"], block["name"], block["input"]))

    async def _take_results(self, blocks: list[Json]) -> None:
        for block in blocks:
            if block["type"] == "tool_result":
                self._folders.pop(block["tool_use_id"], None)
                text, is_error = text_of(block.get("content")), bool(block.get("is_error"))
                await self.finish_call(block["tool_use_id"], text, is_error)

    def _take_retry(self, retry: Json) -> None:
        # It would try for minutes. The first may only be a token that needs renewing.
        if retry.get("error_status") == 401 and retry.get("attempt", 0) > 1:
            raise ProgramError(_LOGGED_OUT)
        self.host.warn(f"Claude Code tries again ({retry.get('attempt')}): {retry.get('error')}")

    def _warn_of_failed_servers(self, servers: list[Json]) -> None:
        for server in servers:
            if server.get("status") == "failed" and server["name"] in self.setup.mcp_servers:
                self.host.warn(f"Claude Code could not start the MCP server {server['name']}.")

    async def _take_end(self, result: Json) -> None:
        await self._meter.take_totals(result.get("modelUsage") or {})
        if result.get("is_error"):
            said = one_line(str(result.get("result") or " ".join(result.get("errors", []))), 600)
            if "No conversation found" in said:
                raise SessionLostError("Claude Code no longer has the conversation.")
            raise ProgramError(f"Claude Code failed: {said or result.get('subtype')}")
        if not self._unread:  # or it begins another turn for those
            self._is_in_turn = False
            self._is_done.set()

    async def _answer(self, key: str, request: Json) -> None:
        answer: Json = {"subtype": "success", "request_id": key}
        if request["subtype"] == "hook_callback":
            answer["response"] = await self._before_call(request["input"])
        elif request["subtype"] == "can_use_tool":
            answer["response"] = await self._may_use(request)
        else:
            answer |= {"subtype": "error", "error": f"ketch does not offer {request['subtype']}"}
        self.send({"type": "control_response", "response": answer})
        self._asking.pop(key, None)

    async def _before_call(self, about: Json) -> Json:
        call_id, name = about["tool_use_id"], about["tool_name"]
        folder = self._folders[call_id] = about.get("cwd")
        call = call_of(call_id, name, about["tool_input"], folder)
        await self.start_call(call)
        permit = await self.host.permit(call)
        if permit.is_allowed and name == "AskUserQuestion":
            return {}  # its questions come with the request that follows
        decision = {"hookEventName": "PreToolUse", "permissionDecisionReason": permit.reason}
        decision["permissionDecision"] = "allow" if permit.is_allowed else "deny"
        return {"hookSpecificOutput": decision}

    async def _may_use(self, request: Json) -> Json:
        call_id, name, given = request["tool_use_id"], request["tool_name"], request["input"]
        permit = await self.host.permit(call_of(call_id, name, given, self._folders.get(call_id)))
        if not permit.is_allowed:
            return {"behavior": "deny", "message": permit.reason}
        if name != "AskUserQuestion":
            return {"behavior": "allow", "updatedInput": given}
        answers = {}
        for each in given["questions"]:
            options = [option["label"] for option in each.get("options", [])]
            answers[each["question"]] = await self.host.ask(each["question"], options)
            if answers[each["question"]] is None:
                return {"behavior": "deny", "message": "Nobody answered. Use your own judgement."}
        return {"behavior": "allow", "updatedInput": given | {"answers": answers}}
