import asyncio
from importlib import import_module

import msgspec

from ketch.config import guide_folders
from ketch.engine.events import Notice
from ketch.engine.features import promise_tools
from ketch.engine.runtime import Runtime
from ketch.engine.slash import SlashCommand
from ketch.features.teams.feature import Teams

_PACKAGE = "ketch.features.harness"


class Calling(msgspec.Struct):
    """What the person has called for, which the turn that follows runs."""

    name: str = ""
    input: str = ""
    guidance: str = ""
    # ketch, and not the model, is making the call.
    is_under_way: bool = False
    approves_plans: bool = False
    starts_afresh: bool = False
    # Set if the run has stopped at a plan that nobody could approve.
    lacked_approval: bool = False

    def clear(self) -> None:
        """So that a run which the model starts later has none of this."""
        self.name = self.input = self.guidance = ""
        self.approves_plans = self.starts_afresh = False
        self.is_under_way = self.lacked_approval = False


async def start(runtime: Runtime) -> None:
    if runtime.launch.worker is not None:
        return
    called = Calling()
    promise_tools(runtime, f"{_PACKAGE}.tool", {"Harness": ""}, called)

    async def commands() -> list[SlashCommand]:
        config = runtime.config
        if not await asyncio.to_thread(guide_folders.of_kind, "skills", config.paths, config.bare):
            return []
        module = await asyncio.to_thread(import_module, f"{_PACKAGE}.commands")
        found: list[SlashCommand] = await module.of_files(runtime, called)
        return found

    async def run_if_called() -> None:
        if called.name:
            await import_module(f"{_PACKAGE}.commands").run_called(runtime, called)

    runtime.seams.request_checks.insert(0, run_if_called)
    runtime.seams.turn_closers.append(called.clear)
    # Before the skills', as a harness's command takes the place of its skill's.
    runtime.commands.live_sources.insert(0, commands)
    if runtime.launch.is_interactive:
        await _name_unfinished(runtime)


async def _name_unfinished(runtime: Runtime) -> None:
    teams: Teams = runtime.services[Teams]
    if (crew := teams.opened) is not None:
        from ketch.features.harness import runs

        for name in await crew.desk.read(lambda books: runs.unfinished(books, crew.id)):
            runtime.bus.emit(Notice(runs.reminder(name)))
