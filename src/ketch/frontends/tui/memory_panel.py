"""The memory panel: browse, search, add, edit and delete memories, and on a second tab, rules."""

import asyncio
from collections.abc import Coroutine, Sequence
from pathlib import Path

import msgspec

from ketch.engine.workspace import Workspace
from ketch.errors import KetchError, UsageError
from ketch.features.instructions.loading import Loader
from ketch.features.memory.entries import as_name
from ketch.frontends.tui import editor, items
from ketch.frontends.tui.confirming import confirm
from ketch.frontends.tui.overlays.base import Field
from ketch.frontends.tui.overlays.dialog import Choice, Dialog
from ketch.frontends.tui.overlays.picker import Entry, Picker
from ketch.frontends.tui.ui import Ui
from ketch.text import one_line

_PREVIEWED_CHARACTERS = 4000


class _Row(msgspec.Struct, frozen=True):
    """A memory as the session lists it, or a rule."""

    name: str
    path: str
    scope: str
    description: str = ""
    tags: list[str] = []
    concepts: list[str] = []
    facts: list[str] = []
    notes: str = ""

    @property
    def text(self) -> str:
        facts = [f"• {fact}" for fact in self.facts]
        return "\n".join(filter(None, [self.description, *facts, self.notes]))


class MemoryPanel(Picker[_Row]):
    hints = "enter edits · ctrl+a adds · ctrl+d deletes · tab switches · esc closes"
    preview_rows = 6

    def __init__(self, ui: Ui) -> None:
        self._ui = ui
        self._shows_rules = False
        super().__init__("", [], self._show)

    async def reload(self) -> None:
        if self._shows_rules:
            rows = await asyncio.to_thread(self._rules)
        else:
            rows = msgspec.json.decode(await self._ask("list --json"), type=list[_Row])
        self.title = "Memories · [Rules]" if self._shows_rules else "[Memories] · Rules"
        labels = (f"{row.name:<28} {one_line(row.text.removeprefix('• '), 60)}" for row in rows)
        self.set_entries([Entry(r, label, r.scope) for r, label in zip(rows, labels, strict=True)])
        self._show(self.current)

    def set_entries(self, entries: Sequence[Entry[_Row]]) -> None:
        """By words, anywhere in it."""
        self._entries, words = entries, self._query.text.lower().split()
        self._matches = [each for each in entries if _has_all(each.value, words)]
        self._current = max(0, min(self._current, len(self._matches) - 1))

    def press(self, key: str, action: str | None) -> None:
        row = self.current
        if action == "switch":
            self._shows_rules, self._current = not self._shows_rules, 0
            self._then_reload(asyncio.sleep(0))
        elif key == "ctrl+a":
            self._then_reload(self._add_rule() if self._shows_rules else self._add_memory())
        elif key == "ctrl+d" and row is not None:
            self._then_reload(self._delete(row))
        elif action == "accept" and row is not None:
            self._then_reload(editor.edit_file(self._ui, Path(row.path)))
        else:
            super().press(key, action)

    def _show(self, row: _Row | None) -> None:
        text = row.text[:_PREVIEWED_CHARACTERS] if row else "Nothing here yet."
        self.preview = [items.remark(text, "base" if row else "muted")]

    def _then_reload(self, work: Coroutine[None, None, None]) -> None:
        async def run() -> None:
            try:
                await work
                await self.reload()
            except (KetchError, OSError) as error:
                self.preview = [items.remark(str(error), "error")]

        self._ui.spawn(run())

    async def _ask(self, line: str) -> str:
        finished = await self._ui.tab.command(f"/memory {line}")
        if finished.error is not None:
            raise UsageError(finished.error)
        return finished.text

    async def _typed(self, title: str, hint: str) -> tuple[str, bool] | None:
        """The text, and whether it is for every project."""
        field = Field(hint)
        if not await self._ui.show(Dialog(title, None, [Choice("", field=field)])):
            return None
        places = [Choice("This project", "p"), Choice("Every project", "e")]
        chosen = await self._ui.show(Dialog("Where does it hold?", None, places))
        return (field.text.strip(), chosen is places[1]) if chosen else None

    async def _add_memory(self) -> None:
        if typed := await self._typed("Remember", "one sentence"):
            await self._ask(f"add {'--global ' * typed[1]}{typed[0]}")

    async def _add_rule(self) -> None:
        if typed := await self._typed("A new rule", "its name"):
            paths = self._ui.config.paths
            folder = (paths.home if typed[1] else paths.project_config) / "rules"
            path = folder / f"{as_name(typed[0])}.md"
            await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True)
            await editor.edit_file(self._ui, path)

    async def _delete(self, row: _Row) -> None:
        remark = (
            "That cannot be undone here." if self._shows_rules else "/memory undo brings it back."
        )
        title = f"Delete {row.name}?"
        if not await confirm(self._ui, title, items.remark(remark), "Delete it", "Keep it"):
            return
        if self._shows_rules:
            await asyncio.to_thread(Path(row.path).unlink)
        else:
            await self._ask(f"delete {row.name}")

    def _rules(self) -> list[_Row]:
        config, rows = self._ui.config, []
        for each in Loader(config, Workspace(config, {})).at_start():
            scope = "global" if Path(each.name).is_absolute() else "project"
            path = config.paths.project / each.name
            about = f"For {', '.join(each.paths)}" if each.paths else ""
            rows.append(_Row(path.name, str(path), scope, about, notes=each.text))
        return rows


def _has_all(row: _Row, words: list[str]) -> bool:
    searched = " ".join([row.name, row.text, *row.tags, *row.concepts]).lower() if words else ""
    return all(word in searched for word in words)
