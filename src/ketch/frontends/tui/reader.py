"""Reading the transcript: the current section, a search, and a selection made with the mouse."""

import re
from collections.abc import Collection
from itertools import islice, takewhile
from typing import NamedTuple

import msgspec
from rich.segment import Segment

from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Row
from ketch.frontends.tui.items import Item
from ketch.frontends.tui.viewport import Place, Shown, Viewport

MARGIN = 1


class Point(NamedTuple):
    place: Place
    offset: int


class Reader:
    def __init__(self, items: list[Item]) -> None:
        self.view = Viewport(items)
        # The current section. With None, keys go to the prompt.
        self.section: int | None = None
        self.query = ""
        self.selection: tuple[Point, Point] | None = None
        self.pressed_at: Point | None = None
        self._found: Place | None = None

    @property
    def item(self) -> Item | None:
        items = self.view.items
        return (
            None if self.section is None or not items else items[min(self.section, len(items) - 1)]
        )

    def enter(self) -> None:
        shown = self.view.shown
        self.section = shown[-1].place.item if shown else 0

    def leave(self) -> None:
        self.section, self.query, self._found = None, "", None

    def go_to(self, section: int) -> None:
        if self.view.items:
            self.section = max(0, min(section, len(self.view.items) - 1))
            self._found = None
            self.view.reveal_item(self.section)

    def toggle(self, index: int) -> None:
        """Fold or unfold a section, with its heading kept in sight."""
        view = self.view
        if index < len(view.items) and view.items[index].can_fold and view.shown:
            view.top = min(view.shown[0].place, Place(index))
            view.items[index].toggle()
            view.reveal_item(index)

    def step(self, direction: int) -> None:
        """To the next section. One that is taller than the window is scrolled through first."""
        view, section = self.view, self.section or 0
        if view.shown:
            edge = view.shown[-1 if direction > 0 else 0].place
            beyond = [shown.place for shown in islice(view.downwards(edge), 2)]
            goes_on = beyond[-1] != edge and beyond[-1].item == section
            if edge.item == section and (goes_on if direction > 0 else edge > Place(section, 1)):
                view.scroll(direction * max(1, view.height // 2))
                return
        if 0 <= section + direction < len(view.items):
            self.go_to(section + direction)

    def find(self, direction: int) -> bool:
        """Go to the next match, and round past the end. False if there is none."""
        items = self.view.items
        if not self.query or not items:
            return False
        start = min(self.section or 0, len(items) - 1)
        for distance in range(len(items) + 1):
            index = (start + direction * distance) % len(items)
            places = self._matches_in(index)[::direction]
            if distance == 0 and (last := self._found) is not None:
                places = [
                    each for each in places if (each > last) == (direction > 0) and each != last
                ]
            if places:
                self.section, self._found = index, places[0]
                self.view.reveal(places[0], places[0]._replace(row=places[0].row + 2))
                return True
        return False

    def point_at(self, x: int, y: int) -> Point | None:
        shown = self.view.shown
        if not shown:
            return None
        place, row = shown[max(0, min(y, len(shown) - 1))]
        return Point(
            place, rows.offset_at(row.text, x - MARGIN) if y < len(shown) else len(row.text)
        )

    def selected_text(self) -> str:
        """Without gutters, and with wrapped lines whole again."""
        if self.selection is None:
            return ""
        first, last = sorted(self.selection)
        lines: list[str] = []
        for shown in takewhile(
            lambda each: each.place <= last.place, self.view.downwards(first.place)
        ):
            start, end = self._selected_range(shown)
            text = shown.row.text[start:end]
            if shown.row.is_wrapped and lines:
                lines[-1] += text
            else:
                lines.append(text)
        return "\n".join(line.rstrip() for line in lines).strip("\n")

    def draw(self, width: int, height: int, palette: Palette, pins: Collection[str]) -> list[Row]:
        drawn = []
        for shown in self.view.lay_out(width - 2 * MARGIN, height, palette):
            row = shown.row
            for match in self._pattern().finditer(row.text) if self.query else ():
                row = rows.restyled(row, *match.span(), palette.match)
            if self.selection is not None:
                row = rows.restyled(row, *self._selected_range(shown), palette.cursor)
            marker = self._marker(shown.place, palette, pins)
            drawn.append(msgspec.structs.replace(row, spans=[marker, *row.spans]))
        return drawn

    def _marker(self, place: Place, palette: Palette, pins: Collection[str]) -> Segment:
        if pins and place[1:] == (1, 0) and self.view.items[place.item].pin_key in pins:
            return Segment("◆", palette.warning)
        is_current = place.item == self.section and place.block > 0
        return Segment("▌", palette.primary) if is_current else Segment(" ")

    def _selected_range(self, shown: Shown) -> tuple[int, int]:
        first, last = sorted(self.selection or ())
        if not first.place <= shown.place <= last.place:
            return 0, 0
        start = max(shown.row.gutter, first.offset if shown.place == first.place else 0)
        return start, last.offset + 1 if shown.place == last.place else len(shown.row.text)

    def _pattern(self) -> re.Pattern[str]:
        """A capital letter makes case count."""
        return re.compile(re.escape(self.query), 0 if self.query != self.query.lower() else re.I)

    def _matches_in(self, index: int) -> list[Place]:
        item, pattern = self.view.items[index], self._pattern()
        if not pattern.search(item.text):
            return []
        if not item.is_expanded and not any(pattern.search(block.text) for block in item.blocks()):
            item.toggle()
        places = []
        for number, block in enumerate(item.blocks()):
            if pattern.search(block.text):
                drawn = enumerate(self.view.rows_of(block))
                matching = [at for at, row in drawn if pattern.search(row.text)] or [0]
                places += [Place(index, number, at) for at in matching]
        return places or [Place(index, 1)]
