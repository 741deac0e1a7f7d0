"""Keep a worker running for each of a session's agents that has work."""

import asyncio
from collections.abc import Iterable, Sequence

from ketch.engine.events import ModeChanged, SetMode
from ketch.engine.runtime import Runtime
from ketch.engine.worktrees import Worktree
from ketch.features.teams.backends.choosing import Backends
from ketch.features.teams.bells import Bell
from ketch.features.teams.books.records import Agent
from ketch.features.teams.desk import Desk
from ketch.features.teams.git import tidying
from ketch.features.teams.git.line import Line
from ketch.features.teams.run import Run

DRAIN_SECONDS = 5


class Supervisor:
    def __init__(self, runtime: Runtime, desk: Desk, line: Line, bell: Bell) -> None:
        self._runtime = runtime
        self._desk = desk
        self._line = line
        self._bell = bell
        self._tidying: set[str] = set()
        self._backends = Backends(runtime)
        self._runs: dict[str, tuple[Run, asyncio.Task[None]]] = {}
        self._following: asyncio.Task[None] | None = None

    def keep_running(self, agents: Iterable[Agent]) -> None:
        for agent in agents:
            if agent.id not in self._runs and agent.id not in self._tidying:
                self._start(agent)

    async def await_end(self, agents: Iterable[Agent], seconds: float = DRAIN_SECONDS) -> None:
        tasks = [self._runs[agent.id][1] for agent in agents if agent.id in self._runs]
        if tasks:
            await asyncio.wait(tasks, timeout=seconds)

    async def drain(self, agents: Sequence[Agent]) -> None:
        """Wait for the workers of agents that have been shut down, and kill those that linger."""
        await self.await_end(agents)
        for agent in agents:
            if agent.id in self._runs:
                self._runs[agent.id][0].kill()
        await self.await_end(agents, seconds=1)

    async def tidy(self, agent_id: str) -> str | None:
        """Remove the worktree of an agent that is through. Returns why it is kept, if it is."""
        if agent_id in self._runs:
            return "its agent is still running"
        return await self._tidy(agent_id)

    async def tidy_line(self) -> None:
        runtime = self._runtime
        async with self._line.moving:  # or an agent that starts now could find it gone
            lead = runtime.conversation.id
            await tidying.remove_lines(runtime.workspace, runtime.config.paths, self._desk, lead)

    async def _tidy(self, agent_id: str) -> str | None:
        self._tidying.add(agent_id)
        try:
            agent = await self._desk.read(lambda books: books.agents[agent_id])
            if not agent.worktree or not agent.is_through:
                return None
            worktree = Worktree.named(agent.worktree, self._runtime.config.paths)
            workspace, lead = self._runtime.workspace, self._runtime.conversation.id
            now = await self._line.advance()
            obstacle = await tidying.remove_worktree(
                workspace, self._desk, agent, worktree, lead, now
            )
            if obstacle is None:
                await self._runtime.announce("WorktreeRemove", worktree.hook_details)
                await self.tidy_line()
            return obstacle
        finally:
            self._tidying.discard(agent_id)
            self._bell.ring()

    async def _follow(self, run: Run, agent: Agent) -> None:
        await run.follow(self._backends, self._line)
        if not agent.team:
            await self._tidy(agent.id)

    async def close(self) -> None:
        """Their turns stay open in the books, for a resumed session to go on with."""
        tasks = [task for _, task in self._runs.values()]
        if self._following is not None:
            tasks.append(self._following)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _start(self, agent: Agent) -> None:
        bus = self._runtime.bus
        self._following = self._following or asyncio.create_task(self._pass_on_modes(bus.last_seq))
        run = Run(self._runtime, self._desk, agent)
        task = asyncio.create_task(self._follow(run, agent))
        self._runs[agent.id] = (run, task)

        def forget(done: asyncio.Task[None]) -> None:
            if not done.cancelled() and (error := done.exception()):
                # The books could not be told, so it stays listed, and is not started in a loop.
                self._runtime.warn(f"{agent.address} has stopped until ketch is resumed: {error}")
            else:
                del self._runs[agent.id]
                self._bell.ring()

        task.add_done_callback(forget)

    async def _pass_on_modes(self, after: int) -> None:
        async for event in self._runtime.bus.follow(after):
            if isinstance(event, ModeChanged):
                for run, _ in self._runs.values():
                    run.send(SetMode(self._runtime.mode))
