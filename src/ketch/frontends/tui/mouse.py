"""The wheel scrolls, a click folds or unfolds, and a drag selects and copies."""

from textual import events

from ketch.frontends.tui import copying
from ketch.frontends.tui.ui import Ui

_WHEEL_ROWS = 3


def handle(ui: Ui, event: events.MouseEvent) -> None:
    reader = ui.tab.reader
    x, y = int(event.screen_x), int(event.screen_y)
    is_below = y >= reader.view.height
    if isinstance(event, events.MouseScrollUp | events.MouseScrollDown):
        count = -_WHEEL_ROWS if isinstance(event, events.MouseScrollUp) else _WHEEL_ROWS
        (ui.overlay if is_below and ui.overlay else reader.view).scroll(count)
    elif isinstance(event, events.MouseDown):
        reader.selection = None
        reader.pressed_at = None if is_below or event.button != 1 else reader.point_at(x, y)
    elif isinstance(event, events.MouseMove) and reader.pressed_at is not None:
        if is_below or y == 0:
            reader.view.scroll(1 if is_below else -1)
        reader.selection = (reader.pressed_at, reader.point_at(x, y) or reader.pressed_at)
    elif isinstance(event, events.MouseUp) and reader.pressed_at is not None:
        pressed, reader.pressed_at = reader.pressed_at, None
        if reader.selection is not None:
            copying.copy(ui, reader.selected_text())
        elif y < len(reader.view.shown) and pressed.place.block > 0:
            reader.toggle(pressed.place.item)
