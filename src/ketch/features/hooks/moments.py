"""Where each event fires, and what a hook's answer does there."""

import asyncio
from collections.abc import Coroutine
from typing import Any

import msgspec

from ketch.config.settings import HookEvent
from ketch.engine import events
from ketch.engine.runtime import Runtime, Summary
from ketch.engine.toolpath import After, Before
from ketch.engine.tools import Decision, Invocation, ToolResult
from ketch.errors import KetchError, ToolError
from ketch.features.hooks import watching
from ketch.features.hooks.dispatch import LINGER_SECONDS, Dispatcher, HookStopError, Occasion
from ketch.features.hooks.running import Outcome
from ketch.text import well_formed

MAX_SEND_BACKS = 5


class Moments:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._hooks = Dispatcher(runtime)
        self._cwd = runtime.workspace.cwd
        self._closing = asyncio.Event()

    async def attach(self) -> None:
        runtime, hooks = self._runtime, self._hooks
        runtime.tools.add_before(Before.HOOKS, self._before_call)
        runtime.tools.add_after(After.HOOKS, self._after_call)
        runtime.seams.summary_watchers.append(self._around_summary)
        runtime.seams.announcers.append(self._announce)
        runtime.cleanup.push_async_callback(hooks.close)
        if runtime.launch.worker is None:
            await self._attach_to_session()

    async def _announce(self, event: HookEvent, details: dict[str, str]) -> None:
        await self._hooks.notify(Occasion(event, details, details.get("agent_type", "")))

    async def _attach_to_session(self) -> None:
        """These are about the person's session, and do not fire again for each of its agents."""
        runtime, hooks = self._runtime, self._hooks
        runtime.seams.prompt_guards.append(self._guard_prompt)
        runtime.seams.stop_checks.append(self._before_stopping)
        source = "resume" if runtime.conversation.entries else "startup"
        await hooks.notify(Occasion("SessionStart", {"source": source}, source))
        ending = Occasion("SessionEnd", {"reason": "other"}, "other")
        runtime.cleanup.push_async_callback(hooks.notify, ending)
        if hooks.groups("Notification"):
            self._keep_running(self._notify_of_requests(runtime.bus.last_seq), grace=0)
        for watch in await watching.start(runtime, hooks, self._closing):
            self._keep_running(watch, grace=LINGER_SECONDS)

    def _keep_running(self, work: Coroutine[Any, Any, None], grace: float) -> None:
        task = asyncio.create_task(work)

        async def stop() -> None:
            self._closing.set()
            try:
                await asyncio.wait([task], timeout=grace)
            finally:
                task.cancel()
            await asyncio.wait([task])
            if not task.cancelled():
                task.result()

        self._runtime.cleanup.push_async_callback(stop)

    async def _before_call(self, call: Invocation) -> None:
        try:
            await self._consult(call)
        except HookStopError as stop:
            call.decision = Decision("deny", "hook", str(stop))
            raise

    async def _consult(self, call: Invocation) -> None:
        occasion = Occasion("PreToolUse", _about(call), call.tool.name)
        async for outcome in self._hooks.fire(occasion):
            problem = outcome.failure or outcome.objection or self._rewrite(call, outcome)
            if problem:
                self._hooks.report(occasion, outcome, outcome.failure)
                self._block(call, f"the hook {outcome.name} blocked it: {problem}")
            occasion.details = _about(call)
            specific = outcome.said.hook_specific_output
            wish = specific.permission_decision or (outcome.said.decision and "allow")
            if wish and (call.decision is None or call.decision.behavior != "ask"):
                reason = specific.permission_decision_reason or outcome.said.reason
                call.decision = Decision(wish, "hook", reason or f"the hook {outcome.name} says so")

    def _rewrite(self, call: Invocation, outcome: Outcome) -> str | None:
        changed = outcome.said.hook_specific_output.updated_input
        if changed is None or call.input | changed == call.input:
            return None
        try:
            self._runtime.tools.rewrite(call, call.input | changed)
        except (ToolError, OSError) as error:
            return f"its updatedInput cannot be used. {error}"
        if call.decision is not None and call.decision.behavior == "allow":
            call.decision = None  # an earlier hook allowed another call than this
        return None

    def _block(self, call: Invocation, reason: str) -> None:
        reason = well_formed(self._runtime.secrets.redact(reason))
        call.decision = Decision("deny", "hook", reason)
        denial = events.PermissionDenial(call.tool.name, call.id, call.input, reason)
        self._runtime.turn.denials.append(denial)
        raise ToolError(f"Refused: {reason}")

    async def _after_call(self, call: Invocation, result: ToolResult) -> ToolResult:
        event: HookEvent = "PostToolUseFailure" if result.is_error else "PostToolUse"
        text = well_formed(result.text)
        response = {"output": text, "stdout": text, "stderr": "", "success": not result.is_error}
        details = {"error": text} if result.is_error else {"tool_response": response}
        occasion = Occasion(event, _about(call) | details, call.tool.name)
        async for outcome in self._hooks.fire(occasion):
            self._hooks.report(occasion, outcome, outcome.failure)
            if outcome.objection:
                text += f"\n[The hook {outcome.name} says: {outcome.objection}]"
        old, self._cwd = self._cwd, self._runtime.workspace.cwd
        if old != self._cwd:
            folders = {"old_cwd": well_formed(str(old)), "new_cwd": well_formed(str(self._cwd))}
            await self._hooks.notify(Occasion("CwdChanged", folders))
        return msgspec.structs.replace(result, text=text)

    async def _guard_prompt(self, prompt: str) -> None:
        occasion = Occasion("UserPromptSubmit", {"prompt": prompt})
        async for outcome in self._hooks.fire(occasion):
            self._hooks.report(occasion, outcome, outcome.failure)
            if outcome.objection:
                refusal = f"The hook {outcome.name} blocked the prompt: {outcome.objection}"
                raise KetchError(self._runtime.secrets.redact(refusal))
            self._hooks.tell_model(occasion, outcome, outcome.text)

    async def _before_stopping(self) -> str | None:
        turn = self._runtime.turn
        times = turn.send_backs.get("hooks", 0)
        details = {"stop_hook_active": times > 0, "last_assistant_message": turn.answer}
        occasion = Occasion("Stop", details)
        objections = []
        goes_on = True
        async for outcome in self._hooks.fire(occasion):
            self._hooks.report(occasion, outcome, outcome.failure)
            goes_on &= outcome.said.goes_on
            if outcome.objection:
                objections.append(self._runtime.secrets.redact(outcome.objection))
        if not objections or not goes_on:
            return None
        if times >= MAX_SEND_BACKS:
            self._runtime.warn(f"A Stop hook still objects after {times} tries: {objections[0]}")
            return None
        turn.send_backs["hooks"] = times + 1
        return "\n".join(["The user's Stop hook sends you back to work:", *objections])

    async def _around_summary(self, summary: Summary) -> None:
        trigger = "manual" if summary.was_asked_for else "auto"
        details = {"trigger": trigger, "custom_instructions": summary.focus}
        if summary.text is None:
            await self._hooks.notify(Occasion("PreCompact", details, trigger))
        else:
            details["compact_summary"] = summary.text
            await self._hooks.notify(Occasion("PostCompact", details, trigger))

    async def _notify_of_requests(self, after: int) -> None:
        async for event in self._runtime.bus.follow(after):
            match event:
                case events.ApprovalRequest():
                    kind, message = "permission_prompt", f"ketch asks to use {event.tool}"
                case events.PlanRequest():
                    kind, message = "permission_prompt", "ketch has a plan for you to review"
                case events.QuestionRequest():
                    kind, message = "elicitation_dialog", event.question
                case events.Result() if self._runtime.approvals.can_ask(events.QuestionRequest):
                    kind, message = "idle_prompt", "ketch is waiting for you"
                case _:
                    continue
            details = {"notification_type": kind, "title": "ketch", "message": message}
            await self._hooks.notify(Occasion("Notification", details, kind))


def _about(call: Invocation) -> dict[str, Any]:
    details = {"tool_name": call.tool.name, "tool_use_id": call.id, "tool_input": call.input}
    paths = [*call.access.writes, *call.access.reads]
    if paths and "file_path" in call.input:
        # Hooks that were written for Claude Code expect an absolute path.
        file_path = {"file_path": well_formed(str(paths[0]))}
        details |= file_path | {"tool_input": call.input | file_path}
    return details
