"""Above the prompt: the open tasks, and a line for each agent that is at work."""

from ketch.events import AgentStatus
from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Row, Spans, span
from ketch.frontends.tui.team import lines
from ketch.frontends.tui.team.roster import Roster, has_begun, is_active, is_member

MAX_ROWS = 14
_ROOMY_FROM = 12
_MAX_TASK_ROWS = 6
_INDENT = "   "
_PROGRESS_FROM_WIDTH = 56
# Who keeps a line when they do not all fit.
_RANKS = ("failed", "working", "waiting")


def draw(roster: Roster, width: int, height: int, palette: Palette) -> list[Row]:
    height, width = min(height, MAX_ROWS), width - len(_INDENT) - 1
    if roster.is_empty or height < 2:
        return []
    listed = [each for each in roster.agents if _has_own_line(each)]
    resting = [each for each in roster.agents if is_member(each) and not _has_own_line(each)]
    for_agents = len(listed) + bool(resting)
    for_tasks = min(len(roster.open_tasks), _MAX_TASK_ROWS, max(height // 2, height - for_agents))
    tasks = _tasks(roster, width, for_tasks, palette)
    has_room = height >= _ROOMY_FROM or for_tasks + for_agents < height
    gap: list[Spans] = [[]] if for_tasks and for_agents and has_room else []
    agents = _agents(roster, listed, resting, width, height - for_tasks - len(gap), palette)
    return [Row([span(_INDENT), *spans]) for spans in [*tasks, *gap, *agents]]


def _has_own_line(agent: AgentStatus) -> bool:
    return is_active(agent) or (is_member(agent) and agent.status == "failed")


def _tasks(roster: Roster, width: int, height: int, palette: Palette) -> list[Spans]:
    tasks = roster.open_tasks
    if not height:
        return []
    shown = tasks if len(tasks) <= height else tasks[: height - 1]
    id_width = max((len(task.id) for task in shown), default=0)
    drawn = [lines.task_line(task, roster, id_width, width, palette) for task in shown]
    progress = lines.progress_of(roster)
    if hidden := len(tasks) - len(shown):
        rest = f"… {hidden:,} more" if shown else f"□ {hidden:,} open"
        drawn.append(rows.cropped([span(f"{rest} · {progress}", palette.muted)], width))
    elif width >= _PROGRESS_FROM_WIDTH:
        first = lines.task_line(shown[0], roster, id_width, width - len(progress) - 2, palette)
        drawn[0] = rows.spread(first, [span(progress, palette.muted)], width).spans
    return drawn


def _agents(
    roster: Roster,
    listed: list[AgentStatus],
    resting: list[AgentStatus],
    width: int,
    height: int,
    palette: Palette,
) -> list[Spans]:
    shown, hidden = listed, []
    if len(listed) + bool(resting) > height:
        ranked = sorted(listed, key=lambda each: _RANKS.index(each.status))
        hidden = ranked[height - 1 :]
        shown = [each for each in listed if each in ranked[: height - 1]]
    table = lines.AgentTable(roster, shown, width, palette)
    drawn = [table.line(agent) for agent in shown]
    if folded := _folded(roster, hidden, resting, width - 2):
        mark = "…" if hidden and shown else "○"
        drawn.append(rows.cropped([span(f"{mark} {folded}", palette.muted)], width))
    return drawn


def _folded(
    roster: Roster, hidden: list[AgentStatus], resting: list[AgentStatus], width: int
) -> str:
    """By name where that fits, and else by number."""
    groups: dict[str, list[str]] = {}
    for agent in [*hidden, *sorted(resting, key=lambda each: not has_begun(each))]:
        groups.setdefault(_standing(agent), []).append(roster.name_of(agent.id))
    named = " · ".join(f"{state}: {', '.join(names)}" for state, names in groups.items())
    if len(named) <= width:
        return named
    return " · ".join(f"{len(names)} {state}" for state, names in groups.items())


def _standing(agent: AgentStatus) -> str:
    if _has_own_line(agent) or not has_begun(agent):
        return lines.status_of(agent)
    return "not merged" if agent.has_unmerged_work else "idle"
