"""The Python API. The command line is built on it too."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from ketch import app
from ketch.config.paths import existing_folder
from ketch.config.settings import PermissionMode
from ketch.engine.approvals import Responders
from ketch.engine.callbacks import call_user_function
from ketch.engine.events import (
    Answer,
    ApprovalRequest,
    Cancel,
    Command,
    CommandFinished,
    Event,
    PlanRequest,
    Prompt,
    QuestionRequest,
    Request,
    Result,
    RunCommand,
    Steer,
)
from ketch.engine.runtime import Launch, Runtime
from ketch.engine.session import EngineSession
from ketch.engine.slash import CommandInfo
from ketch.engine.status import Status
from ketch.errors import KetchError, UsageError
from ketch.store.ledger import Ledger, new_id

Approver = Callable[[ApprovalRequest], bool | Awaitable[bool]]
Responder = Callable[[Request], Answer | Awaitable[Answer]]


class Session:
    """A conversation with the agent. Use it as `async with Session(...) as session`.

    docs/python.md describes each argument.
    """

    def __init__(
        self,
        *,
        cwd: str | Path | None = None,
        model: str | None = None,
        agent: str | None = None,
        resume: str | bool = False,
        fork: bool = False,
        permission_mode: PermissionMode | None = None,
        add_dirs: Sequence[str | Path] = (),
        settings: Mapping[str, object] | None = None,
        timeout: float | None = None,
        until: str | None = None,
        team: str | None = None,
        context: str | None = None,
        append_system_prompt: str | None = None,
        json_schema: dict[str, Any] | None = None,
        tools: Sequence[Callable[..., Any]] = (),
        approve: Approver | None = None,
        respond: Responder | None = None,
        interactive: bool = False,
        trust: bool = False,
        bare: bool = False,
    ) -> None:
        flags = dict(settings or {})
        named = {"model": model, "agent": agent, "permissionMode": permission_mode}
        flags |= {key: value for key, value in named.items() if value is not None}
        if add_dirs:
            folders = [str(existing_folder(path, Path(cwd or "."))) for path in add_dirs]
            earlier = flags.get("allowPaths", [])
            flags["allowPaths"] = [*earlier, *folders] if isinstance(earlier, list) else earlier
        self._options = app.Options(
            cwd=cwd,
            flags=flags,
            resume=resume,
            fork=fork,
            trust=trust,
            bare=bare,
            timeout=timeout,
            launch=Launch(
                context, append_system_prompt, json_schema, list(tools), until, team, interactive
            ),
            responders=_responders(approve, respond),
            listeners_answer=interactive,
        )
        self._exit = AsyncExitStack()
        self._opened: EngineSession | None = None
        self._is_open = False
        self._start_up_events = 0

    async def __aenter__(self) -> Self:
        if self._opened is not None:
            raise UsageError("A Session opens once. Make another with resume=session.id.")
        self._opened = await self._exit.enter_async_context(app.open_session(self._options))
        self._start_up_events = self._opened.runtime.bus.last_seq
        self._is_open = True
        return self

    async def __aexit__(self, *_exception: object) -> None:
        self._is_open = False
        await self._exit.aclose()

    @property
    def id(self) -> str:
        return self._engine.runtime.conversation.id

    @property
    def model(self) -> str:
        return self._engine.runtime.endpoint.name

    @property
    def mode(self) -> PermissionMode:
        return self._engine.runtime.mode

    async def prompt(self, text: str, *, images: Sequence[bytes] = ()) -> AsyncGenerator[Event]:
        """Run one turn and yield its events. The last is a Result, also when the turn fails."""
        after = self._send_and_mark(Prompt(text, list(images)))
        try:
            async for event in self.events(after):
                yield event
                if isinstance(event, Result):
                    return
        except asyncio.CancelledError:
            await self._engine.stop_turn()
            raise

    async def run(self, text: str, *, images: Sequence[bytes] = ()) -> Result:
        """Run one turn and return only its result."""
        results = [e async for e in self.prompt(text, images=images) if isinstance(e, Result)]
        return results[-1]

    async def command(self, line: str) -> AsyncGenerator[Event]:
        """Run a slash command, such as "/cost", and yield events up to its CommandFinished.

        If it starts a turn, as a skill does, they go on up to that turn's Result.
        """
        request = RunCommand(line, new_id())
        is_in_turn = False
        async for event in self.events(self._send_and_mark(request)):
            yield event
            if isinstance(event, CommandFinished) and event.command_id == request.command_id:
                is_in_turn = event.starts_turn
                if not is_in_turn:
                    return
            elif is_in_turn and isinstance(event, Result):
                return

    async def commands(self) -> list[CommandInfo]:
        return [command.info for command in await self._engine.runtime.commands.all()]

    async def status(self) -> Status:
        return await self._engine.runtime.status()

    def history(self) -> Iterator[Event]:
        """The conversation so far, as the events that a front end would have drawn it from."""
        from ketch.engine.replay import as_events

        return as_events(self._engine.runtime.conversation.entries[:], self.id)

    async def history_of(self, agent_session_id: str, latest: int = 200) -> list[Event]:
        """The same for one of `Status.agents`, from its latest messages."""
        from ketch.engine.replay import stored_events

        return await stored_events(Ledger(self._engine.runtime.database), agent_session_id, latest)

    def events(self, after: int = 0) -> AsyncGenerator[Event]:
        """Follow the events after a sequence number, until the session closes."""
        return self._engine.runtime.bus.follow(after)

    def send(self, command: Command) -> None:
        if not self._is_open:
            raise UsageError("The session is not open. Use it inside `async with`.")
        self._engine.send(command)

    def steer(self, text: str) -> None:
        self.send(Steer(text))

    def cancel(self) -> None:
        """Stop the running turn, if there is one."""
        if self._is_open:
            self.send(Cancel())

    def _send_and_mark(self, command: Command) -> int:
        """The sequence number to follow from. The first also takes in the start-up notices."""
        before = self._engine.runtime.bus.last_seq
        self.send(command)
        return 0 if before == self._start_up_events else before

    @property
    def _engine(self) -> EngineSession:
        if self._opened is None:
            raise UsageError("The session is not open. Use it inside `async with`.")
        return self._opened


def _responders(approve: Approver | None, respond: Responder | None) -> Responders:
    async def by_approve(request: Request) -> Answer:
        allowed = await _call_back("approve", approve, request)
        return Answer(request.request_id, allow=allowed is True)

    async def by_respond(request: Request) -> Answer:
        answer = await _call_back("respond", respond, request)
        if not isinstance(answer, Answer):
            raise KetchError(f"The respond callback must return an Answer, not {answer!r}.")
        return answer

    kinds: list[type[Request]] = [ApprovalRequest, PlanRequest, QuestionRequest]
    responders = dict.fromkeys(kinds if respond else [], by_respond)
    return responders | ({ApprovalRequest: by_approve} if approve else {})


async def _call_back(name: str, callback: Any, request: Request) -> object:
    try:
        return await call_user_function(callback, request)
    except Exception as error:
        raise KetchError(f"The {name} callback failed: {error!r}") from error


def runtime_of(session: Session) -> Runtime:
    """For ketch's own front ends. It is no part of the public API."""
    return session._engine.runtime


def with_provider(session: Session, provider: str | None) -> Session:
    """Before it opens, name the program that runs its leading agent. No part of the public API."""
    options = session._options
    session._options = replace(options, launch=replace(options.launch, provider=provider))
    return session
