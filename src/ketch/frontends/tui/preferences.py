"""The UI's own settings: the theme, vim's keys and the key bindings."""

import asyncio
import os
from pathlib import Path

from ketch.config import editing
from ketch.config.paths import make_private_folder
from ketch.errors import UsageError
from ketch.frontends.completion.mentions import Mentions
from ketch.frontends.tui import editor
from ketch.frontends.tui.draw import palette
from ketch.frontends.tui.keys import keyfile
from ketch.frontends.tui.overlays.picker import Entry, Picker
from ketch.frontends.tui.ui import Ui
from ketch.text import did_you_mean

_KEYS_TEMPLATE = """\
// Each entry binds keys to an action or a /command. /help lists the actions.
// Contexts: global, prompt, normal (vim), transcript, dialog. An action of null unbinds.
[
  // {"keys": "ctrl+s", "action": "open_sessions", "context": "global"},
]
"""


async def load(ui: Ui) -> list[str]:
    """Read them again, and return what is wrong with them."""
    from ketch.frontends.tui.keys.actions import ACTIONS  # which are built on this module

    before = ui.config.settings if ui.has_begun else None
    ui.config = config = await asyncio.to_thread(ui.config.reloaded, os.environ)
    ui.mentions = Mentions(config)
    path = None if config.bare else config.paths.home / "keybindings.json"
    ui.keymap, problems = await asyncio.to_thread(keyfile.load, path, ACTIONS)
    if config.bare and before == config.settings:
        return problems  # /vim and /theme are saved nowhere then, and must not be undone
    _use_vim(ui, config.settings.vim_mode)
    theme = config.settings.theme
    if theme not in palette.names():
        problems.append(_unknown_theme(theme))
    ui.palette = palette.named(theme if theme in palette.names() else palette.DEFAULT_THEME)
    return problems


async def toggle_vim(ui: Ui) -> None:
    _use_vim(ui, not ui.uses_vim)
    ui.flash(f"Vim keys are {'on' if ui.uses_vim else 'off'}")
    await _save(ui, "vimMode", str(ui.uses_vim))


async def choose_theme(ui: Ui, name: str = "") -> None:
    name = name or await pick_theme(ui) or ""
    if name and name not in palette.names():
        raise UsageError(_unknown_theme(name))
    if name:
        ui.palette = palette.named(name)
        await _save(ui, "theme", name)


async def pick_theme(ui: Ui) -> str | None:
    """Each theme shows while it is the current entry."""
    before, names = ui.palette, palette.names()

    def preview(name: str) -> None:
        ui.palette = palette.named(name)

    kinds = ["light" if palette.is_light(name) else "dark" for name in names]
    kinds[names.index(palette.TERMINAL_THEME)] = "your terminal's colours"
    entries = [Entry(name, name, kind) for name, kind in zip(names, kinds, strict=True)]
    try:
        return await ui.show(Picker("Theme", entries, preview, names.index(before.name)))
    finally:
        ui.palette = before


async def edit_keys(ui: Ui) -> None:
    path = ui.config.paths.home / "keybindings.json"
    await asyncio.to_thread(_start_key_file, path)
    await editor.edit_file(ui, path)
    problems = await load(ui)
    for problem in problems:
        ui.say(problem, "warning")
    if not problems:
        ui.flash("The key bindings apply now")


def _start_key_file(path: Path) -> None:
    if not os.path.lexists(path):
        make_private_folder(path.parent)
        path.write_text(_KEYS_TEMPLATE)


def _use_vim(ui: Ui, is_on: bool) -> None:
    ui.uses_vim = is_on
    for vim in (tab.draft.vim for tab in ui.tabs):
        if not is_on and vim.mode != "insert":
            vim.press("escape")
            vim.press("a")


async def _save(ui: Ui, key: str, text: str) -> None:
    if not ui.config.bare:
        await asyncio.to_thread(editing.set_from_text, ui.config.paths, key, text, False)


def _unknown_theme(name: str) -> str:
    return f"There is no theme {name}.{did_you_mean(name, palette.names())} /theme lists them."
