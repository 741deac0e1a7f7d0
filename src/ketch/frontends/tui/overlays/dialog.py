"""Something to read, and below it the choices, if there are any."""

import msgspec
from rich.segment import Segment

from ketch.frontends.tui.draw import rows
from ketch.frontends.tui.draw.palette import Palette
from ketch.frontends.tui.draw.rows import BLANK, Row, span
from ketch.frontends.tui.items import Item
from ketch.frontends.tui.overlays import base
from ketch.frontends.tui.overlays.base import Field, Overlay
from ketch.frontends.tui.viewport import Place, Viewport

_PAGER_KEYS = {"j": 1, "k": -1, "g": -(10**6), "G": 10**6}


class Choice(msgspec.Struct):
    label: str
    hotkey: str = ""
    # While such a choice is the current one, keys go to its field.
    field: Field | None = None
    is_ticked: bool | None = None


class Dialog(Overlay[Choice]):
    def __init__(
        self,
        title: str,
        body: Item | None = None,
        choices: list[Choice] | None = None,
        tone: str = "primary",
        default: int = 0,
    ) -> None:
        super().__init__()
        self._title, self._tone = title, tone
        self._body = Viewport([body] if body else [], Place(0))
        self._choices = choices or []
        self._current = default

    def draw(self, width: int, height: int, palette: Palette) -> list[Row]:
        """In a short window the trimmings go first, so that nothing is approved unseen."""
        has_footer, has_gap = height >= 7, height >= 10
        room = height - 1 - has_footer - has_gap
        share = max(1, room // 2, min(5, room - 3)) if self._body.items else room
        choices = self._choice_rows(width, share, palette)
        body = self._body.lay_out(width - 1, room - len(choices), palette)
        drawn = [base.heading(self._title, width, palette, self._tone)]
        drawn += [shown.row for shown in body]
        drawn += [BLANK] if has_gap else []
        drawn += choices
        drawn += [base.footer(self._hints(), width, palette)] if has_footer else []
        return drawn

    def press(self, key: str, action: str | None) -> None:
        current = self._choices[self._current] if self._choices else None
        if action in ("page_up", "page_down"):
            self.scroll((self._body.height - 1) * (1 if action == "page_down" else -1))
        elif action in ("previous", "next"):
            self._move(1 if action == "next" else -1)
        elif current is None:
            self._page(key, action)
        elif action == "accept":
            self._accept(current)
        elif current.field is not None:
            current.field.press(key)
        else:
            self._hotkey(key, current)

    def paste(self, text: str) -> None:
        for at, choice in enumerate(self._choices):
            if choice.field is not None:
                self._current = at
                choice.field.insert(text)
                return

    def scroll(self, count: int) -> None:
        self._body.scroll(count)

    def _move(self, direction: int) -> None:
        if self._choices:
            self._current = (self._current + direction) % len(self._choices)
        else:
            self.scroll(direction)

    def _page(self, key: str, action: str | None) -> None:
        if action == "accept" or key == "q":
            self.close()
        elif key in _PAGER_KEYS or key == "space":
            self.scroll(_PAGER_KEYS.get(key, self._body.height - 1))

    def _accept(self, choice: Choice) -> None:
        has_ticks = any(each.is_ticked for each in self._choices)
        if choice.field is None or choice.field.text.strip() or has_ticks:
            self.close(choice)

    def _hotkey(self, key: str, current: Choice) -> None:
        keyed = [at for at, choice in enumerate(self._choices) if choice.hotkey == key]
        if keyed:
            self._current, current = keyed[0], self._choices[keyed[0]]
        if current.is_ticked is not None and (keyed or key == "space"):
            current.is_ticked = not current.is_ticked
        elif keyed and current.field is None:
            self.close(current)
        elif not keyed and len(key) == 1 and not self._choices[-1].hotkey:
            self.paste(key)  # a free answer needs no key of its own

    def _choice_rows(self, width: int, room: int, palette: Palette) -> list[Row]:
        groups = [self._choice(at, width, palette) for at in range(len(self._choices))]
        drawn = [row for group in groups for row in group]
        current = sum(len(group) for group in groups[: self._current])
        return [drawn[at] for at in base.window(len(drawn), current, room)]

    def _choice(self, at: int, width: int, palette: Palette) -> list[Row]:
        choice = self._choices[at]
        is_current = at == self._current and not self.is_held_back
        tick = "" if choice.is_ticked is None else "[x] " if choice.is_ticked else "[ ] "
        key = Segment(f"{choice.hotkey or ' '}  {tick}", palette.primary)
        room = width - 3 - len(key.text)
        if choice.field is not None and (is_current or choice.field.text):
            lines = [Row(choice.field.draw(room, palette))]
        else:
            lines = rows.wrap([span(choice.label)], room)[:4]
        first, *more = rows.indented(lines, key)
        drawn = [base.listed(list(first.spans), is_current, width, palette)]
        return drawn + [base.listed(list(row.spans), False, width, palette) for row in more]

    def _hints(self) -> str:
        if self.is_held_back:
            return "takes keys once you stop typing"
        shown = self._body.shown
        is_cut = self._body.top is not None or (shown and shown[0].place > Place(0))
        hints = ["more: pgup/pgdn" if self._choices else "more: ↑↓ pgup/pgdn"] if is_cut else []
        if any(choice.is_ticked is not None for choice in self._choices):
            hints.append("space ticks")
        hints += ["enter chooses", "esc cancels"] if self._choices else ["esc closes"]
        return " · ".join(hints)
