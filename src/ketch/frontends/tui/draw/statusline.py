"""The status line. In a narrow window the least important parts go first."""

from rich.segment import Segment

from ketch.events import Status
from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Row, span
from ketch.text import counted, dollars

YELLOW_FROM_PERCENT, RED_FROM_PERCENT = 70, 90
_BAR_CELLS = 8
_MODES = {
    "default": ("default", "muted"),
    "acceptEdits": ("accept edits", "success"),
    "plan": ("plan", "primary"),
    "auto": ("auto", "warning"),
    "bypassPermissions": ("yolo", "error"),
    "deny": ("no tools", "error"),
}
_SANDBOX = {"off": "sandbox off", "unavailable": "no sandbox"}
# How important it is, and its text.
Part = tuple[int, list[Segment]]


def draw(status: Status | None, badges: list[Segment], width: int, palette: Palette) -> Row:
    left: list[Part] = [(9, [badge]) for badge in badges]
    right: list[Part] = []
    if status is not None:
        left += _session_parts(status, palette)
        cost = span(f"{dollars(status.cost_usd)} ", palette.muted)
        right = [(4, [cost]), *_context(status, palette)]
    for least in range(1, 10):
        start, end = _joined(left, least, "  "), _joined(right, least, " ")
        spare = width - rows.width_of(start) - rows.width_of(end)
        if spare >= (2 if end else 0):
            return Row([*start, span(" " * spare), *end])
    return Row(rows.cropped(_joined(left, 1, "  "), width))


def _session_parts(status: Status, palette: Palette) -> list[Part]:
    label, tone = _MODES[status.mode]
    lack = _SANDBOX.get(status.sandbox)
    parts: list[Part] = [
        (1, [span(f"@{status.agent}", palette.muted)]),
        (6, [span(status.model.rpartition("/")[2] or status.model)]),
        (8, [span(label, getattr(palette, tone))]),
        (6, [span(lack, palette.warning)]) if lack else (2, [span("sandbox", palette.muted)]),
    ]
    if status.branch:
        parts.append((3, list(rows.cropped([span(f"git:{status.branch}", palette.accent)], 28))))
    if status.running_jobs:
        parts.append((4, [span(counted(status.running_jobs, "job"), palette.primary)]))
    return parts


def _context(status: Status, palette: Palette) -> list[Part]:
    if not status.context_window:
        return [(7, [span(f"{status.context_tokens / 1000:.0f}k tokens", palette.muted)])]
    # The colour goes by the number that is shown.
    percent = 100 * status.context_tokens // status.context_window
    style = palette.success
    if percent >= YELLOW_FROM_PERCENT:
        style = palette.error if percent >= RED_FROM_PERCENT else palette.warning
    filled = min(_BAR_CELLS, round(percent * _BAR_CELLS / 100))
    bar = [span("━" * filled, style), span("─" * (_BAR_CELLS - filled), palette.faint)]
    return [(5, bar), (7, [span(f"{percent}%", style)])]


def _joined(parts: list[Part], least_rank: int, separator: str) -> list[Segment]:
    joined: list[Segment] = []
    for rank, spans in parts:
        if rank >= least_rank:
            joined += [span(separator), *spans] if joined else spans
    return joined
