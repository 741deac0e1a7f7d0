"""Put each of Claude Code's calls to ketch. One that needs a person becomes a dialog as well."""

import asyncio
import os
from pathlib import Path, PurePath

import msgspec

from ketch.features.external.piped.claude_calls import call_of
from ketch.features.external.program import Call, Host, Permit
from ketch.features.external.screen.dialogs import Dialog, squeezed
from ketch.features.external.screen.journal import Journal, Record, Verdict

# Rules have decided by then. What takes longer is most likely waiting for a person.
_VERDICT_SECONDS = 1
_RESULT_CHARACTERS = 20_000
# Each has a dialog of its own, or only narrows what Claude Code may do.
_NOT_JUDGED = ("AskUserQuestion", "EnterPlanMode", "ExitPlanMode")
# How the ids begin that ketch makes up, for calls that no hook has announced.
_OWN_ID = "screen_"


class Case(msgspec.Struct):
    call: Call
    deciding: asyncio.Task[Permit] | None = None
    # A dialog for it is on the screen, or about to be.
    is_asked: bool = False


class Judge:
    def __init__(self, host: Host, journal: Journal, plans: Path) -> None:
        self._host = host
        self._journal = journal
        self._plans = plans
        self._cases: dict[str, Case] = {}
        self._is_judging = False
        # The latest that Claude Code has asked to have approved.
        self.plan = ""

    async def begin(self) -> None:
        self._is_judging = True
        await asyncio.to_thread(self._journal.set_judging, True)

    async def end(self) -> None:
        """From now on, what a person has it do is between them."""
        self._is_judging = False
        cases, self._cases = self._cases, {}
        await _cancel([case.deciding for case in cases.values() if case.deciding])
        await asyncio.to_thread(self._journal.set_judging, False)

    async def take(self, record: Record) -> None:
        if not self._is_judging:
            return
        match record.hook_event_name:
            case "PreToolUse":
                await self._judge(record)
            case "PermissionRequest" if record.tool_name == "ExitPlanMode":
                self.plan = str(record.tool_input.get("plan", ""))
            case "PermissionRequest" if record.tool_name not in _NOT_JUDGED:
                self._asked_about(record).is_asked = True
            case "PostToolUse" if record.tool_use_id in self._cases:
                await self._finish(record.tool_use_id, _text(record.tool_response), False)
            case "PostToolUseFailure" if record.tool_use_id in self._cases:
                await self._finish(record.tool_use_id, _text(record.error), True)

    def case_behind(self, dialog: Dialog) -> Case:
        """Unless that is beyond doubt, one of an unknown tool, which no rule allows."""
        shown = [each for each in self._cases.values() if _is_shown(each, dialog)]
        if shown and all(each.call.input == shown[0].call.input for each in shown):
            return shown[0]
        text = f"{dialog.subject}\n{dialog.question}".strip()
        return self._add(Call(id=_new_id(), tool=dialog.title, input={"shown": text}, summary=text))

    def has_twin(self, dialog: Dialog) -> bool:
        """The next dialog may then look just the same."""
        return sum(_is_shown(each, dialog) for each in self._cases.values()) > 1

    def decide(self, case: Case) -> asyncio.Task[Permit]:
        case.deciding = case.deciding or asyncio.create_task(self._permit(case.call))
        return case.deciding

    async def close(self, case: Case) -> None:
        """Its dialog has gone. If the pane was first, ketch's question goes too."""
        case.is_asked = False
        if case.deciding is not None and not case.deciding.done():
            await _cancel([case.deciding])
            await self._host.finish_call(case.call.id, "It was answered in the pane.")
        elif case.call.id.startswith(_OWN_ID) and case.call.id in self._cases:
            # No hook will tell of its result.
            await self._finish(case.call.id, "It was allowed.", False)

    async def _judge(self, record: Record) -> None:
        call = call_of(record.tool_use_id, record.tool_name, record.tool_input, record.cwd)
        if record.tool_name in _NOT_JUDGED or await asyncio.to_thread(self._writes_plan, call):
            await asyncio.to_thread(self._journal.answer, record, None)
            return
        case = self._add(call)
        deciding = self.decide(case)
        await asyncio.wait([deciding], timeout=_VERDICT_SECONDS)
        if deciding.done():
            permit = deciding.result()
            verdict: Verdict = "allow" if permit.is_allowed else "deny"
            await asyncio.to_thread(self._journal.answer, record, verdict, permit.reason)
        else:
            case.is_asked = True
            await asyncio.to_thread(self._journal.answer, record, "ask", "ketch asks too.")

    async def _permit(self, call: Call) -> Permit:
        permit = await self._host.permit(call)
        if not permit.is_allowed:
            await self._host.finish_call(call.id, permit.reason, is_error=True)
        return permit

    async def _finish(self, call_id: str, text: str, is_error: bool) -> None:
        case = self._cases.pop(call_id)
        if case.deciding is not None and not case.deciding.done():  # the pane was very quick
            await self.close(case)
        if case.deciding is not None and case.deciding.cancelled():
            await self._host.start_call(case.call)
        await self._host.finish_call(call_id, text[:_RESULT_CHARACTERS], is_error)

    def _asked_about(self, request: Record) -> Case:
        """A request comes without an id, and another hook may have changed its input."""
        call = call_of(_new_id(), request.tool_name, request.tool_input, request.cwd)
        same = (c for c in reversed(self._cases.values()) if c.call.input == call.input)
        return next((case for case in same if case.call.tool == call.tool), None) or self._add(call)

    def _add(self, call: Call) -> Case:
        self._cases[call.id] = Case(call)
        return self._cases[call.id]

    def _writes_plan(self, call: Call) -> bool:
        folders = [Path(os.path.realpath(path)).parent for path in call.writes]
        return folders == [self._plans.resolve()]


def _new_id() -> str:
    return f"{_OWN_ID}{os.urandom(6).hex()}"


async def _cancel(tasks: list[asyncio.Task[Permit]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)  # a failure was raised when it counted


def _is_shown(case: Case, dialog: Dialog) -> bool:
    call = case.call
    if not case.is_asked:
        return False
    if call.command is not None:
        return squeezed(call.command) == squeezed(dialog.subject)
    shown = squeezed(dialog.question if call.writes else dialog.subject + dialog.question)
    paths = call.writes or (call.reads if call.tool == "Read" else [])
    return all(squeezed(PurePath(path).name) in shown for path in paths)


def _text(response: object) -> str:
    match response:
        case None:
            return ""
        case str():
            return response
        case {"stdout": str(output), "stderr": str(errors)}:
            return f"{output}\n{errors}".strip()
        case {"file": {"content": str(content)}}:
            return content
        case {"filePath": str(path)}:  # with the whole file, before and after
            return f"Changed {path}."
    return msgspec.json.encode(response).decode()
