"""An agent, or a task, in one line."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.segment import Segment

from ketch.events import AgentStatus, TaskStatus
from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.blocks import Tone, style_of
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Spans, span
from ketch.frontends.tui.team.roster import Roster, has_begun, is_active
from ketch.text import one_line

_LONGEST_NAME = 24
_LONGEST_TEXT = 300
_NAMED_BLOCKERS = 4
_HALF_A_CENT = 0.005
# Widths from which there is room for these columns.
_COST_FROM = 36
_DOING_FROM = 48
_STATES: dict[str, tuple[str, Tone]] = {
    "working": ("●", "muted"),
    "waiting": ("◐", "muted"),
    "idle": ("○", "muted"),
    "complete": ("✓", "muted"),
    "failed": ("✗", "error"),
    "shut down": ("·", "muted"),
}
_BOXES: dict[str, tuple[str, Tone]] = {
    "in_progress": ("■", "primary"),
    "completed": ("✓", "success"),
}


class AgentTable:
    """Lines whose columns are as wide as these agents need."""

    def __init__(
        self, roster: Roster, agents: Sequence[AgentStatus], width: int, palette: Palette
    ) -> None:
        self._roster, self._width, self._palette = roster, width, palette
        longest = max((cell_len(self._name(each)) for each in agents), default=0)
        self._name_width = min(longest, _LONGEST_NAME, max(width // 2 - 2, 4))
        self._status_width = max((len(status_of(each)) for each in agents), default=0)

    def line(self, agent: AgentStatus) -> Spans:
        palette = self._palette
        mark, tone = _STATES[agent.status]
        colour = style_of(self._roster.colours.of(agent.session_id), palette)
        left = [span(f"{mark} ", colour)]
        left += rows.padded([span(self._name(agent), colour)], self._name_width)
        left.append(span(f"  {status_of(agent):<{self._status_width}}", style_of(tone, palette)))
        if self._width >= _DOING_FROM:
            left += [span("  "), *self.doing(agent)]
        if not agent.cost_usd or self._width < _COST_FROM:
            return rows.cropped(left, self._width)
        # Always in cents, so that the column lines up.
        cost = f"${agent.cost_usd:.2f}" if agent.cost_usd >= _HALF_A_CENT else "<$0.01"
        return rows.spread(left, [span(cost, palette.muted)], self._width).spans

    def doing(self, agent: AgentStatus) -> list[Segment]:
        palette, activity = self._palette, self._roster.activity_of(agent)
        if agent.status == "working" and (retry := activity.retry) is not None:
            reason = one_line(retry.reason, _LONGEST_TEXT)
            return [span(f"Retry {retry.attempt}: {reason}", palette.warning)]
        if agent.status == "working" and (call := activity.call) is not None:
            return [
                span(f"{call.tool} ", palette.bold),
                span(one_line(call.summary, _LONGEST_TEXT)),
            ]
        if is_active(agent) or agent.status == "failed":
            return [span(one_line(agent.detail, _LONGEST_TEXT))]
        if agent.has_unmerged_work:
            return [span("not merged", palette.warning)]
        role = agent.type if agent.type != agent.name else ""
        return [span(one_line(agent.detail, _LONGEST_TEXT) or role, palette.muted)]

    def _name(self, agent: AgentStatus) -> str:
        return "└ " * (agent.depth - 1) + self._roster.name_of(agent.id)


def status_of(agent: AgentStatus) -> str:
    return agent.status if has_begun(agent) else "not started"


def task_line(
    task: TaskStatus, roster: Roster, id_width: int, width: int, palette: Palette
) -> Spans:
    """A long subject gives way to the owner and the blockers."""
    box, tone = _BOXES.get(task.status, ("□", "muted"))
    is_running = task.status == "in_progress"
    text = one_line((is_running and task.active_form) or task.subject, _LONGEST_TEXT)
    is_quiet = task.status == "completed" or bool(task.blocked_by)
    subject = [
        span(f"{box} ", style_of(tone, palette)),
        span(f"{task.id:>{id_width}} ", palette.muted),
        span(text, palette.muted if is_quiet else None),
    ]
    remarks = rows.cropped(_remarks(task, roster, palette), width // 2)
    return [*rows.cropped(subject, width - rows.width_of(remarks)), *remarks]


def progress_of(roster: Roster) -> str:
    return f"{len(roster.tasks) - len(roster.open_tasks):,} of {len(roster.tasks):,} done"


def _remarks(task: TaskStatus, roster: Roster, palette: Palette) -> list[Segment]:
    remarks = []
    if task.owner and roster.agents:  # a lone agent's tasks are all its own
        remarks.append(span(f"  {task.owner}", style_of(roster.colours.of(task.owner), palette)))
    if task.blocked_by:
        more = ", …" if len(task.blocked_by) > _NAMED_BLOCKERS else ""
        named = ", ".join(task.blocked_by[:_NAMED_BLOCKERS])
        remarks.append(span(f"  after {named}{more}", palette.muted))
    return remarks
