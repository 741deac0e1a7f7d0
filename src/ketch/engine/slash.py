"""Slash commands. Features declare them here, and every front end runs them the same way."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable

import msgspec
from msgspec.structs import replace

from ketch.engine.bus import EventBus
from ketch.engine.events import CommandFinished, RunCommand, TextFormat
from ketch.errors import KetchError, UsageError
from ketch.text import did_you_mean, well_formed

log = logging.getLogger(__name__)
INTERRUPTED = "Interrupted."


class Output(msgspec.Struct, frozen=True):
    """What a command gives. docs/events.md explains the fields, under command_finished."""

    text: str = ""
    format: TextFormat = "text"
    open_session: str | None = None
    draft: str | None = None
    history_changed: bool = False
    # Sent as the person's next message.
    prompt: str | None = None


class CommandInfo(msgspec.Struct, frozen=True):
    name: str
    summary: str
    # Without one, it takes no arguments.
    usage: str = ""
    aliases: tuple[str, ...] = ()
    # Its output is something to look at and put away, and no part of the conversation.
    is_panel: bool = False
    # It runs only between turns, and no turn starts while it runs.
    needs_idle: bool = False


class SlashCommand(msgspec.Struct, frozen=True):
    info: CommandInfo
    # Takes the rest of the line.
    run: Callable[[str], Awaitable[Output]]


Source = Callable[[], Iterable[SlashCommand]]


def split(line: str) -> tuple[str, str]:
    """A line's command name and its argument."""
    name, rest = first_word(line.strip().removeprefix("/"))
    return name.lower(), rest


def first_word(text: str) -> tuple[str, str]:
    """The first word, and all after it."""
    word, *rest = text.split(maxsplit=1) or [""]
    return word, "".join(rest)


def leading_flag(argument: str, flag: str) -> tuple[bool, str]:
    """Whether the argument starts with this flag, and the argument without it."""
    word, rest = first_word(argument)
    return (True, rest) if word == flag else (False, argument)


class SlashCommands:
    def __init__(self, bus: EventBus) -> None:
        self._bus = bus
        # Called in a thread, when commands are first needed, since they import their code.
        self.sources: list[Source] = []
        # Commands that come and go, such as skills. They lose a name to those of `sources`.
        self.live_sources: list[Callable[[], Awaitable[list[SlashCommand]]]] = []
        # Each is given a name that is unknown, and may wait for a live source to bring it.
        self.awaiters: list[Callable[[str], Awaitable[None]]] = []
        # Starts a turn, or steers the one that runs. The session sets it.
        self.submit: Callable[[str], None] | None = None
        # Awaited before a command that needs an idle session.
        self.settlers: list[Callable[[], Awaitable[None]]] = []
        self._loading: asyncio.Future[list[SlashCommand]] | None = None
        self._running: set[asyncio.Task[None]] = set()
        self.holds_session = False

    async def all(self) -> list[SlashCommand]:
        if self._loading is None:
            loop = asyncio.get_running_loop()
            self._loading = loop.run_in_executor(None, self._load)
        commands = list(await asyncio.shield(self._loading))
        taken = {name for each in commands for name in (each.info.name, *each.info.aliases)}
        for source in self.live_sources:
            for command in await source():
                names = (command.info.name, *command.info.aliases)
                if free := [name for name in names if name not in taken]:
                    taken.update(free)
                    info = replace(command.info, name=free[0], aliases=tuple(free[1:]))
                    commands.append(SlashCommand(info, command.run))
        return commands

    def start(self, command: RunCommand, is_busy: Callable[[], bool]) -> None:
        task = asyncio.create_task(self._run(command, is_busy))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    def cancel(self) -> None:
        for task in self._running:
            # Soon and not now, so that one that has yet to start still reports its end.
            asyncio.get_running_loop().call_soon(task.cancel)

    async def stop(self) -> None:
        self.cancel()
        if self._running:
            await asyncio.wait(self._running)

    def _load(self) -> list[SlashCommand]:
        return [command for source in self.sources for command in source()]

    async def find(self, name: str) -> SlashCommand:
        if found := _named(await self.all(), name):
            return found
        for wait_for in self.awaiters:
            await wait_for(name)
        commands = await self.all()
        if found := _named(commands, name):
            return found
        hint = did_you_mean(f"/{name}", [f"/{command.info.name}" for command in commands])
        raise UsageError(f"There is no command /{name}.{hint or ' /help lists them.'}")

    async def _run(self, request: RunCommand, is_busy: Callable[[], bool]) -> None:
        name, argument = split(well_formed(request.line))
        finished = CommandFinished(request.command_id, name)
        try:
            command = await self.find(name)
            output = await self._carry_out(command, argument, is_busy)
            fields = msgspec.structs.asdict(output)
            if fields.pop("prompt") and output.prompt and self.submit:
                self.submit(output.prompt)
                fields["starts_turn"] = True
            finished = CommandFinished(request.command_id, command.info.name, **fields)
            finished.text = well_formed(output.text)
            finished.is_panel = command.info.is_panel
        except asyncio.CancelledError:
            finished.error = INTERRUPTED
        except (KetchError, OSError) as error:
            finished.error = well_formed(str(error))
            finished.is_usage_error = isinstance(error, UsageError)
        except Exception as error:
            log.exception("The command /%s crashed", name)
            finished.error = f"/{name} failed: {error!r}"
        self._bus.emit(finished)

    async def _carry_out(
        self, command: SlashCommand, argument: str, is_busy: Callable[[], bool]
    ) -> Output:
        if argument and not command.info.usage:
            raise UsageError(f"/{command.info.name} takes no arguments.")
        if not command.info.needs_idle:
            return await command.run(argument)
        if is_busy():
            raise UsageError(f"/{command.info.name} must wait: the agent is working.")
        if self.holds_session:
            raise UsageError(f"/{command.info.name} must wait: another command is running.")
        self.holds_session = True
        try:
            for settle in self.settlers:
                await settle()
            return await command.run(argument)
        finally:
            self.holds_session = False


def _named(commands: list[SlashCommand], name: str) -> SlashCommand | None:
    return next((each for each in commands if name in (each.info.name, *each.info.aliases)), None)
