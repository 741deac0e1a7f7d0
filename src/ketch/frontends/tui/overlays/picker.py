"""A list that narrows as the person types, with a preview of the current entry."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import msgspec
from rich.segment import Segment

from ketch.frontends.completion import fuzzy
from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import BLANK, Row, span
from ketch.frontends.tui.items import Item
from ketch.frontends.tui.overlays import base
from ketch.frontends.tui.overlays.base import Field, Overlay
from ketch.frontends.tui.viewport import Viewport

T = TypeVar("T")
_MAX_MATCHES = 1000
_LIST_ROWS = 10
_SIDE_BY_SIDE_FROM = 110


class Entry(msgspec.Struct, Generic[T], frozen=True):
    value: T
    label: str
    detail: str = ""


class Picker(Overlay[T]):
    hints = "enter chooses · esc closes"
    preview_rows = 10

    def __init__(
        self,
        title: str,
        entries: Sequence[Entry[T]],
        on_move: Callable[[T], None] | None = None,
        current: int = 0,
        searches_detail: bool = False,
    ) -> None:
        super().__init__()
        self.title = title
        self.preview: list[Item] | None = None
        self._on_move = on_move
        self._query = Field("type to filter")
        self._current = current
        self._searches_detail = searches_detail
        self.set_entries(entries)

    @property
    def current(self) -> T | None:
        return self._matches[self._current].value if self._matches else None

    def set_entries(self, entries: Sequence[Entry[T]]) -> None:
        self._entries = entries
        labels = [f"{e.detail} {e.label}" if self._searches_detail else e.label for e in entries]
        found = fuzzy.best(self._query.text, labels, _MAX_MATCHES, keeps_order=True)
        self._matches = [entries[position] for position in found]
        self._current = max(0, min(self._current, len(found) - 1))

    def press(self, key: str, action: str | None) -> None:
        steps = {"previous": -1, "next": 1, "page_up": -_LIST_ROWS, "page_down": _LIST_ROWS}
        if action in steps:
            self.scroll(steps[action])
        elif action == "accept":
            if self._matches:
                self.close(self.current)
        else:
            before = self._query.text
            self._query.press(key)
            if self._query.text != before:
                self._filter()

    def paste(self, text: str) -> None:
        self._query.insert(text[:200])
        self._filter()

    def scroll(self, count: int) -> None:
        self._current = max(0, min(self._current + count, len(self._matches) - 1))
        self._moved()

    def draw(self, width: int, height: int, palette: Palette) -> list[Row]:
        has_preview = self.preview is not None
        is_beside = has_preview and self.preview_rows > 2 and width >= _SIDE_BY_SIDE_FROM
        is_below = has_preview and not is_beside and height >= min(14, self.preview_rows + 6)
        wanted = _LIST_ROWS + 4 if is_beside else min(_LIST_ROWS, len(self._entries))
        taken_below = min(self.preview_rows + 1, height // 2) if is_below else 0
        room = max(1, min(wanted, height - 3 - taken_below))
        drawn = self._list(width // 2 if is_beside else width, room, palette)
        if is_beside:
            bar = Segment(" │", palette.faint)
            preview = self._preview(width - width // 2 - 3, room, palette)
            pairs = zip(drawn, preview, strict=True)
            drawn = [Row([*left.spans, bar, *right.spans]) for left, right in pairs]
        elif is_below:
            drawn.append(Row([Segment("┄" * width, palette.faint)]))
            drawn += self._preview(width - 1, min(self.preview_rows, height - 4 - room), palette)
        count = [span(f"{len(self._matches)}/{len(self._entries)} ", palette.muted)]
        query = rows.spread([span("  "), *self._query.draw(width - 14, palette)], count, width)
        hints = "takes keys once you stop typing" if self.is_held_back else self.hints
        heading = base.heading(self.title, width, palette)
        return [heading, query, *drawn, base.footer(hints, width, palette)][:height]

    def _list(self, width: int, room: int, palette: Palette) -> list[Row]:
        drawn = []
        for at in base.window(len(self._matches), self._current, room):
            entry = self._matches[at]
            detail = rows.cropped([span(f"{entry.detail} ", palette.muted)], width // 2)
            line = rows.spread([span(entry.label)], detail, width - 2)
            drawn.append(base.listed(list(line.spans), at == self._current, width, palette))
        return drawn + [Row([span(" " * width)])] * (room - len(drawn))

    def _preview(self, width: int, height: int, palette: Palette) -> list[Row]:
        view = Viewport(self.preview or [])
        drawn = [shown.row for shown in view.lay_out(width, height, palette)]
        return drawn + [BLANK] * (height - len(drawn))

    def _filter(self) -> None:
        self._current = 0
        self.set_entries(self._entries)
        self._moved()

    def _moved(self) -> None:
        if self._on_move is not None and self.current is not None:
            self._on_move(self.current)


class NamePicker(Picker[str]):
    """Names, each with a note. With `takes_text`, what is typed is a choice too."""

    def __init__(self, title: str, notes: dict[str, str], takes_text: bool) -> None:
        self._takes_text = takes_text
        super().__init__(title, [Entry(name, name, note) for name, note in notes.items()])

    def set_entries(self, entries: Sequence[Entry[str]]) -> None:
        self._entries, typed = entries, self._query.text.strip()
        # By whole words, as loosely gpt-6 would find gpt-3.5-turbo-1106.
        words = typed.lower().split()
        found = [each for each in entries if all(word in each.value.lower() for word in words)]
        self._matches = sorted(found, key=lambda each: each.value != typed)
        if self._takes_text and len(words) == 1 and all(each.value != typed for each in found):
            self._matches.append(Entry(typed, typed, "as typed"))
