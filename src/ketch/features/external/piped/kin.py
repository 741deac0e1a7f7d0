"""The processes that a program has started, which must end with it and with ketch.

Programs put their commands in sessions of their own. Once the program has died, nothing leads to
those any more, so they are noted while it lives.
"""

import asyncio
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from ketch.engine import processes
from ketch.engine.family import Family
from ketch.engine.warden import WARDEN

_PAUSE_SECONDS = 0.5
_WAIT_SECONDS = 2


class Kin:
    def __init__(self, leader: int) -> None:
        self._leader = leader
        self._sessions: set[int] = set()
        self._next_look = 0.0
        WARDEN.watch(leader)

    async def follow(self) -> None:
        """Call it often while the program runs a command."""
        if time.monotonic() >= self._next_look:
            await self.look()

    async def look(self) -> None:
        self._next_look = time.monotonic() + _PAUSE_SECONDS
        parents = await asyncio.to_thread(_parents_in_proc) or await _parents_from_ps()
        sessions = _sessions_of(parents)
        below = {sessions[pid] for pid in _descendants(self._leader, parents) if pid in sessions}
        still_there = self._sessions & set(sessions.values())
        self._keep((below | still_there) - {self._leader})

    def let_go(self) -> None:
        """When its commands have finished, since their ids may then be reused."""
        self._keep(set())

    async def kill(self) -> None:
        """It returns once they are gone, or have had their time."""
        families = [Family(session) for session in (self._leader, *self._sessions)]
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_SECONDS):
                    # Again, as one may fork while it is killed.
                    while families := [each for each in families if each.send(signal.SIGKILL)]:  # noqa: ASYNC110
                        await asyncio.sleep(0.01)
        finally:
            self.let_go()
            WARDEN.forget(self._leader)

    def _keep(self, sessions: set[int]) -> None:
        for session in sessions - self._sessions:
            WARDEN.watch(session)
        for session in self._sessions - sessions:
            WARDEN.forget(session)
        self._sessions = sessions


def _descendants(leader: int, parents: dict[int, int]) -> list[int]:
    family = [leader]
    for pid in family:  # which grows
        family += [child for child, parent in parents.items() if parent == pid]
    return family[1:]


def _sessions_of(parents: dict[int, int]) -> dict[int, int]:
    sessions = {}
    for pid in parents:
        with suppress(OSError):  # it has ended meanwhile
            sessions[pid] = os.getsid(pid)
    return sessions


def _parents_in_proc() -> dict[int, int]:
    parents = {}
    for status in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # it has ended meanwhile
            fields = (status / "stat").read_bytes().rpartition(b")")[2].split()
            parents[int(status.name)] = int(fields[1])
    return parents


async def _parents_from_ps() -> dict[int, int]:
    with suppress(OSError):  # then only its own session is ended
        listed = await processes.run(["/bin/ps", "-Ao", "pid=,ppid="], Path("/"), {}, _WAIT_SECONDS)
        return {int(row[0]): int(row[1]) for row in map(str.split, listed.output.splitlines())}
    return {}
