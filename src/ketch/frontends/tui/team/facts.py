"""What the agents panel says about one agent, above its transcript."""

from rich.segment import Segment

from ketch.events import AgentStatus, Receipt
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Spans, span, width_of
from ketch.frontends.tui.places import from_home
from ketch.text import counted, dollars, one_line

_NAMED_FILES = 5
_OUTCOMES = {"limit": "reached a limit", "needs_approval": "lacked an approval"}


def of(agent: AgentStatus, width: int, palette: Palette) -> list[Spans]:
    """The most important comes first."""
    model = agent.model.rpartition("/")[2]
    about = filter(None, [agent.type, model, agent.backend, dollars(agent.cost_usd)])
    facts: list[Spans] = [[span(" · ".join(about), palette.muted)]]
    if agent.receipt is not None:
        facts.append([span("last run  ", palette.muted), *_receipt(agent.receipt, palette)])
    if agent.worktree:
        facts.append(_worktree(from_home(agent.worktree), agent.has_unmerged_work, width, palette))
    return facts


def _worktree(path: str, is_unmerged: bool, width: int, palette: Palette) -> Spans:
    """It is the end of a path that tells one from another."""
    start = [span("worktree  ", palette.muted)]
    if is_unmerged:
        start += [span("not merged", palette.warning), span(" · ", palette.muted)]
    room = max(width - width_of(start), 2)
    return [*start, span(path if len(path) <= room else f"…{path[1 - room :]}", palette.muted)]


def _receipt(receipt: Receipt, palette: Palette) -> list[Segment]:
    outcome = _OUTCOMES.get(receipt.outcome, receipt.outcome)
    tones = {"done": palette.success, "interrupted": palette.warning}
    parts = [span(outcome, tones.get(receipt.outcome, palette.error))]
    if receipt.error and receipt.outcome != "interrupted":
        parts.append(span(one_line(receipt.error, 200)))
    for check in receipt.checks:
        verdict, style = ("passed", palette.success) if check.passed else ("failed", palette.error)
        parts.append(span(f"{check.name} {verdict}", style))
    if receipt.cost_usd:
        parts.append(span(dollars(receipt.cost_usd), palette.muted))
    if files := receipt.files_changed:
        named = ", ".join(files[:_NAMED_FILES]) + (", …" if len(files) > _NAMED_FILES else "")
        parts.append(span(f"{counted(len(files), 'file')}: {named}", palette.muted))
    separated = [each for part in parts for each in (span(" · ", palette.muted), part)]
    return separated[1:]
