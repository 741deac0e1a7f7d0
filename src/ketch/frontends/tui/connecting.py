"""/connect: from no model to one that works."""

import asyncio
import os

from ketch.errors import UsageError
from ketch.features.models import connecting
from ketch.frontends.tui import items, preferences, sessions
from ketch.frontends.tui.overlays.base import Field
from ketch.frontends.tui.overlays.dialog import Choice, Dialog
from ketch.frontends.tui.ui import Ui
from ketch.llm.routing import LOCAL, presets

_LOCAL_LABEL = "Run a small open model here (no key; up to 6 GB to fetch, once; modest quality)"


async def connect(ui: Ui) -> None:
    if ui.tab.turn_began is not None:
        raise UsageError("/connect must wait: the agent is working.")
    if ui.config.bare:
        raise UsageError("/connect keeps its choice in home, which --bare ignores.")
    providers = [*presets(), LOCAL]
    labels = [*(f"Enter a key for {name}" for name in presets()), _LOCAL_LABEL]
    choices = [Choice(label, str(number)) for number, label in enumerate(labels, 1)]
    dialog = Dialog("Connect a model", choices=choices)
    dialog.interrupts = ui.tab.id is None
    chosen = await ui.show(dialog)
    if chosen is None:
        return
    provider = providers[choices.index(chosen)]
    if provider == LOCAL:
        model = await asyncio.to_thread(connecting.connect, ui.config.paths, provider)
    elif (keyed := await _with_key(ui, provider)) is not None:
        model = keyed
    else:
        return
    await preferences.load(ui)
    await sessions.reopen(ui, model)


async def _with_key(ui: Ui, provider: str) -> str | None:
    """Ask until a key has been kept, and return the model. None if the person gives up."""
    paths, variable = ui.config.paths, presets()[provider].key_variable
    place = f"It is kept in {paths.home / 'local.json'}, which only you can read."
    if variable in os.environ:
        place += f" It will be used instead of {variable}."
    body = items.remark(place)
    while True:
        field = Field("paste the key", is_secret=True)
        if not await ui.show(Dialog(f"Key for {provider}", body, [Choice("", field=field)])):
            return None
        try:
            return await asyncio.to_thread(connecting.connect, paths, provider, field.text)
        except UsageError as error:
            body = items.remark(str(error), "error")
