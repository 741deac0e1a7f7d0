"""One session that an editor has open."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack

from acp import Client, RequestError, schema

from ketch.api import runtime_of
from ketch.engine.events import SetMode
from ketch.errors import UsageError
from ketch.events import Answer, ApprovalRequest, CommandFinished, QuestionRequest, Request
from ketch.features.cron.feature import host_jobs
from ketch.features.models.commands import model_choices
from ketch.frontends.acp import asking, buffers, content, controls, opening, stored
from ketch.frontends.acp.prompting import Prompting, require_success
from ketch.frontends.acp.relay import Relay
from ketch.frontends.acp.transcript import remark


class Chat:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._exit = AsyncExitStack()
        self._one_prompt = asyncio.Lock()
        self._prompting: Prompting | None = None

    async def open(
        self, flags: opening.Flags, wanted: opening.Wanted, files: schema.FileSystemCapabilities
    ) -> None:
        self.session = await asyncio.to_thread(opening.session, flags, wanted, self._respond)
        async with AsyncExitStack() as opened:
            await opened.enter_async_context(self.session)
            self._runtime = runtime = runtime_of(self.session)
            host_jobs(runtime, runtime.bus.emit)
            if files.read_text_file:
                may_write = bool(files.write_text_file)
                editor = buffers.ClientEditor(self._client, self.session.id, may_write)
                buffers.attach(runtime, editor)
            # Which one is in use changes, and the editor marks that itself.
            notes = {
                name: note.removeprefix("in use").removeprefix(" · ")
                for name, note in (await model_choices(runtime)).items()
            }
            self.relay = Relay(self._client, self.session, runtime.workspace, notes)
            self._exit = opened.pop_all()

    async def replay(self, cwd: str) -> None:
        project = self._runtime.config.paths.project
        if (await stored.paths_in(cwd)).project != project:
            raise UsageError(f"The session belongs to {project}.")
        self._require_idle()
        async with self._one_prompt:
            await self.relay.replay()

    async def close(self) -> None:
        self.cancel()
        async with self._one_prompt:
            await self._exit.aclose()

    async def prompt(self, blocks: Sequence[content.Block]) -> schema.StopReason:
        self._require_idle()
        self._prompting = prompting = Prompting(self.session, self.relay)
        try:
            async with self._one_prompt:  # a cancelled one may still be winding up
                given = await asyncio.to_thread(content.parse, blocks, self._runtime.secrets)
                return await prompting.run(given)
        except asyncio.CancelledError:
            self.session.cancel()
            raise
        finally:
            if self._prompting is prompting:
                self._prompting = None

    def cancel(self) -> None:
        if self._prompting is not None:
            self._prompting.is_cancelled = True
            self.session.cancel()

    async def configure(self, option: str, value: str | bool) -> None:
        if option not in (controls.MODE, controls.MODEL):
            raise UsageError(f"There is no option {option!r}. There are mode and model.")
        if not isinstance(value, str) or not value.strip():
            raise UsageError(f"Name a {option}.")
        if option == controls.MODE:
            self.session.send(SetMode(controls.mode_named(value)))
        else:
            *_, finished = [event async for event in self.session.command(f"/model {value}")]
            assert isinstance(finished, CommandFinished)
            require_success(finished)
        await self.relay.send_controls()

    def _require_idle(self) -> None:
        if self._prompting is not None and not self._prompting.is_cancelled:
            raise UsageError("A prompt is running. Cancel it, or wait for it to end.")

    async def _respond(self, request: Request) -> Answer:
        # The editor must know of a call before it is asked about it.
        await asyncio.shield(self.relay.catch_up(request.seq))
        if isinstance(request, QuestionRequest) and not request.options:
            return Answer(request.request_id, allow=False, reason=asking.IN_CHAT)
        dialog = asking.dialog(request, self.relay.folder_of(request.agent))
        call_id = dialog.call.tool_call_id
        if isinstance(request, ApprovalRequest):
            answer = await self._ask(request, dialog)
            if answer.allow:
                running = schema.ToolCallProgress(tool_call_id=call_id, status="in_progress")
                await self.relay.send(running)
            return answer
        # No call of the model's stands for a plan or a question, so each gets one of its own.
        await self.relay.send(schema.ToolCallStart(**dict(dialog.call)))
        ending = schema.ToolCallProgress(tool_call_id=call_id, status="failed")
        try:
            answer = await self._ask(request, dialog)
            ending.status = "completed" if answer.allow else "failed"
            return answer
        finally:
            await self.relay.send(ending)

    async def _ask(self, request: Request, dialog: asking.Dialog) -> Answer:
        """Anything but one of the choices is a refusal."""
        refusal = Answer(request.request_id, allow=False)
        options = [choice.option() for choice in dialog.choices]
        try:
            response = await self._client.request_permission(self.session.id, dialog.call, options)
        except (RequestError, ValueError) as error:
            await self.relay.send(remark(f"Refused, as the editor could not ask you: {error}"))
            return refusal
        if isinstance(response.outcome, schema.DeniedOutcome):
            self.cancel()  # the notification that says so may still be on its way
            return refusal
        answers = {choice.id: choice.answer for choice in dialog.choices}
        return answers.get(response.outcome.option_id, refusal)
