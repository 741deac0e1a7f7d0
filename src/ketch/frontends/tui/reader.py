"""Reading the transcript: the current section, a search, and a selection made with the mouse."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

import msgspec
from rich.segment import Segment

from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Row
from ketch.frontends.tui.items import Item
from ketch.frontends.tui.viewport import Place, Shown, Viewport

MARGIN = 1
_ROWS_BELOW_MATCH = 2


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
        if self.section is None or not items:
            return None
        return items[min(self.section, len(items) - 1)]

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
        if self._goes_on(section, direction):
            view.scroll(direction * max(1, view.height // 2))
        elif 0 <= section + direction < len(view.items):
            self.go_to(section + direction)

    def find(self, direction: int) -> bool:
        """Go to the next match, and round past the end. False if there is none."""
        items = self.view.items
        if not self.query or not items:
            return False
        start = min(self.section or 0, len(items) - 1)
        for distance in range(len(items) + 1):
            index = (start + direction * distance) % len(items)
            past = self._found if distance == 0 else None
            if place := next(self._matches_in(index, direction, past), None):
                self.section, self._found = index, place
                self.view.reveal(place, place._replace(row=place.row + _ROWS_BELOW_MATCH))
                return True
        return False

    def point_at(self, x: int, y: int) -> Point | None:
        shown = self.view.shown
        if not shown:
            return None
        place, row = shown[max(0, min(y, len(shown) - 1))]
        offset = rows.offset_at(row.text, x - MARGIN) if y < len(shown) else len(row.text)
        return Point(place, offset)

    def selected_text(self) -> str:
        """Without gutters, and with wrapped lines whole again."""
        if self.selection is None:
            return ""
        first, last = sorted(self.selection)
        lines: list[str] = []
        for shown in self.view.downwards(first.place):
            if shown.place > last.place:
                break
            start, end = self._selected_range(shown)
            text = shown.row.text[start:end]
            if shown.row.is_wrapped and lines:
                lines[-1] += text
            else:
                lines.append(text)
        return "\n".join(line.rstrip() for line in lines).strip("\n")

    def draw(self, width: int, height: int, palette: Palette, pins: Collection[str]) -> list[Row]:
        window = self.view.lay_out(width - 2 * MARGIN, height, palette)
        marked = [shown.row for shown in window]
        if self.query:
            for match in _matches(self._pattern(), marked):
                for at, start, end in match:
                    marked[at] = rows.restyled(marked[at], start, end, palette.match)
        drawn = []
        for shown, row in zip(window, marked, strict=True):
            if self.selection is not None:
                row = rows.restyled(row, *self._selected_range(shown), palette.cursor)
            marker = self._marker(shown.place, palette, pins)
            drawn.append(msgspec.structs.replace(row, spans=[marker, *row.spans]))
        return drawn

    def _goes_on(self, section: int, direction: int) -> bool:
        """Whether the section has more rows past that edge of the window."""
        if not self.view.shown:
            return False
        if direction < 0:
            top = self.view.shown[0].place
            return top.item == section and top > Place(section, 1)
        edge = islice(self.view.downwards(self.view.shown[-1].place), 2)
        return [shown.place.item for shown in edge] == [section, section]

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
        text = shown.row.text
        return start, rows.offset_after(text, last.offset) if shown.place == last.place else len(
            text
        )

    def _pattern(self) -> re.Pattern[str]:
        """A capital letter makes case count."""
        flags = re.IGNORECASE if self.query == self.query.lower() else re.NOFLAG
        return re.compile(re.escape(self.query), flags)

    def _matches_in(self, index: int, direction: int, past: Place | None) -> Iterator[Place]:
        """The rows of a section that match, beyond `past`. Blocks are laid out as they come."""
        item, pattern = self.view.items[index], self._pattern()
        if not pattern.search(item.text):
            return
        if item.can_fold and not item.is_expanded and _hides_a_match(item, pattern):
            item.toggle()
        blocks = item.blocks()
        numbers = [at for at, block in enumerate(blocks) if pattern.search(block.text)] or [1]
        for number in numbers[::direction]:
            if past and direction * (number - past.block) < 0:
                continue
            # What matches may be markup, which does not show.
            starts = [match[0][0] for match in _matches(pattern, self.view.rows_of(blocks[number]))]
            for row in (starts or [0])[::direction]:
                place = Place(index, number, row)
                if past is None or (place > past if direction > 0 else place < past):
                    yield place


def _hides_a_match(item: Item, pattern: re.Pattern[str]) -> bool:
    in_sight = sum(len(pattern.findall(block.text)) for block in item.blocks())
    return len(pattern.findall(item.text)) > in_sight


def _matches(pattern: re.Pattern[str], drawn: Sequence[Row]) -> list[list[tuple[int, int, int]]]:
    """Each match, as the row, start and end of its parts. It has several if it is wrapped."""
    texts = [("" if row.is_wrapped else "\n") + row.text[row.gutter :] for row in drawn]
    ends = list(accumulate(map(len, texts)))
    found = []
    for match in pattern.finditer("".join(texts)):
        parts = []
        for at in range(bisect_right(ends, match.start()), bisect_right(ends, match.end() - 1) + 1):
            shift = len(drawn[at].text) - ends[at]
            parts.append((at, max(match.start() + shift, drawn[at].gutter), match.end() + shift))
        found.append(parts)
    return found
