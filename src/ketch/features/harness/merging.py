"""Bring a step's work in from its agents' worktrees."""

from ketch.features.harness import staffing
from ketch.features.harness.graph import MAX_ROUNDS
from ketch.features.harness.jobs import JobFailedError, Jobs
from ketch.features.teams.books.books import Books
from ketch.features.teams.crew import Crew
from ketch.text import one_line


async def merge(crew: Crew, jobs: Jobs, agent_id: str) -> None:
    """MergeWork itself sends a conflict or a failed check back to the agent."""

    def revive_if_needed(books: Books) -> None:
        """One that was stopped with its run could not be sent a conflict."""
        if books.agents[agent_id].has_unmerged_work:
            staffing.revive(books, agent_id)

    def latest_letter(books: Books) -> int:
        letter = books.mail.latest(crew.id, agent_id)
        return letter.position if letter else 0

    await crew.desk.change(revive_if_needed)
    for _ in range(MAX_ROUNDS):
        await jobs.await_rest(agent_id)
        agent = await crew.desk.read(lambda books: books.agents[agent_id])
        if not agent.has_unmerged_work:
            return
        before = await crew.desk.read(latest_letter)
        async with jobs.merging:
            result = await crew.runtime.tools.run_aside("MergeWork", {"name": agent.address})
        if not result.is_error:
            return
        if before == await crew.desk.read(latest_letter):
            break  # it is nothing that the agent could mend
    await jobs.await_rest(agent_id)
    raise JobFailedError(f"{agent.name}'s work is not merged. {one_line(result.text, 400)}")
