"""Run a session's turns through a program, with the checks that the loop makes around them."""

import asyncio
import shutil
from pathlib import Path

import msgspec

from ketch.engine import calling, policies
from ketch.engine.opening import take_in_waiting_input
from ketch.engine.profiles import Profile
from ketch.engine.runtime import Runtime
from ketch.errors import UsageError
from ketch.features.external import preparing
from ketch.features.external.feeding import Feeder
from ketch.features.external.host import SessionHost
from ketch.features.external.outbox import Outbox
from ketch.features.external.program import Program, ProgramError, SessionLostError
from ketch.features.teams.crew import Crew
from ketch.llm.endpoint import Endpoint


class Runner:
    def __init__(self, runtime: Runtime, profile: Profile) -> None:
        self._runtime = runtime
        self._profile = profile
        self._outbox = Outbox(runtime, profile)
        self._host = SessionHost(runtime, self._outbox)
        self._program: Program | None = None
        self._scratch: Path | None = None
        # Where the program was started, and in which of its conversations.
        self._made_for: tuple[Path, str] | None = None

    def plug_in(self) -> None:
        runtime, provider = self._runtime, self._profile.provider
        if runtime.launch.team is not None:
            raise UsageError(
                f"{provider} runs the agent {self._profile.name}, and has no tools to lead a "
                "team with. Leave --team out, and give it the MCP server `ketch mcp serve`."
            )
        runtime.services[Runner] = self
        runtime.seams.turn_runner = self._run_turn
        runtime.seams.model_checks.append(self._refuse_other_models)
        runtime.seams.launchers[provider] = self._refuse_side_work
        runtime.cleanup.push_async_callback(self._close)

    async def _run_turn(self) -> None:
        runtime = self._runtime
        while True:
            await take_in_waiting_input(runtime)
            await calling.require_money(runtime)
            policies.require_allowance(runtime.settings, runtime.turn)
            for check in runtime.seams.request_checks:
                await check()
            try:
                await self._exchange()
            except SessionLostError as error:
                if self._outbox.session_id is None:
                    raise
                runtime.warn(f"{error} It starts anew, and is told what was said.")
                await self._outbox.forget_session()
                continue
            if await self._may_end():
                return

    async def _exchange(self) -> None:
        try:
            program = await self.opened()
            await self._give_turn(program)
        except Exception as error:
            if isinstance(error, ProgramError):  # which quotes what the program printed
                error.args = (self._runtime.secrets.redact(str(error)),)
            await self._close()
            raise
        finally:
            await self._host.leave_off()

    async def _give_turn(self, program: Program) -> None:
        batch = self._outbox.take_first()
        feeder = Feeder(self._runtime, self._outbox, program)
        running = asyncio.create_task(program.run_turn(batch.text, batch.images))
        feeding = asyncio.create_task(feeder.feed())
        try:
            await asyncio.wait([running, feeding], return_when=asyncio.FIRST_COMPLETED)
            if feeding.done():
                feeding.result()
            await running
            await self._outbox.confirm_first()
            feeder.stop()
            await feeding  # which may have yet to note that a steer was taken
        finally:
            running.cancel()
            feeding.cancel()
            await asyncio.gather(running, feeding, return_exceptions=True)
        await self._host.end_turn(is_whole=not self._outbox.has_news())

    async def _may_end(self) -> bool:
        runtime = self._runtime
        await take_in_waiting_input(runtime)
        if self._outbox.has_news():
            return False
        if crew := runtime.services.get(Crew):
            crew.holds_tasks = True  # it makes them through another process
        for check in runtime.seams.stop_checks:
            if objection := await check():
                runtime.tell_model(objection)
                break
        return not runtime.inbox

    async def opened(self) -> Program:
        runtime = self._runtime
        wanted = (runtime.workspace.cwd, self._outbox.thread)
        if self._program is None or self._made_for != wanted:
            await self._close()
            scratch = self._scratch = await asyncio.to_thread(preparing.make_scratch, runtime)
            resumed = self._outbox.session_id
            setup = await asyncio.to_thread(
                preparing.setup_of, runtime, self._profile, resumed, scratch
            )
            setup = msgspec.structs.replace(setup, counted_usd=self._outbox.counted_usd())
            kind = await asyncio.to_thread(preparing.kind_of, self._profile)
            self._host.calls.talks_back = setup.talks_back
            self._program, self._made_for = kind(setup, self._host), wanted
        return self._program

    async def _close(self) -> None:
        try:
            if self._program is not None:
                await self._program.close()
            self._program = None
        finally:
            if (scratch := self._scratch) is not None:
                self._scratch = None
                await asyncio.to_thread(shutil.rmtree, scratch, ignore_errors=True)

    def _refuse_other_models(self, endpoint: Endpoint) -> None:
        if endpoint.provider != self._profile.provider:
            raise UsageError(
                f"{self._profile.provider} runs this agent. Name another of its models with "
                "--model, or in the agent's file."
            )

    async def _refuse_side_work(self, _endpoint: Endpoint) -> Endpoint:
        raise UsageError(f"That needs a model of ketch's, and {self._profile.provider} runs here.")
