"""From the first stage to a working session, and the way out."""

import asyncio

from ketch import __version__
from ketch.config import trust
from ketch.events import Event
from ketch.frontends.tui import (
    connecting,
    frame,
    items,
    own_commands,
    preferences,
    sessions,
    submitting,
)
from ketch.frontends.tui.asking import Asker
from ketch.frontends.tui.draw import blocks
from ketch.frontends.tui.launch import Opened
from ketch.frontends.tui.overlays.dialog import Choice, Dialog
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.ui import Ui
from ketch.llm.routing import NoProviderError

_JOB_POLL_SECONDS = 2


async def prepare(ui: Ui) -> None:
    """Before the first frame."""
    ui.listeners += [Asker(ui).listen, _Ticker(ui).listen]
    ui.own_commands = [command.info for command in own_commands.OWN]
    problems = await preferences.load(ui)
    if ui.start.opened is not None:
        sessions.attach(ui, ui.tab, ui.start.opened)
    for problem in problems:
        ui.say(problem, "warning")
    with ui.guarded():
        ui.tab.draft.paste(await asyncio.to_thread(ui.history.take_draft))


def take_over(ui: Ui) -> None:
    """Take what the first stage holds, once it has stopped and before any later key."""
    if not ui.has_taken_over:
        ui.has_taken_over = True
        ui.tab.draft.vim.insert(ui.start.early.draft)
        ui.start.send_waiting()


def begin(ui: Ui) -> None:
    take_over(ui)
    if not ui.has_begun:
        ui.has_begun = True
        submitting.refresh_completion(ui)
        ui.spawn(_begin(ui))


async def finish(ui: Ui) -> list[str]:
    """Close the sessions, and return what to tell the person."""
    await ui.stop_tasks()
    farewell = []
    for tab in ui.tabs:
        farewell += _keep_draft(ui, tab)
        if tab.id and tab.status and tab.status.title and ui.config.settings.session_persist:
            farewell.append(f"ketch -r {tab.id[:8]}  resumes: {tab.title}")
    await asyncio.gather(*(tab.close() for tab in ui.tabs))
    return farewell


async def _begin(ui: Ui) -> None:
    start = ui.start
    with ui.guarded():
        await ui.history.load()
    for text in start.early.submitted:
        submitting.remember(ui, text)
    if start.opened is None:
        try:
            await _open_late(ui)
        finally:
            _send_or_put_back(ui, start.early.submitted)
    if start.request.wants_picker:
        await sessions.pick(ui)


async def _open_late(ui: Ui) -> None:
    if ui.config.untrusted:
        await _offer_trust(ui)
    try:
        sessions.attach(ui, ui.tab, await Opened.of(ui.start.request.first_session()))
    except NoProviderError:
        title = blocks.Line((("  ", "base"), ("ketch ", "primary"), (__version__, "muted")))
        ui.tab.timeline.add(items.Fixed([title, *blocks.of_text("No model is set up yet.")]))
        await connecting.connect(ui)


async def _offer_trust(ui: Ui) -> None:
    config = ui.config
    warning = f"{config.paths.project} has settings that can run programs or widen rights."
    body = blocks.of_text(warning, "bold")
    for part in config.untrusted:
        body += [blocks.GAP, *blocks.of_text(str(part))]
    choices = [Choice("Trust it", "y"), Choice("Go on without those settings", "n")]
    dialog = Dialog("Trust this project?", items.Fixed(body), choices, "warning", default=1)
    dialog.interrupts = True
    if await ui.show(dialog) is choices[0]:
        await asyncio.to_thread(trust.grant, config.paths, config.untrusted)
        await preferences.load(ui)


def _send_or_put_back(ui: Ui, texts: list[str]) -> None:
    if ui.tab.id is None:
        ui.tab.put_back("\n".join(texts))
        return
    for text in texts:
        ui.tab.session.steer(text)


def _keep_draft(ui: Ui, tab: Tab) -> list[str]:
    text = tab.draft.unfolded()
    if not text.strip():
        return []
    try:
        if ui.history.keep_draft(text):
            return ["Your unsent text will be in the prompt next time."]
    except Exception as error:  # noqa: BLE001 - whatever it is, the text is printed instead
        return [f"Your unsent text could not be kept ({error}):", text]
    return ["Your unsent text:", text]


class _Ticker:
    """Repaints for the spinner, and looks for jobs that have ended. It sleeps when idle."""

    def __init__(self, ui: Ui) -> None:
        self._ui = ui
        self._is_running = False

    def listen(self, _tab: Tab, _event: Event | None) -> None:
        if not self._is_running and self._pause() is not None:
            self._is_running = True
            self._ui.spawn(self._run())

    def _pause(self) -> float | None:
        tab = self._ui.tab
        if tab.is_working and tab.request is None:
            return frame.SPINNER_SECONDS
        return _JOB_POLL_SECONDS if tab.status and tab.status.running_jobs else None

    async def _run(self) -> None:
        while (pause := self._pause()) is not None:
            if pause == _JOB_POLL_SECONDS:
                self._ui.tab.refresh_status()
            self._ui.host.repaint()
            await asyncio.sleep(pause)
        self._is_running = False
