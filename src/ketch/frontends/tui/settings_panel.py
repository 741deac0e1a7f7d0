"""The settings panel: each value with its origin, changed in home or in the project."""

import asyncio
import json
from typing import Any, Literal, get_args, get_origin

import msgspec

from ketch.config import editing, report
from ketch.config.settings import Settings, json_schema
from ketch.config.validation import bare_type, field_types
from ketch.errors import KetchError, UsageError
from ketch.events import SetMode
from ketch.frontends.tui import editor, items, preferences
from ketch.frontends.tui.overlays.base import Field
from ketch.frontends.tui.overlays.dialog import Choice, Dialog
from ketch.frontends.tui.overlays.picker import Entry, Picker
from ketch.frontends.tui.ui import Ui

_AT_ONCE = ("theme", "vimMode", "notifications", "permissionMode")


class SettingsPanel(Picker[str]):
    hints = "enter changes · tab switches scope · esc closes"
    preview_rows = 2

    def __init__(self, ui: Ui) -> None:
        self._ui = ui
        self._in_project = False
        self._schema = json_schema()["properties"]
        super().__init__("", self._entries_now(), self._describe)
        self._show_scope()
        self._describe(self.current or "")

    def press(self, key: str, action: str | None) -> None:
        if action == "switch":
            self._in_project = not self._in_project
            self._show_scope()
        elif action == "accept" and self.current is not None:
            self._ui.spawn(self._change(self.current))
        else:
            super().press(key, action)

    def _show_scope(self) -> None:
        scope = "this project" if self._in_project else "home (global)"
        self.title = f"Settings · saving to {scope}"

    def _entries_now(self) -> list[Entry[str]]:
        config = self._ui.config
        entries = []
        for key, value in report.masked_settings(config).items():
            origin = " + ".join(config.origins((key,))) or "default"
            shown = "…" if isinstance(value, dict) and origin == "default" else _as_text(value)
            entries.append(Entry(key, f"{key:<22}{shown[:200]}", origin))
        return entries

    def _describe(self, key: str) -> None:
        self._tell(self._schema.get(key, {}).get("description", ""))

    def _tell(self, text: str, is_error: bool = False) -> None:
        self.preview = [items.remark(text, "error" if is_error else "muted")]

    async def _change(self, key: str) -> None:
        try:
            outcome = await self._edit(key)
            await preferences.load(self._ui)
        except KetchError as error:
            self._tell(str(error), is_error=True)
            return
        self.set_entries(self._entries_now())
        if outcome and key == "permissionMode" and self._ui.tab.id:
            self._ui.tab.session.send(SetMode(self._ui.config.settings.permission_mode))
        if outcome:
            self._tell(outcome)

    async def _edit(self, key: str) -> str | None:
        ui, kind = self._ui, bare_type(field_types(Settings)[key])
        paths = ui.config.paths
        if ui.config.bare:
            raise UsageError("--bare ignores the settings files, so none is changed.")
        value = msgspec.to_builtins(ui.config.settings)[key]
        if isinstance(value, list | dict):
            folder = paths.project_config if self._in_project else paths.home
            mode = 0o777 if self._in_project else 0o700
            await asyncio.to_thread(folder.mkdir, mode, parents=True, exist_ok=True)
            await editor.edit_file(ui, folder / "settings.json")
            return None
        text = await self._next_value(key, kind, value)
        if text is None:
            return None
        saved = await asyncio.to_thread(editing.set_from_text, paths, key, text, self._in_project)
        own = "project" if self._in_project else "home"
        layers = [layer.name for layer in ui.config.layers]
        higher = layers[layers.index(own) + 1 :] if own in layers else []
        above = [name for name in ui.config.origins((key,)) if name in higher]
        if above:
            return f"Saved, but {above[-1]} overrides it."
        if not saved.applies:
            return "Saved, but it waits for trust."
        return "Saved." if key in _AT_ONCE else "Saved. New sessions use it."

    async def _next_value(self, key: str, kind: Any, value: object) -> str | None:
        if key == "theme":
            return await preferences.pick_theme(self._ui)
        if kind is bool:
            return str(not value)
        if get_origin(kind) is Literal:
            options = get_args(kind)
            entries = [Entry(option, option) for option in options]
            current = options.index(value) if value in options else 0
            return await self._ui.show(Picker(key, entries, current=current))
        field = Field("null unsets it", "" if value is None else str(value))
        body = items.remark(self._schema[key].get("description", ""))
        chosen = await self._ui.show(Dialog(key, body, [Choice("", field=field)]))
        return field.text if chosen else None


def _as_text(value: object) -> str:
    if value is None:
        return "not set"
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
