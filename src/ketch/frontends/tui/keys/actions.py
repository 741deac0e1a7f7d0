"""Every action that a key can be bound to, and the palette that lists them."""

from collections.abc import Callable, Coroutine

import msgspec

from ketch.frontends.completion.offers import runs_bare
from ketch.frontends.tui import editor, sessions, submitting
from ketch.frontends.tui.keys import editing, navigation
from ketch.frontends.tui.keys.keyfile import DIALOG_ACTIONS
from ketch.frontends.tui.overlays.picker import Entry, Picker
from ketch.frontends.tui.prompt.draft import Draft
from ketch.frontends.tui.team import opening
from ketch.frontends.tui.ui import Ui


class Action(msgspec.Struct, frozen=True):
    summary: str
    # It may return a coroutine, which then runs on its own.
    run: Callable[[Ui], object]
    is_in_palette: bool = False


def perform(ui: Ui, action: str) -> None:
    work = submitting.run_command(ui, action) if action[0] == "/" else ACTIONS[action].run(ui)
    if isinstance(work, Coroutine):
        ui.spawn(work)


def describe(action: str) -> str:
    return ACTIONS[action].summary if action in ACTIONS else DIALOG_ACTIONS.get(action, action)


async def _open_palette(ui: Ui) -> None:
    listed = {name: action for name, action in ACTIONS.items() if action.is_in_palette}
    entries = [Entry(name, each.summary, ui.keymap.keys_for(name)) for name, each in listed.items()]
    infos = {f"/{info.name}": info for info in await ui.all_commands()}
    entries += [Entry(name, info.summary, name) for name, info in infos.items()]
    chosen = await ui.show(Picker("Commands", entries, searches_detail=True))
    if chosen in infos and not runs_bare(infos[chosen]):
        ui.tab.reader.leave()
        ui.tab.draft.set(f"{chosen} {ui.tab.draft.text}")
    elif chosen is not None:
        perform(ui, chosen)


async def _open_agents(ui: Ui) -> None:
    if not await opening.open_agents(ui, ui.tab):
        await submitting.run_command(ui, "/agent")


def _listed(summary: str, run: Callable[[Ui], object]) -> Action:
    return Action(summary, run, is_in_palette=True)


def _command(summary: str, line: str) -> Action:
    return Action(summary, lambda ui: submitting.run_command(ui, line))


def _vim_key(summary: str, key: str) -> Action:
    return Action(summary, lambda ui: ui.tab.draft.vim.press(key))


def _move(summary: str, target: Callable[[Draft], int]) -> Action:
    return Action(summary, lambda ui: ui.tab.draft.move(target(ui.tab.draft)))


def _delete(summary: str, target: Callable[[Draft], int]) -> Action:
    return Action(summary, lambda ui: editing.delete_to(ui.tab.draft, target(ui.tab.draft)))


ACTIONS: dict[str, Action] = {
    "open_palette": Action("Open the command palette", _open_palette),
    "cycle_mode": _listed("Cycle the permission mode", navigation.cycle_mode),
    "suspend": _listed("Suspend to the shell", lambda ui: ui.host.stop_process()),
    "open_settings": _command("Settings", "/config"),
    "open_analytics": _command("Analytics", "/cost"),
    "open_tasks": _command("Tasks", "/tasks"),
    "open_agents": _listed("Agents", _open_agents),
    "open_memory": _command("Memory", "/memory"),
    "open_skills": _command("Skills", "/skills"),
    # Sessions
    "open_sessions": Action("Pick a session", sessions.pick),
    "new_session": Action("New session", lambda ui: sessions.open_tab(ui, None)),
    "next_session": _listed("Next session", lambda ui: sessions.step(ui, 1)),
    "previous_session": _listed("Previous session", lambda ui: sessions.step(ui, -1)),
    "other_session": _listed("The other session", sessions.go_to_other),
    "delete_session": _listed("Delete this session", sessions.delete),
    # The prompt
    "submit": Action("Send", editing.submit),
    "newline": _vim_key("Start a new line", "enter"),
    "complete": Action("Take the offer; when empty, the next agent", editing.complete),
    "line_up": Action("Up, an earlier prompt, or take back", lambda ui: editing.move_line(ui, -1)),
    "line_down": Action("Down, or a later prompt", lambda ui: editing.move_line(ui, 1)),
    "search_history": _listed("Search earlier prompts", editing.search_history),
    "open_editor": _listed("Write in your editor", editor.edit_draft),
    "paste_image": _listed("Attach the clipboard's image", editing.paste_image),
    "expand_latest": _listed("Unfold a paste, or the latest call", editing.expand_latest),
    "char_left": _vim_key("Left", "left"),
    "char_right": _vim_key("Right", "right"),
    "word_left": _move("A word left", editing.word_start),
    "word_right": _move("A word right", editing.word_end),
    "line_start": _vim_key("To the line's start", "home"),
    "line_end": _vim_key("To the line's end", "end"),
    "delete_back": _vim_key("Delete backwards", "backspace"),
    "delete_forward": _vim_key("Delete forwards", "delete"),
    "delete_or_quit": Action("Delete, or quit if empty", editing.delete_or_quit),
    "delete_word": _delete("Delete a word", editing.word_start),
    "delete_to_start": _delete("Delete to the line's start", editing.line_start),
    "delete_to_end": _delete("Delete to the line's end", editing.line_end),
    "undo_edit": Action("Undo a deletion or paste", lambda ui: ui.tab.draft.undo()),
    "vim_redo": _vim_key("Redo", "ctrl+r"),
    # The transcript
    "toggle_transcript": _listed("Move about the transcript", navigation.toggle_transcript),
    "focus_transcript": Action("To the transcript", navigation.focus_transcript),
    "focus_prompt": Action("To the prompt", navigation.focus_prompt),
    "start_typing": Action("To the prompt, in insert mode", navigation.start_typing),
    "scroll_up": Action("A page up", lambda ui: navigation.scroll_page(ui, -1)),
    "scroll_down": Action("A page down", lambda ui: navigation.scroll_page(ui, 1)),
    "scroll_to_end": Action("Follow the end", navigation.scroll_to_end),
    "next_section": Action("Next section", lambda ui: ui.tab.reader.step(1)),
    "previous_section": Action("Previous section", lambda ui: ui.tab.reader.step(-1)),
    "jump_down": Action("Five sections down", lambda ui: navigation.jump(ui, 5)),
    "jump_up": Action("Five sections up", lambda ui: navigation.jump(ui, -5)),
    "first_section": Action("To the start", lambda ui: ui.tab.reader.go_to(0)),
    "last_section": Action("To the end", navigation.go_to_end),
    "search": _listed("Search the transcript", navigation.start_search),
    "next_match": Action("Next match", lambda ui: navigation.find(ui, 1)),
    "previous_match": Action("Previous match", lambda ui: navigation.find(ui, -1)),
    "pin": Action("Pin or unpin", navigation.pin),
    "copy_section": Action("Copy the section", navigation.copy_section),
    "expand": Action("Fold or unfold", navigation.expand),
}
