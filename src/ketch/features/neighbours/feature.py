"""Every stored session but a worker listens on a socket, once its first request is on its way."""

import asyncio
import logging
from importlib import import_module
from typing import TYPE_CHECKING

from ketch.engine.entries import State
from ketch.engine.features import add_commands
from ketch.engine.runtime import Runtime
from ketch.errors import KetchError, UsageError
from ketch.features.teams.beyond import Beyond

if TYPE_CHECKING:
    from ketch.features.neighbours.door import Door, Terminal
    from ketch.features.neighbours.letterbox import Letterbox

log = logging.getLogger(__name__)
LETTER_KEY = "neighbours.letter"
_PACKAGE = "ketch.features.neighbours"
_HEAD_START_SECONDS = 0.15


async def start(runtime: Runtime) -> None:
    async def send(to: str, text: str) -> str | None:
        module = await asyncio.to_thread(import_module, f"{_PACKAGE}.outgoing")
        receipt: str | None = await module.send(runtime, to, text)
        return receipt

    async def listing() -> str:
        module = await asyncio.to_thread(import_module, f"{_PACKAGE}.outgoing")
        sentence: str = await module.listing(runtime)
        return sentence

    runtime.services[Beyond] = Beyond(send, listing)
    if runtime.launch.worker is None:
        runtime.services[Presence] = Presence(runtime)
        add_commands(runtime, f"{_PACKAGE}.commands")


def presence_of(runtime: Runtime) -> "Presence":
    presence: Presence = runtime.services[Presence]
    return presence


class Presence:
    """A session as the others find it."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        # Set by a front end that can move from one terminal to another.
        self.terminal: Terminal | None = None
        self.first_seq = runtime.bus.last_seq
        self._letterbox: Letterbox | None = None
        self._opening: asyncio.Task[Door] | None = None
        if any(isinstance(e, State) and e.key == LETTER_KEY for e in runtime.conversation.entries):
            self.letterbox().restore()
        if runtime.settings.session_persist:
            timer = asyncio.get_running_loop().call_later(_HEAD_START_SECONDS, self._begin)
            runtime.cleanup.callback(timer.cancel)

    def letterbox(self) -> "Letterbox":
        if self._letterbox is None:
            from ketch.features.neighbours.letterbox import Letterbox

            self._letterbox = Letterbox(self.runtime)
        return self._letterbox

    @property
    def hops(self) -> int:
        return self._letterbox.hops if self._letterbox else 0

    def stop_waking(self) -> None:
        if self._letterbox is not None:
            self._letterbox.stop_waking()

    async def require_reachable(self) -> None:
        """Raises if nobody could find the session."""
        if not self.runtime.settings.session_persist:
            raise UsageError("A session cannot be detached while sessionPersist is false.")
        await asyncio.shield(self._begin())

    def _begin(self) -> "asyncio.Task[Door]":
        if self._opening is None or (self._opening.done() and self._opening.exception()):
            self._opening = asyncio.create_task(self._open())
            self._opening.add_done_callback(_log_failure)
            # Only now, so that it closes first, and no message wakes a session that is ending.
            self.runtime.cleanup.push_async_callback(_close, self._opening)
        return self._opening

    async def _open(self) -> "Door":
        module = await asyncio.to_thread(import_module, f"{_PACKAGE}.door")
        door: Door = await module.Door.open(self)
        return door


async def _close(opening: "asyncio.Task[Door]") -> None:
    try:
        door = await opening
    except KetchError:
        return  # which has been logged
    await door.close()


def _log_failure(opening: "asyncio.Task[Door]") -> None:
    if not opening.cancelled() and (error := opening.exception()):
        log.warning("Other sessions cannot find this one. %s", error)
