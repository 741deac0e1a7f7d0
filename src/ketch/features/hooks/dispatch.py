"""Choose the hooks for an event, and give each its input."""

import asyncio
import re
from collections.abc import AsyncIterator
from typing import Any, get_args

import msgspec

from ketch.config.settings import HookCommand, HookEvent, HookGroup, HookProfile
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError, UsageError
from ketch.features.hooks import running
from ketch.features.hooks.running import MAX_MESSAGE_CHARACTERS, Outcome
from ketch.text import well_formed

MAX_BACKGROUND_HOOKS = 64
LINGER_SECONDS = 5
_VARIABLES = {
    "KETCH_EVENT": "hook_event_name",
    "KETCH_TOOL_NAME": "tool_name",
    "KETCH_SESSION_ID": "session_id",
    "KETCH_MODEL": "model",
    "KETCH_TASK_ID": "task_id",
    "KETCH_WORKTREE_PATH": "worktree_path",
    "KETCH_CONFIG_KEY": "config_key",
    "KETCH_FILE_PATH": "file_path",
}
_UNMATCHED_EVENTS = (
    *("Stop", "UserPromptSubmit", "CwdChanged", "FileChanged", "TaskCreated", "TaskCompleted"),
)
_STOPPABLE_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit")


class HookStopError(KetchError):
    """A hook answered `continue: false`."""


class Occasion(msgspec.Struct):
    event: HookEvent
    # The event's own part of a hook's JSON input.
    details: dict[str, Any] = {}
    # What a matcher is tried on.
    subject: str = ""


class Dispatcher:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._background: set[asyncio.Task[None]] = set()
        for event, groups in runtime.settings.hooks.items():
            for group in groups:
                _matches(group, Occasion(event))  # a broken matcher fails now

    def groups(self, event: HookEvent) -> list[HookGroup]:
        return self._runtime.settings.hooks.get(event, [])

    async def fire(
        self, occasion: Occasion, groups: list[HookGroup] | None = None
    ) -> AsyncIterator[Outcome]:
        """Run the hooks in order. Each gets the details as they are when its turn comes."""
        for hook in self._chosen(occasion, groups or self.groups(occasion.event)):
            if hook.is_async:
                self._start(hook, occasion)
                continue
            outcome = await self._run(hook, occasion)
            if not outcome.said.goes_on and occasion.event in _STOPPABLE_EVENTS:
                reason = outcome.said.stop_reason or "it gave no reason"
                text = f"The hook {outcome.name} stopped the turn: {reason}"
                raise HookStopError(self._runtime.secrets.redact(text))
            yield outcome

    async def notify(self, occasion: Occasion, groups: list[HookGroup] | None = None) -> None:
        """For an event that nothing can object to."""
        async for outcome in self.fire(occasion, groups):
            self.report(occasion, outcome, outcome.failure or outcome.objection)
            if occasion.event == "SessionStart":
                self.tell_model(occasion, outcome, outcome.text)

    def report(self, occasion: Occasion, outcome: Outcome, problem: str | None) -> None:
        if problem:
            text = f"The {occasion.event} hook {outcome.name} failed: {problem}"
            self._runtime.warn(self._runtime.secrets.redact(text))

    def tell_model(self, occasion: Occasion, outcome: Outcome, text: str | None) -> None:
        if text:
            redacted = self._runtime.secrets.redact(text)[:MAX_MESSAGE_CHARACTERS]
            # What was said at the start holds for the session, so it outlasts a summary.
            topic = f"hook {outcome.name}" if occasion.event == "SessionStart" else ""
            self._runtime.tell_model(f"From the user's hook:\n{redacted}", topic)

    async def close(self) -> None:
        if self._background:
            _, late = await asyncio.wait(self._background, timeout=LINGER_SECONDS)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    def _chosen(self, occasion: Occasion, groups: list[HookGroup]) -> list[HookCommand]:
        profiles = get_args(HookProfile)
        active = profiles[: profiles.index(self._runtime.settings.hook_profile) + 1]
        hooks = [
            hook
            for group in groups
            for hook in group.hooks
            if _matches(group, occasion) and (hook.profile or group.profile or "minimal") in active
        ]
        return list(dict.fromkeys(hooks))

    def _start(self, hook: HookCommand, occasion: Occasion) -> None:
        async def in_background() -> None:
            outcome = await self._run(hook, occasion)
            self.report(occasion, outcome, outcome.failure or outcome.objection)

        if len(self._background) >= MAX_BACKGROUND_HOOKS:
            self._runtime.warn(f"Skipped an async hook, as {MAX_BACKGROUND_HOOKS} are running.")
            return
        task = asyncio.create_task(in_background())
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    async def _run(self, hook: HookCommand, occasion: Occasion) -> Outcome:
        runtime = self._runtime
        root, worker = runtime.workspace.root, runtime.launch.worker
        payload = {
            "hook_event_name": occasion.event,
            "session_id": runtime.conversation.id,
            "transcript_path": None,
            "cwd": well_formed(str(runtime.workspace.cwd)),
            "permission_mode": runtime.mode,
            "model": runtime.endpoint.name,
            **({"agent_id": worker.address, "agent_type": worker.agent_type} if worker else {}),
            **occasion.details,
        }
        facts = {name: str(payload.get(key, "")) for name, key in _VARIABLES.items()}
        environ = runtime.workspace.environ | {
            **facts,
            **{name.replace("KETCH_", "CLAUDIO_"): value for name, value in facts.items()},
            **dict.fromkeys(("KETCH_PROJECT_DIR", "CLAUDE_PROJECT_DIR"), str(root)),
        }
        outcome = await running.run(hook, msgspec.json.encode(payload), root, environ)
        if outcome.said.system_message:
            runtime.warn(runtime.secrets.redact(outcome.said.system_message))
        if occasion.event not in ("Stop", "SessionEnd"):
            self.tell_model(occasion, outcome, outcome.said.hook_specific_output.additional_context)
        return outcome


def _matches(group: HookGroup, occasion: Occasion) -> bool:
    if group.matcher in ("", "*") or occasion.event in _UNMATCHED_EVENTS:
        return True
    try:
        return re.fullmatch(group.matcher, occasion.subject) is not None
    except re.error as error:
        raise UsageError(
            f"hooks.{occasion.event}: the matcher {group.matcher!r} is not a regex ({error})."
        ) from error
