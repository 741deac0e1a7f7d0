"""A question before something that is hard to take back."""

from ketch.frontends.tui.items import Item
from ketch.frontends.tui.overlays.dialog import Choice, Dialog
from ketch.frontends.tui.ui import Ui


async def confirm(
    ui: Ui, title: str, body: Item, yes: str, no: str, interrupts: bool = False
) -> bool:
    """Enter alone says no."""
    agreed = Choice(yes, "y")
    dialog = Dialog(title, body, [agreed, Choice(no, "n")], "warning", default=1)
    dialog.interrupts = interrupts
    return await ui.show(dialog) is agreed
