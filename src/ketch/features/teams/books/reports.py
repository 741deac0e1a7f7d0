"""The parts of what ketch tells a parent about its agent."""

from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import Agent


def tell_parent(books: Books, agent: Agent, letter: Letter) -> None:
    """As the result of the call that waits for it, or else as mail that wakes."""
    letter.call_id, letter.wakes = agent.call_id, not agent.call_id
    agent.call_id = ""
    books.post(agent.id, agent.parent, letter)


def unmerged(books: Books, agent: Agent) -> str:
    holders = [each for each in (agent, *books.descendants(agent.id)) if each.has_unmerged_work]
    names = [books.name_of(each.id, agent.parent) for each in holders]
    return " ".join(f"MergeWork {name} brings in its worktree's changes." for name in names)


def joined(lines: list[str]) -> str:
    return "\n".join(filter(None, lines))
