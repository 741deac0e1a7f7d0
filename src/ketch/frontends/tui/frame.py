"""One frame: the transcript, then the activity line or an overlay, the prompt and the status."""

import logging
import time

import msgspec
from rich.segment import Segment

from ketch.frontends.tui.draw import draft, rows, statusline
from ketch.frontends.tui.draw.rows import BLANK, Row, span
from ketch.frontends.tui.keys import actions, router
from ketch.frontends.tui.overlays import base
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.team import strip
from ketch.frontends.tui.ui import Ui
from ketch.text import counted, human_size, one_line

log = logging.getLogger(__name__)
SPINNER_SECONDS = 0.12
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_PROMPT_LEAD = " › "
_POPUP_ROWS = 8
_QUEUED_ROWS = 3
_HINT_COLUMN = 38
# Heights of the window.
_RULES_FROM = 8
_ROOMY_FROM = 20


class Frame(msgspec.Struct, frozen=True):
    rows: list[Row]
    cursor: tuple[int, int]


def draw(ui: Ui, width: int, height: int) -> Frame:
    width, height = max(width, 8), max(height, 1)
    prompt = _prompt(ui, width, max(1, min(height // 3, 15)))
    rules = [Row([Segment("─" * width, ui.palette.faint)])] if height >= _RULES_FROM else []
    box = [*rules, *prompt.rows] if _shows_prompt(ui, height) else []
    ending = _ending(ui, width, height, rules)
    room = height - len(box) - len(ending)
    # Where there is room, the end of the transcript stays in sight.
    leaves_room = room > 15 and not (ui.overlay and ui.overlay.fills_window)
    above = _overlay(ui, width, room - room // 5 if leaves_room else room)
    above = above or _above_prompt(ui, width, room)
    transcript = _transcript(ui, width, room - len(above))
    drawn = [*transcript, *above, *box, *ending][-height:]
    cursor_row = height - len(ending) - len(prompt.rows) + prompt.cursor_row
    return Frame(drawn, (len(_PROMPT_LEAD) + prompt.cursor_cell, max(0, cursor_row)))


def _above_prompt(ui: Ui, width: int, room: int) -> list[Row]:
    team = strip.draw(ui.tab.roster, width, room * 2 // 5, ui.palette)
    gap = [BLANK] if team and room >= _ROOMY_FROM else []
    below = _popup(ui, width, room // 2) or team
    return [*gap, *_queued(ui, width), _activity(ui, width), *below]


def _shows_prompt(ui: Ui, height: int) -> bool:
    if ui.overlay is None:
        return True
    is_writing = bool(ui.tab.draft.text) or ui.search is not None
    return ui.overlay.interrupts and is_writing and (ui.typist.is_busy or height >= _ROOMY_FROM)


def _ending(ui: Ui, width: int, height: int, rules: list[Row]) -> list[Row]:
    if height < (_RULES_FROM if ui.overlay else 2):
        return []
    tabs = _tab_strip(ui, width) if rules else None
    status = statusline.draw(ui.tab.status, _badges(ui), width - 2, ui.palette)
    return [*([tabs] if tabs else rules), Row([span(" "), *status.spans])]


def _transcript(ui: Ui, width: int, height: int) -> list[Row]:
    tab = ui.tab
    try:
        drawn = tab.reader.draw(width, height, ui.palette, tab.status.pins if tab.status else ())
    except Exception as error:
        log.exception("The transcript could not be drawn")
        drawn = rows.paragraph(f"This part cannot be drawn: {error!r}", width, ui.palette.error)
    return (drawn + [BLANK] * height)[: max(height, 0)]


def _overlay(ui: Ui, width: int, height: int) -> list[Row]:
    if (overlay := ui.overlay) is None:
        return []
    overlay.is_held_back = router.is_held_back(ui)
    drawn = None
    with ui.guarded():
        drawn = overlay.draw(width, max(height, 3), ui.palette)
    if drawn is None:
        overlay.close()
    return drawn or []


def _prompt(ui: Ui, width: int, height: int) -> draft.DrawnDraft:
    palette, own = ui.palette, ui.tab.draft
    room = own.width = width - len(_PROMPT_LEAD)
    if ui.search is not None:
        line = Row([span(" / ", palette.warning), *ui.search.draw(room, palette)])
        return draft.DrawnDraft([line], 0, 0)
    has_cursor = ui.tab.reader.section is None
    drawn = draft.draw(own, room, height, palette, has_cursor)
    lines = drawn.rows
    if not own.text:
        lines = [Row(rows.cropped([*lines[0].spans, span(_invitation(ui), palette.muted)], room))]
    lead = Segment(_PROMPT_LEAD, palette.warning if own.text[:1] == "!" else palette.primary)
    return msgspec.structs.replace(drawn, rows=rows.indented(lines, lead))


def _invitation(ui: Ui) -> str:
    if ui.tab.reader.section is not None:
        return "j/k move · enter expands · / searches · p pins · y copies · q goes back"
    return "Type to steer" if ui.tab.turn_began is not None else ""


def _activity(ui: Ui, width: int) -> Row:
    tab, palette = ui.tab, ui.palette
    left = [span(f"   {ui.flashed}", palette.warning)]
    if (tab.is_working or tab.roster.working) and not ui.flashed:
        spinner = _SPINNER[int(time.monotonic() / SPINNER_SECONDS) % len(_SPINNER)]
        hint = "esc cancels" if tab.is_working else "/agents shows them"
        left = [span(f" {spinner} ", palette.primary), span(_doing(tab))]
        left.append(span(f"  {hint}", palette.muted))
    keys = ui.keymap.keys_for("scroll_to_end")
    is_above = tab.reader.view.top is not None and tab.reader.section is None
    right = [span(f"↓ more below · {keys} ", palette.primary)] if is_above else []
    return rows.spread(left, right, width)


def _doing(tab: Tab) -> str:
    if not tab.is_working:
        return f"{counted(tab.roster.working, 'agent')} working"
    if (progress := tab.progress) is not None:
        size = f" of {human_size(progress.total)}" if progress.total > 100_000 else ""
        return f"{progress.label} {progress.done / progress.total:.0%}{size}"
    if tab.turn_began is None:
        return "Running"
    minutes, seconds = divmod(int(time.monotonic() - tab.turn_began), 60)
    return f"Working {minutes}m {seconds:02}s" if minutes else f"Working {seconds}s"


def _queued(ui: Ui, width: int) -> list[Row]:
    hint = [span(f"{ui.keymap.keys_for('line_up')} takes it back ", ui.palette.muted)]
    texts = ui.tab.queued[-_QUEUED_ROWS:]
    lines = [[span(f"   queued: {one_line(text, width)}", ui.palette.muted)] for text in texts]
    return [rows.spread(line, hint if line is lines[-1] else [], width) for line in lines]


def _popup(ui: Ui, width: int, height: int) -> list[Row]:
    palette = ui.palette
    if ui.pending_keys:
        return _key_hints(ui, width)[:height]
    if ui.completion is None:
        return []
    offers, chosen = ui.completion.offers, ui.completion.chosen
    label_width = min(max(len(offer.label) for offer in offers), 34)
    drawn = []
    for at in base.window(len(offers), chosen, min(_POPUP_ROWS, height)):
        spans = [span(f" {offers[at].label}")]
        if offers[at].detail:
            spans = [
                *rows.padded(spans, label_width + 2),
                span(f" {offers[at].detail}", palette.muted),
            ]
        drawn.append(base.listed(spans, at == chosen, width, palette))
    return drawn


def _key_hints(ui: Ui, width: int) -> list[Row]:
    cells = []
    for binding in ui.keymap.continuing(router.contexts(ui), ui.pending_keys):
        keys = " ".join(binding.keys[len(ui.pending_keys) :])
        spans = [span(f"   {keys:<5}", ui.palette.primary), span(actions.describe(binding.action))]
        cells.append(rows.padded(spans, min(_HINT_COLUMN, width)))
    across = max(1, width // _HINT_COLUMN)
    lines = [cells[at : at + across] for at in range(0, len(cells), across)]
    return [Row([each for cell in line for each in cell]) for line in lines]


def _badges(ui: Ui) -> list[Segment]:
    vim, style = ui.tab.draft.vim, ui.palette.primary + ui.palette.bold
    if ui.tab.reader.section is not None:
        return [span("TRANSCRIPT", style)]
    if not ui.uses_vim:
        return []
    mode = "normal" if vim.mode == "operator-pending" else vim.mode
    return [span(f"{mode.upper()} {vim.pending}".rstrip(), style)]


def _mark(tab: Tab) -> str:
    if tab.request is not None:
        return "?"
    if tab.is_busy:
        return "•"
    return "✓" if tab.has_news else ""


def _tab_strip(ui: Ui, width: int) -> Row | None:
    if len(ui.tabs) < 2:
        return None
    palette = ui.palette
    room = max(4, min(30, width // len(ui.tabs) - 7))
    spans = []
    for tab in ui.tabs:
        mark = _mark(tab)
        style = palette.primary + palette.bold if tab is ui.tab else palette.muted
        spans += [span("── ", palette.faint), *rows.cropped([span(tab.title, style)], room)]
        spans.append(span(f" {mark} " if mark else " ", palette.warning))
    return Row([*spans, span("─" * width, palette.faint)])
