"""The actions that move about the transcript, and change the mode."""

from ketch.config.settings import PermissionMode
from ketch.events import SetMode
from ketch.frontends.tui import copying, submitting
from ketch.frontends.tui.overlays.base import Field
from ketch.frontends.tui.ui import Ui

_CYCLED_MODES: list[PermissionMode] = ["default", "acceptEdits", "plan", "auto"]


def focus_transcript(ui: Ui) -> None:
    if ui.tab.reader.section is None:
        ui.tab.reader.enter()


def focus_prompt(ui: Ui) -> None:
    ui.tab.reader.leave()


def start_typing(ui: Ui) -> None:
    focus_prompt(ui)
    if ui.tab.draft.vim.mode == "normal":
        ui.tab.draft.vim.press("a")


def toggle_transcript(ui: Ui) -> None:
    if ui.tab.reader.section is None:
        focus_transcript(ui)
    else:
        focus_prompt(ui)


def scroll_page(ui: Ui, direction: int) -> None:
    view = ui.tab.reader.view
    view.scroll(direction * max(1, view.height - 2))


def scroll_to_end(ui: Ui) -> None:
    ui.tab.reader.view.top = None


def jump(ui: Ui, sections: int) -> None:
    ui.tab.reader.go_to((ui.tab.reader.section or 0) + sections)


def go_to_end(ui: Ui) -> None:
    ui.tab.reader.go_to(len(ui.tab.timeline.items))
    scroll_to_end(ui)


def start_search(ui: Ui) -> None:
    focus_transcript(ui)
    ui.search = Field("search")


def find(ui: Ui, direction: int) -> None:
    reader = ui.tab.reader
    if not reader.find(direction):
        ui.flash(f"No match for {reader.query}" if reader.query else "Search with / first")


def expand(ui: Ui) -> None:
    if ui.tab.reader.section is not None:
        ui.tab.reader.toggle(ui.tab.reader.section)


def pin(ui: Ui) -> None:
    item = ui.tab.reader.item
    if item is None or item.pin_key is None:
        ui.flash("Only messages and calls can be pinned")
    else:
        ui.spawn(submitting.run_command(ui, f"/pin {item.pin_key}"))


def copy_section(ui: Ui) -> None:
    item = ui.tab.reader.item
    copying.copy(ui, item.text if item else "")


def cycle_mode(ui: Ui) -> None:
    """A mode that the session began in stays in the round. No other key reaches --yolo."""
    tab = ui.tab
    modes = list(dict.fromkeys([*_CYCLED_MODES, tab.first_mode]))
    current = tab.session.mode
    following = modes[(modes.index(current) + 1) % len(modes)] if current in modes else modes[0]
    tab.session.send(SetMode(following))
