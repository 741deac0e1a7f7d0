"""Put text in the clipboard of the machine that the person sits at."""

import asyncio
from base64 import b64encode

from ketch.frontends.tui import clipboard
from ketch.frontends.tui.ui import Ui
from ketch.text import counted, printable


def copy(ui: Ui, text: str) -> None:
    text = printable(text)  # it will be pasted into a terminal
    if not text.strip():
        ui.flash("Nothing to copy")
        return
    ui.host.send_control(f"\x1b]52;c;{b64encode(text.encode()).decode()}\a")
    ui.spawn(asyncio.to_thread(clipboard.write, text))
    ui.flash(f"Copied {counted(len(text), 'character')}")
