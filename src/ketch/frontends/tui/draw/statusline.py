"""The status line. In a narrow window the least important parts go first."""

from rich.segment import Segment

from ketch.events import Status
from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Row, span
from ketch.text import counted, dollars

YELLOW_FROM, RED_FROM = 0.7, 0.9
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
        right = [(5, [span(dollars(status.cost_usd), palette.muted)]), (6, _bar(status, palette))]
    for least in range(1, 10):
        sides = [
            _joined([spans for rank, spans in side if rank >= least]) for side in (left, right)
        ]
        spare = width - sum(map(rows.width_of, sides))
        if spare >= 2 * bool(sides[1]):
            return Row([*sides[0], span(" " * spare), *sides[1]])
    return Row(rows.cropped(_joined([spans for _, spans in left]), width))


def _session_parts(status: Status, palette: Palette) -> list[Part]:
    label, tone = _MODES[status.mode]
    lack = _SANDBOX.get(status.sandbox)
    parts: list[Part] = [
        (1, [span(f"@{status.agent}", palette.muted)]),
        (7, [span(status.model.partition("/")[2].rpartition("/")[2] or status.model)]),
        (8, [span(label, getattr(palette, tone))]),
        (6, [span(lack, palette.warning)]) if lack else (2, [span("sandbox", palette.muted)]),
    ]
    if status.branch:
        parts.append((3, list(rows.cropped([span(f"git:{status.branch}", palette.accent)], 28))))
    if status.running_jobs:
        parts.append((4, [span(counted(status.running_jobs, "job"), palette.primary)]))
    return parts


def _bar(status: Status, palette: Palette) -> list[Segment]:
    if not status.context_window:
        return [span(f"{status.context_tokens / 1000:.0f}k tokens", palette.muted)]
    share = status.context_tokens / status.context_window
    style = palette.success
    if share >= YELLOW_FROM:
        style = palette.error if share >= RED_FROM else palette.warning
    filled = min(_BAR_CELLS, round(share * _BAR_CELLS))
    empty = span("─" * (_BAR_CELLS - filled), palette.faint)
    return [span("━" * filled, style), empty, span(f" {share:.0%}", style)]


def _joined(parts: list[list[Segment]]) -> list[Segment]:
    return [each for spans in parts for each in (span("  "), *spans)][1:]
