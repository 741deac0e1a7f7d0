"""Add teams and agents to the books."""

from collections.abc import Sequence

import msgspec

from ketch.errors import ToolError
from ketch.features.teams.books import endings
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.records import Agent, Team
from ketch.store.ledger import new_id
from ketch.text import one_line, well_formed

MAX_MEMBERS = 256


def create_team(
    books: Books, lead: str, name: str, description: str = "", purpose: str = ""
) -> Team:
    if any(team.name == name for team in books.teams_led_by(lead)):
        raise ToolError(f"You lead a team {name} already. Choose another name, or TeamDelete it.")
    team = Team(id=new_id(), lead=lead, name=name, purpose=purpose)
    team.description = one_line(well_formed(description), 500)
    books.teams.add(team)
    board = books.board_of(lead)
    # Those of this turn become its own. Earlier ones are the lead's to-dos.
    for task in [] if purpose else board.held(lead):
        if not task.team:
            task.team, task.step_of = team.id, ""
            board.save(task)
    return team


def delete_team(books: Books, team: Team) -> list[Agent]:
    """Returns its members. Its open tasks stay with its lead."""
    books.teams[team.id].is_deleted = True
    members = books.members(team.id)
    for member in members:
        endings.shut_down(books, member)
        for inner in books.teams_led_by(member.id):
            delete_team(books, inner)
    board = books.board_of(team.lead)
    for task in board.open():
        if task.team == team.id:
            task.team = ""
            board.save(task)
    return members


def add(books: Books, agent: Agent, team: Team | None) -> None:
    if not agent.name:
        agent.name = _numbered(list(books.agents), agent.type)
    require_free_name(books, agent.parent, team, agent.name)
    if team is not None:
        enrol(books, agent, team)
    agent.number = len(list(books.agents))
    books.agents.add(agent)


def take_place_of(books: Books, listed: Agent, agent: Agent) -> Agent:
    """For a member that was on the roster, and has now been given a prompt."""
    successor = msgspec.structs.replace(
        agent, id=listed.id, number=listed.number, advisor=listed.advisor
    )
    enrol(books, successor, books.teams[listed.team])
    books.agents.add(successor)
    return successor


def enrol(books: Books, agent: Agent, team: Team) -> None:
    if len(books.members(team.id)) >= MAX_MEMBERS:
        raise ToolError(f"A team has at most {MAX_MEMBERS} members. Give work to an idle one.")
    agent.team, agent.team_name = team.id, team.name
    agent.board = books.board_of(team.lead).id


def require_free_name(
    books: Books, parent: str, team: Team | None, name: str, asker: Agent | None = None
) -> None:
    for other in books.children(parent):
        is_apart = team is not None and other.team not in ("", team.id)
        if other.name == name and not (other is asker or is_apart or books.is_disbanded(other)):
            reuse = "" if other.state == "shut down" else ", or give it work with SendMessage"
            raise ToolError(
                f"The name {name} is taken: {other.address} is {other.status}. "
                f"Choose another{reuse}."
            )


def _numbered(others: Sequence[Agent], agent_type: str) -> str:
    stem = "".join(c if c.isascii() and c.isalnum() else "-" for c in agent_type.lower())
    taken = {each.name for each in others}
    names = (f"{stem.strip('-')[:30] or 'agent'}-{n}" for n in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
