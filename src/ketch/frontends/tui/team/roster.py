"""What a tab knows of its agents and tasks: the latest status, and what events have told since."""

from collections import defaultdict

import msgspec

from ketch import events
from ketch.events import AgentStatus, TaskStatus
from ketch.frontends.tui.draw.blocks import AGENT_TONES, Tone


class Colours:
    """By name, address or session id. An agent keeps its colour once it has left the status."""

    def __init__(self) -> None:
        self._tones: dict[str, Tone] = {}

    def learn(self, agent: AgentStatus) -> None:
        for name in (agent.name, agent.id, agent.session_id):
            self._tones[name] = AGENT_TONES.get(agent.colour, "bold")

    def of(self, name: str) -> Tone:
        return self._tones.get(name, "bold")


class Activity(msgspec.Struct):
    """One agent's present turn."""

    running: dict[str, events.ToolStarted] = {}
    latest_call: events.ToolStarted | None = None
    retry: events.Retrying | None = None
    # The reply so far, which is not in the ledger yet.
    streamed: list[events.Event] = []

    @property
    def call(self) -> events.ToolStarted | None:
        """Most calls end before they could be read, so the latest stays until the next."""
        return next(reversed(self.running.values()), self.latest_call)

    def take(self, event: events.Event) -> None:
        match event:
            case events.TextDelta() | events.ThinkingDelta():
                self.streamed.append(event)
                self.retry = None
            case events.ReplyFinished():
                self.streamed, self.retry = [], None
            case events.Retrying():
                self.streamed, self.retry = [], event
            case events.ToolStarted():
                self.running[event.call_id] = self.latest_call = event
            case events.ToolFinished():
                self.running.pop(event.call_id, None)


class Roster:
    def __init__(self) -> None:
        self.colours = Colours()
        self.agents: list[AgentStatus] = []
        self.tasks: list[TaskStatus] = []
        # Those in progress, then those that are ready, then the blocked ones.
        self.open_tasks: list[TaskStatus] = []
        self.working = 0
        self._names: dict[str, str] = {}
        self._activities: defaultdict[str, Activity] = defaultdict(Activity)

    @property
    def is_empty(self) -> bool:
        return not (self.agents or self.tasks)

    @property
    def has_heard_of_agents(self) -> bool:
        """An agent's first events may be ahead of the status."""
        return bool(self.agents or self._activities)

    @property
    def has_team(self) -> bool:
        """Whether it has agents that would go on, or take work, in a resumed session."""
        return any(is_active(each) or is_member(each) for each in self.agents)

    def update(self, agents: list[AgentStatus], tasks: list[TaskStatus]) -> None:
        self.agents, self.tasks = agents, tasks
        self.open_tasks = sorted((each for each in tasks if is_open(each)), key=_urgency)
        self.working = sum(each.status == "working" for each in agents)
        addresses: defaultdict[str, set[str]] = defaultdict(set)
        # The deepest first, so that a name that two have stands for the session's own.
        for agent in sorted(agents, key=lambda each: -each.depth):
            self.colours.learn(agent)
            addresses[agent.name].add(agent.id)
        self._names = {each.id: each.name for each in agents if len(addresses[each.name]) == 1}

    def take(self, wrapped: events.AgentEvent) -> None:
        if isinstance(wrapped.event, events.TurnStarted | events.Result):
            self._activities.pop(wrapped.session_id, None)
        else:
            self._activities[wrapped.session_id].take(wrapped.event)

    def activity_of(self, agent: AgentStatus) -> Activity:
        return self._activities[agent.session_id]

    def name_of(self, address: str) -> str:
        """Without its team, unless that would be ambiguous."""
        return self._names.get(address, address)


def is_active(agent: AgentStatus) -> bool:
    return agent.status in ("working", "waiting")


def is_member(agent: AgentStatus) -> bool:
    return agent.team is not None and agent.status != "shut down"


def has_begun(agent: AgentStatus) -> bool:
    return agent.status != "idle" or agent.receipt is not None


def is_open(task: TaskStatus) -> bool:
    return task.status in ("pending", "in_progress")


def _urgency(task: TaskStatus) -> tuple[bool, bool]:
    return task.status != "in_progress", bool(task.blocked_by)
