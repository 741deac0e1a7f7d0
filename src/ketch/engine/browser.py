"""Open a sign-in page."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from shutil import which

from ketch.llm.presets import environment_without_keys


def open_page(url: str) -> None:
    """Only where there is a desktop, since a text browser would take over the terminal."""
    has_desktop = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    usual = "open" if sys.platform == "darwin" else "xdg-open" if has_desktop else ""
    if program := which(os.environ.get("BROWSER") or usual):
        # In a thread of its own, as a browser may run for longer than ketch does.
        threading.Thread(target=_run_quietly, args=([program, url],), daemon=True).start()


def _run_quietly(command: list[str]) -> None:
    nowhere = subprocess.DEVNULL
    with suppress(OSError):  # the address is on the screen too
        subprocess.run(
            command,
            stdin=nowhere,
            stdout=nowhere,
            stderr=nowhere,
            env=environment_without_keys(),
            start_new_session=True,
        )
