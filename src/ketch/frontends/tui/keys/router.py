"""Give each key to whatever has the focus."""

from typing import Any

from ketch.events import TakeBack
from ketch.frontends.tui import submitting
from ketch.frontends.tui.keys import actions, editing, navigation
from ketch.frontends.tui.keys.keymap import Context
from ketch.frontends.tui.overlays.base import Overlay
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.ui import Ui

_QUIT_HINT = "Ctrl+C again quits"
_PAST_A_QUESTION = ("open_sessions", "open_palette", "cycle_mode", "suspend")
_HISTORY_ACTIONS = ("line_up", "line_down")


def press(ui: Ui, key: str) -> None:
    ui.tab.reader.selection = None
    if key == "ctrl+c":
        _interrupt(ui)
    elif key == "escape":
        _escape(ui)
    elif (overlay := _listening_overlay(ui)) is not None:
        if not overlay.interrupts:
            ui.typist.note_key()  # a question may be waiting below it
        _to_overlay(ui, overlay, key)
    elif ui.search is not None:
        ui.typist.note_key()
        _to_search(ui, key)
    else:
        ui.typist.note_key()
        _by_keymap(ui, key)


def paste(ui: Ui, text: str) -> None:
    if (overlay := _listening_overlay(ui)) is not None:
        overlay.paste(text)
    elif ui.search is not None:
        ui.search.insert(text[:200])
    else:
        ui.tab.reader.leave()
        ui.pending_keys, ui.completion = (), None
        ui.typist.note_key()
        editing.paste(ui, text)


def contexts(ui: Ui) -> list[Context]:
    vim = ui.tab.draft.vim
    if ui.tab.reader.section is not None:
        return ["transcript", "global"]
    if vim.mode == "insert":
        return ["prompt", "global"]
    if vim.mode == "normal" and not vim.pending:
        return ["normal", "prompt", "global"]
    return ["global"]


def is_held_back(ui: Ui) -> bool:
    """Whether a dialog is showing that waits for a pause in the typing."""
    return ui.overlay is not None and ui.overlay.interrupts and ui.typist.is_busy


def _listening_overlay(ui: Ui) -> Overlay[Any] | None:
    return None if is_held_back(ui) else ui.overlay


def _to_overlay(ui: Ui, overlay: Overlay[Any], key: str) -> None:
    # A session that waits for an answer can be left, and its mode changed.
    action = ui.keymap.action(["global"], (key,))
    if action is not None and overlay.interrupts and action in _PAST_A_QUESTION:
        actions.perform(ui, action)
        return
    is_handled = False
    with ui.guarded():
        overlay.press(key, ui.keymap.action(["dialog"], (key,)))
        is_handled = True
    if not is_handled:
        overlay.close()


def _to_search(ui: Ui, key: str) -> None:
    assert ui.search is not None
    if ui.keymap.action(["dialog"], (key,)) == "accept":
        ui.search = None
        navigation.find(ui, -1 if ui.tab.reader.view.top is None else 1)
    else:
        ui.search.press(key)
        ui.tab.reader.query = ui.search.text


def _by_keymap(ui: Ui, key: str) -> None:
    active, keys = contexts(ui), (*ui.pending_keys, key)
    action = ui.keymap.action(active, keys)
    ui.pending_keys = keys if action is None and ui.keymap.continuing(active, keys) else ()
    if action is not None:
        actions.perform(ui, action)
    elif not ui.pending_keys and len(keys) == 1 and ui.tab.reader.section is None:
        _to_draft(ui, key)
    # A recalled command must not open offers, which would take the arrow keys.
    if action not in _HISTORY_ACTIONS:
        submitting.refresh_completion(ui)


def _to_draft(ui: Ui, key: str) -> None:
    draft = ui.tab.draft
    if key in ("j", "k") and not draft.text and contexts(ui)[0] == "normal":
        navigation.focus_transcript(ui)
    elif key == "space" or len(key) == 1 or draft.vim.mode != "insert":
        draft.vim.press(" " if key == "space" else key)


def _escape(ui: Ui) -> None:
    tab, vim = ui.tab, ui.tab.draft.vim
    if (overlay := _listening_overlay(ui)) is not None:
        _dismiss(ui, overlay)
    elif ui.pending_keys:
        ui.pending_keys = ()
    elif ui.search is not None:
        ui.search, tab.reader.query = None, ""
    elif tab.reader.section is not None:
        tab.reader.leave()
    elif ui.uses_vim and (vim.mode != "normal" or vim.pending):
        ui.completion = None
        vim.press("escape")
    elif ui.completion is not None:
        ui.completion = None
    elif tab.is_working:
        _cancel(ui)
    elif ui.overlay is not None:
        ui.overlay.close()
    else:
        navigation.scroll_to_end(ui)


def _interrupt(ui: Ui) -> None:
    tab = ui.tab
    ui.pending_keys, ui.completion = (), None
    if (overlay := ui.overlay) is not None:
        _dismiss(ui, overlay)
    elif ui.search is not None:
        ui.search, tab.reader.query = None, ""
    elif tab.is_working:
        _cancel(ui)
    elif tab.draft.text and tab.reader.section is not None:
        tab.reader.leave()
    elif tab.draft.text:
        submitting.remember(ui, tab.draft.take().text)
    elif ui.flashed.startswith(_QUIT_HINT):
        ui.host.leave()
    else:
        tab.reader.leave()
        ui.flash(_QUIT_HINT + _what_quitting_costs(ui))


def _what_quitting_costs(ui: Ui) -> str:
    if any(tab.is_working for tab in ui.tabs):
        return ", and stops the other sessions"
    return ", though agents are working" if any(tab.is_busy for tab in ui.tabs) else ""


def _dismiss(ui: Ui, overlay: Overlay[Any]) -> None:
    if overlay.interrupts and _turn_asks(ui.tab):
        _cancel(ui)  # which also ends its request
    else:
        overlay.close()


def _turn_asks(tab: Tab) -> bool:
    """An agent in the background is no part of the turn."""
    if tab.request is not None and tab.asker_of(tab.request):
        return tab.timeline.delegations.wait_for(tab.request.agent)
    return tab.turn_began is not None


def _cancel(ui: Ui) -> None:
    """What was queued goes back in the prompt, for the person to think again."""
    for _ in ui.tab.queued:
        ui.tab.session.send(TakeBack())
    ui.tab.session.cancel()
