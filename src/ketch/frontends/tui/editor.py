"""The person's own editor."""

import asyncio
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from ketch.config import userfiles
from ketch.errors import KetchError
from ketch.frontends.tui.ui import Ui
from ketch.llm.routing import Router
from ketch.text import printable


async def edit_file(ui: Ui, path: Path) -> None:
    installed = (name for name in ("nano", "vim", "vi") if shutil.which(name))
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or next(installed, None)
    if editor is None:
        raise KetchError("There is no editor. Set EDITOR.")
    environ = Router(ui.config.settings, os.environ).providers.environment_without_keys()
    async with ui.host.lent():
        # Through a shell, as git does, since the variable may hold arguments.
        command = ("/bin/sh", "-c", f'exec {editor} "$1"', "sh", path)
        process = await asyncio.create_subprocess_exec(*command, env=environ)
        try:
            code = await process.wait()
        finally:
            if process.returncode is None:
                process.terminate()
                await process.wait()
    if code != 0:
        raise KetchError(f"The editor ({editor}) exited with {code}, so nothing is taken from it.")


async def edit_draft(ui: Ui) -> None:
    draft = ui.tab.draft
    before = draft.unfolded()
    ui.completion = None
    with TemporaryDirectory(prefix="ketch-") as folder:
        path = Path(folder, "prompt.md")
        await asyncio.to_thread(path.write_text, before, "utf-8")
        await edit_file(ui, path)
        data = await asyncio.to_thread(path.read_bytes)
    text = userfiles.decode(data, "The edited prompt").text.replace("\r\n", "\n")
    if before not in (text, text.removesuffix("\n")):  # or its pastes stay folded
        draft.set_edited(printable(text).removesuffix("\n"))
