"""A window on a list of items.

It is held by a place in them, and not by a count of rows. So nothing off screen is laid out, and
the view stays still while rows are added or the width changes.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ketch.frontends.tui.draw import blocks, palette
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Row
from ketch.frontends.tui.items import Item

_BEYOND = 1 << 60


class Place(NamedTuple):
    item: int
    block: int = 0
    row: int = 0


class Shown(NamedTuple):
    place: Place
    row: Row


class Viewport:
    def __init__(self, items: list[Item], top: Place | None = None) -> None:
        self.items = items
        # None while it follows the end.
        self.top = top
        self.shown: list[Shown] = []
        self.height = 24
        self._width = 80
        self._palette = palette.named(palette.DEFAULT_THEME)

    def lay_out(self, width: int, height: int, colours: Palette) -> list[Shown]:
        self._width, self.height, self._palette = width, max(height, 0), colours
        return self._refresh()

    def scroll(self, count: int) -> None:
        """Down by this many rows, or up if it is negative."""
        if not self._refresh():
            return
        first = self.shown[0].place
        walk = self.downwards(first) if count > 0 else self._upwards(first)
        *_, last = islice(walk, abs(count) + 1)
        self.top = last.place
        self._refresh()

    def reveal(self, place: Place, last: Place | None = None) -> None:
        """Scroll as little as shows both places, or at least the first."""
        if not self._refresh():
            return
        if (last or place) > self.shown[-1].place:
            *_, highest = islice(self._upwards(last or place), max(self.height, 1))
            self.top = min(highest.place, place)
        elif place < self.shown[0].place:
            self.top = place
        self._refresh()

    def reveal_item(self, index: int) -> None:
        self.reveal(Place(index), next(self._upwards(Place(index, _BEYOND, _BEYOND))).place)

    def rows_of(self, block: blocks.Block) -> list[Row]:
        return blocks.laid_out(block, self._width, self._palette)

    def downwards(self, start: Place) -> Iterator[Shown]:
        for item in range(start.item, len(self.items)):
            own = self.items[item].blocks()
            for block in range(start.block if item == start.item else 0, len(own)):
                rows = self.rows_of(own[block])
                first = start.row if (item, block) == start[:2] else 0
                for row in range(max(0, min(first, len(rows) - 1)), len(rows)):
                    yield Shown(Place(item, block, row), rows[row])

    def _upwards(self, start: Place) -> Iterator[Shown]:
        for item in reversed(range(min(start.item + 1, len(self.items)))):
            own = self.items[item].blocks()
            for block in reversed(range(len(own))):
                if (item, block) > start[:2]:
                    continue
                rows = self.rows_of(own[block])
                count = start.row + 1 if (item, block) == start[:2] else len(rows)
                for row in reversed(range(min(count, len(rows)))):
                    yield Shown(Place(item, block, row), rows[row])

    def _refresh(self) -> list[Shown]:
        if self.top is not None:
            self.shown = list(islice(self.downwards(self.top), self.height + 1))
            if len(self.shown) > self.height:
                self.shown.pop()
                return self.shown
            self.top = None
        self.shown = list(islice(self._upwards(Place(_BEYOND)), self.height))[::-1]
        return self.shown
