"""From the first stage to a working session, and the way out."""

import asyncio

from ketch import __version__
from ketch.config import trust
from ketch.diagnosis import importable
from ketch.errors import KetchError
from ketch.frontends.tui import (
    connecting,
    detaching,
    items,
    own_commands,
    preferences,
    sessions,
    submitting,
)
from ketch.frontends.tui.asking import Asker
from ketch.frontends.tui.bell import Bell
from ketch.frontends.tui.confirming import confirm
from ketch.frontends.tui.draw import blocks
from ketch.frontends.tui.launch import Errand, Opened
from ketch.frontends.tui.prompt.draft import Message
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.ticker import Ticker
from ketch.frontends.tui.ui import Ui
from ketch.llm.routing import NoProviderError


async def prepare(ui: Ui) -> None:
    """Before the first frame."""
    ui.listeners += [Bell(ui).listen, Asker(ui).listen, Ticker(ui).listen]
    ui.own_commands = [command.info for command in own_commands.OWN]
    problems = await preferences.load(ui)
    if ui.start.opened is not None:
        sessions.attach(ui, ui.tab, ui.start.opened)
    for problem in problems:
        ui.say(problem, "warning")
    if ui.start.request.errand is None:  # or it would wait where nobody looks for it
        with ui.guarded():
            ui.start.kept_draft = await asyncio.to_thread(ui.history.take_draft)


def take_over(ui: Ui) -> None:
    """Take what the first stage holds, once it has stopped and before any later key."""
    if ui.has_taken_over:
        return
    ui.has_taken_over = True
    early = ui.start.early
    if early.draft:
        ui.tab.draft.vim.insert(early.draft)
        ui.typist.note_key()
        early.draft = ""
    ui.start.send_waiting()


def begin(ui: Ui) -> None:
    take_over(ui)
    if not ui.has_begun:
        ui.has_begun = True
        _restore_draft(ui)
        submitting.refresh_completion(ui)
        ui.spawn(_mention_import(ui))
        ui.spawn(_begin(ui))


async def finish(ui: Ui) -> list[str]:
    """Close the sessions, and return what to tell the person."""
    await ui.stop_tasks()
    farewell = ui.history.keep_draft(ui.start.kept_draft) if ui.start.kept_draft else []
    for tab in ui.tabs:
        if tab.draft.text.strip():
            farewell += ui.history.keep_draft(tab.draft.unfolded())
        if ui.config.settings.session_persist:
            farewell += _how_to_resume(tab)
    await asyncio.gather(*(tab.close() for tab in ui.tabs))
    return farewell


def _how_to_resume(tab: Tab) -> list[str]:
    if tab.id is None or tab.status is None or not (tab.status.title or tab.roster.has_team):
        return []
    resumes = "resumes, and brings the team back" if tab.roster.has_team else "resumes"
    return [f"ketch -r {tab.id[:8]}  {resumes}: {tab.title}"]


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
            _send_or_put_back(ui, start.early.take_submitted())
    if start.request.wants_picker:
        await sessions.pick(ui)
    if start.request.errand is not None:
        await _run_errand(ui, start.request.errand)


async def _mention_import(ui: Ui) -> None:
    if advice := await asyncio.to_thread(importable.advice_for_newcomer, ui.config):
        ui.say(advice, "warning")


async def _run_errand(ui: Ui, errand: Errand) -> None:
    try:
        if errand.text.strip():
            await submitting.send_given(ui, Message(errand.typed, errand.text, []))
        errand.report(ui.tab.session.id)
    except (KetchError, OSError) as error:
        ui.host.fail(error)  # there is no screen to show it on
    else:
        await detaching.detach(ui)


async def _open_late(ui: Ui) -> None:
    if ui.config.untrusted:
        await _offer_trust(ui)
    try:
        sessions.attach(ui, ui.tab, await Opened.of(ui.start.request.first_session()))
    except NoProviderError:
        title = blocks.Line((("  ", "base"), ("ketch ", "primary"), (__version__, "muted")))
        advice = blocks.of_text("No model is set up yet. /connect chooses one.")
        ui.tab.timeline.add(items.Fixed([title, *advice]))
        await connecting.connect(ui)


async def _offer_trust(ui: Ui) -> None:
    config = ui.config
    warning = f"{config.paths.project} has settings that can run programs or widen rights."
    body = blocks.of_text(warning, "bold")
    for part in config.untrusted:
        body += [blocks.GAP, *blocks.of_text(str(part))]
    answers = ("Trust it", "Go on without those settings")
    if await confirm(ui, "Trust this project?", items.Fixed(body), *answers, interrupts=True):
        await asyncio.to_thread(trust.grant, config.paths, config.untrusted)
        await preferences.load(ui)


def _send_or_put_back(ui: Ui, texts: list[str]) -> None:
    if ui.tab.id is None:
        ui.tab.put_back("\n".join(texts))
        return
    for text in texts:
        ui.tab.session.steer(text)


def _restore_draft(ui: Ui) -> None:
    """It must not join what was typed blind, and be sent with it."""
    text, ui.start.kept_draft = ui.start.kept_draft, ""
    if not text:
        return
    if ui.tab.draft.text:
        submitting.remember(ui, text)
        ui.say("The text that you left unsent is in the history: Up recalls it.")
    else:
        ui.tab.draft.paste(text)
