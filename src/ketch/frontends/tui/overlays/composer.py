"""A line to type, in place of the last row of a panel that stays in sight."""

from typing import Any

from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import Row, span
from ketch.frontends.tui.overlays.base import Field, Overlay


class Composer(Overlay[str]):
    def __init__(self, panel: Overlay[Any], label: str, hint: str) -> None:
        super().__init__()
        self.fills_window = panel.fills_window
        self._panel = panel
        self._label = label
        self._field = Field(hint)

    def draw(self, width: int, height: int, palette: Palette) -> list[Row]:
        label = rows.cropped([span(f"  {self._label} › ", palette.primary)], width // 2)
        typed = self._field.draw(width - rows.width_of(label), palette)
        return [*self._panel.draw(width, height, palette)[:-1], Row([*label, *typed])]

    def press(self, key: str, action: str | None) -> None:
        if action == "accept":
            self.close(self._field.text.strip())
        elif action in ("page_up", "page_down"):
            self._panel.press(key, action)
        else:
            self._field.press(key)

    def paste(self, text: str) -> None:
        self._field.insert(text)

    def scroll(self, count: int) -> None:
        self._panel.scroll(count)
