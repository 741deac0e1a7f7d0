"""/connect: from no model to one that works."""

from ketch.errors import UsageError
from ketch.features.models.connecting import Walkthrough
from ketch.features.models.dialogue import GaveUpError, Option
from ketch.features.models.keyring import Keyring
from ketch.frontends.tui import copying, items, preferences, sessions
from ketch.frontends.tui.overlays.base import Field
from ketch.frontends.tui.overlays.dialog import Choice, Dialog
from ketch.frontends.tui.overlays.picker import NamePicker
from ketch.frontends.tui.ui import Ui


async def connect(ui: Ui) -> None:
    if ui.config.bare:
        raise UsageError("/connect keeps its choice in home, which --bare ignores.")
    await preferences.load(ui)
    try:
        async with Keyring.open(ui.config) as keyring:
            model = await Walkthrough(keyring, _Overlays(ui)).run()
    except GaveUpError:
        return
    if model is not None:
        await preferences.load(ui)
        if ui.tab.id is None:
            await sessions.open_first(ui, model)
        elif error := (await ui.tab.command(f"/model {model}")).error:
            raise UsageError(error)
        ui.say(f"{model} is now the default.")


class _Overlays:
    def __init__(self, ui: Ui) -> None:
        self._ui = ui
        # Without a session the first question comes up by itself, perhaps while the person types.
        self._interrupts = ui.tab.id is None

    async def choose(self, title: str, options: list[Option], takes_text: bool = False) -> str:
        picker = NamePicker(title, {each.name: each.note for each in options}, takes_text)
        picker.interrupts, self._interrupts = self._interrupts, False
        chosen = await self._ui.show(picker)
        if chosen is None:
            raise GaveUpError
        return chosen

    async def ask(self, title: str, remark: str, is_secret: bool = False) -> str:
        field = Field("paste it here", is_secret=is_secret)
        dialog = Dialog(title, items.remark(remark), [Choice("", field=field)])
        try:
            if not await self._ui.show(dialog):
                raise GaveUpError
        finally:
            dialog.close()  # a sign-in may have been finished in the browser
        return field.text.strip()

    def say(self, text: str) -> None:
        self._ui.say(text)

    def show_wait(self, text: str) -> None:
        self._ui.flash(text)

    def hand_over(self, link: str) -> None:
        copying.copy(self._ui, link)  # wrapped over several rows, it cannot be clicked
