from typing import Literal

import msgspec

from ketch.engine.events import ApprovalRequest, PermissionDenial
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import Before
from ketch.engine.tools import Invocation
from ketch.errors import ToolError
from ketch.store.ledger import new_id
from ketch.text import well_formed

_MODE_KEY = "safety.mode"
_MODE_NOTES = {
    "plan": "Plan mode: only read. Propose changes; do not make them.",
    "deny": "Tools are off. Answer without calls.",
}
_GUARDED_FOLDERS = {".git", ".ketch"}


class Verdict(msgspec.Struct, frozen=True):
    behavior: Literal["allow", "ask", "deny"]
    reason: str = ""


async def start(runtime: Runtime) -> None:
    gate = _Gate(runtime)
    runtime.tools.add_before(Before.PERMISSION, gate.check)
    runtime.seams.turn_openers.append(gate.announce_mode)


class _Gate:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def announce_mode(self) -> None:
        runtime = self._runtime
        note = _MODE_NOTES.get(runtime.settings.permission_mode, "")
        if note != (runtime.conversation.recall(_MODE_KEY, str) or ""):
            runtime.tell_model(note or "The earlier limit on tools is lifted.")
            runtime.remember_with_note(_MODE_KEY, note)

    async def check(self, call: Invocation) -> None:
        runtime = self._runtime
        verdict = self._judge(call)
        if verdict.behavior == "allow":
            return
        reason = well_formed(verdict.reason)
        if verdict.behavior == "ask" and not runtime.approvals.is_attended:
            runtime.turn.lacked_approval = True
            reason = f"{reason}, and nobody is here to approve it"
        elif verdict.behavior == "ask":
            summary = well_formed(call.access.summary)
            answer = await runtime.approvals.ask(
                ApprovalRequest(new_id(), call.id, call.tool.name, call.input, summary, reason)
            )
            if answer.allow:
                return
            reason = f"the user declined: {answer.reason}" if answer.reason else "the user declined"
        runtime.turn.denials.append(PermissionDenial(call.tool.name, call.id, call.input, reason))
        raise ToolError(f"Refused: {reason}.")

    def _judge(self, call: Invocation) -> Verdict:
        settings, workspace = self._runtime.settings, self._runtime.workspace
        tool, access, mode = call.tool, call.access, settings.permission_mode
        if tool.name in settings.deny_tools:
            return Verdict("deny", f"{tool.name} is in denyTools")
        if mode == "deny" or (mode == "plan" and not (tool.read_only or tool.internal)):
            return Verdict("deny", f"the permission mode is {mode}")
        if mode == "bypassPermissions" or tool.internal:
            return Verdict("allow")
        reads = [path for path in access.reads if not self._runtime.outputs.holds(path)]
        for path in [*reads, *access.writes]:
            if not workspace.contains(path):
                return Verdict("ask", f"{path} is outside the project")
        if tool.read_only:
            return Verdict("allow")
        if access.writes and mode in ("acceptEdits", "auto"):
            if any(_GUARDED_FOLDERS & set(path.parts) for path in access.writes):
                return Verdict("ask", "it changes git's or ketch's own files")
            return Verdict("allow")
        return Verdict("ask", f"{tool.name} needs approval in {mode} mode")
