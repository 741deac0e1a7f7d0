"""One tree of agents, as one transaction sees it."""

import sqlite3
import time
from functools import cached_property

import msgspec

from ketch.engine.status import Receipt
from ketch.errors import ToolError
from ketch.features.teams.books.board import Board
from ketch.features.teams.books.mail import Letter, Mail
from ketch.features.teams.books.records import KETCH, LEAD, USER, Agent, Records, Team
from ketch.text import one_line, well_formed


class Books:
    def __init__(self, db: sqlite3.Connection, root: str, max_agents: int) -> None:
        self._db = db
        self.root = root
        self.max_agents = max_agents
        self.mail = Mail(db, root)
        # The sessions that must look again once this is committed.
        self.concerned = {root}

    @cached_property
    def agents(self) -> Records[Agent]:
        return Records(self._db, "agents", self.root, Agent)

    @cached_property
    def teams(self) -> Records[Team]:
        return Records(self._db, "teams", self.root, Team)

    def save(self) -> None:
        self.teams.save()
        for agent in self.agents.save():
            self.concerned |= {agent.id, agent.parent}
        self.concerned |= {agent.id for agent in self.agents if agent.waits_for == "agents"}

    def concern_all(self) -> None:
        """After a death, as that process may have committed and not yet rung."""
        self.concerned |= {agent.id for agent in self.agents}

    def board_of(self, session: str) -> Board:
        agent = self.agents.get(session)
        return Board(self._db, self.root, agent.board if agent else session)

    def children(self, session: str) -> list[Agent]:
        return [agent for agent in self.agents if agent.parent == session]

    def descendants(self, session: str) -> list[Agent]:
        """Each is followed by its own."""
        return [a for child in self.children(session) for a in (child, *self.descendants(child.id))]

    def members(self, team: str) -> list[Agent]:
        return [agent for agent in self.agents if agent.team == team]

    def teams_led_by(self, session: str) -> list[Team]:
        return [t for t in self.teams if t.lead == session and not (t.is_deleted or t.purpose)]

    def teams_of(self, session: str) -> list[Team]:
        """The one that it is in, and those that it leads."""
        me = self.agents.get(session)
        own = [self.teams[me.team]] if me and me.team and not self.is_disbanded(me) else []
        return [*own, *self.teams_led_by(session)]

    def has_agents_at_work(self, session: str) -> bool:
        """Or about to be, once another is done."""
        others_work = any(each.holds_slot for each in self.agents if each.id != session)
        return any(
            each.state == "busy"
            or each.waits_for == "slot"
            or (each.state == "new" and others_work)
            for each in self.descendants(session)
        )

    def needs_worker(self, agent: Agent) -> bool:
        """Its own agents' workers are started by its."""
        return any(each.state == "busy" for each in (agent, *self.children(agent.id)))

    def team_named(self, lead: str, name: str | None) -> Team:
        """Without a name, the latest."""
        teams = self.teams_led_by(lead)
        for team in reversed(teams):
            if not name or team.name == name.lower():
                return team
        if not teams:
            raise ToolError("You lead no team. Make one with TeamCreate or InstantiateTeam.")
        raise ToolError(f"You lead no team {name}, only {', '.join(t.name for t in teams)}.")

    def is_disbanded(self, agent: Agent) -> bool:
        return bool(agent.team) and self.teams[agent.team].is_deleted

    def name_of(self, session: str, seen_by: str = "") -> str:
        """What one agent calls another."""
        agent, viewer = self.agents.get(session), self.agents.get(seen_by)
        if session in (USER, KETCH):
            return session
        if agent is None or (viewer and viewer.parent == session):
            return LEAD
        namesakes = [a for a in self.agents if a.name == agent.name and not self.is_disbanded(a)]
        return agent.address if len(namesakes) > 1 else agent.name

    def post(self, sender: str, recipient: str, letter: Letter) -> int:
        """Returns its position."""
        text, summary = well_formed(letter.text), one_line(well_formed(letter.summary), 100)
        addressed = msgspec.structs.replace(
            letter, sender=sender, recipient=recipient, text=text, summary=summary
        )
        author = self.agents.get(sender)
        addressed.is_delivered = bool(author and author.purpose and author.parent == recipient)
        self.concerned.add(recipient)
        return self.mail.add(addressed)

    def set_prompt(self, agent: Agent, text: str) -> None:
        row = (agent.id, self.root, well_formed(text))
        self._db.execute("INSERT OR REPLACE INTO agent_prompts VALUES (?, ?, ?)", row)

    def prompt_of(self, agent: str) -> str:
        row = self._db.execute("SELECT text FROM agent_prompts WHERE agent = ?", (agent,))
        return next((str(text) for (text,) in row), "")

    def add_receipt(self, agent: Agent, receipt: Receipt) -> None:
        row = (self.root, agent.id, time.time(), msgspec.json.encode(receipt).decode())
        self._db.execute("INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?)", row)

    def latest_receipt(self, agent: Agent) -> Receipt | None:
        query = "SELECT body FROM receipts WHERE agent = ? ORDER BY position DESC LIMIT 1"
        row = self._db.execute(query, (agent.id,)).fetchone()
        return msgspec.json.decode(row[0], type=Receipt) if row else None
