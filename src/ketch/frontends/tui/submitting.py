"""What Enter does with the draft, and the offers that help to write it."""

import asyncio
from pathlib import Path

from ketch import events
from ketch.engine import slash
from ketch.engine.events import NEW_SESSION
from ketch.errors import KetchError
from ketch.frontends import typed
from ketch.frontends.completion.offers import Completion, Word, for_command, word_at
from ketch.frontends.tui import items, own_commands, preferences, sessions
from ketch.frontends.tui.overlays.dialog import Dialog
from ketch.frontends.tui.prompt.draft import Message
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.team import addressing, opening
from ketch.frontends.tui.ui import Ui

# A refused command that is shorter is quicker to type again than to clear.
_WORTH_KEEPING = 40


def submit(ui: Ui) -> None:
    tab = ui.tab
    if not tab.draft.text.strip():
        return
    message = tab.draft.take()
    ui.completion = None
    ui.typist.stop()
    tab.reader.view.top = None
    names = [name for info in ui.known_commands() for name in (info.name, *info.aliases)]
    if message.typed.startswith("!"):
        ui.spawn(run_command(ui, f"/shell {message.text[1:]}", message))
    elif typed.is_command(message.typed, names):
        ui.spawn(run_command(ui, message.text, message))
    else:
        ui.spawn(_send(ui, tab, message))
    remember(ui, message.text)


async def send_given(ui: Ui, message: Message) -> None:
    """A prompt from the command line. It returns once the session has it."""
    if await typed.is_command_of(ui.tab.session, message.typed):
        ui.spawn(run_command(ui, message.typed))
    else:
        await _send(ui, ui.tab, message)


def remember(ui: Ui, text: str) -> None:
    ui.history.add(text)
    ui.spawn(ui.history.store(text))


async def run_command(ui: Ui, line: str, message: Message | None = None) -> None:
    """If it is refused, the message that it came from goes back in the prompt."""
    tab = ui.tab
    name, argument = slash.split(line)
    if own := own_commands.find(name, argument):
        await own.run(ui, argument)
        return
    if await opening.open_panel_for(ui, tab, name, argument):
        return
    try:
        asyncio.get_running_loop().call_soon(ui.on_event, tab, None)  # it is working now
        finished = await tab.command(line)
    except KetchError as error:
        finished = events.CommandFinished("", name, error=str(error), is_usage_error=True)
    if finished.error is None:
        await _show(ui, tab, finished)
        return
    tab.timeline.add(items.remark(finished.error, "error"))
    if message is not None and finished.is_usage_error and len(message.text) > _WORTH_KEEPING:
        tab.put_back(message.typed)


def refresh_completion(ui: Ui) -> None:
    word = _word_to_complete(ui)
    if word is None:
        ui.completion = None
    elif ui.completion is not None and ui.completion.word == word:
        return
    elif word.text.startswith("/"):
        offers = for_command(word, ui.known_commands())
        ui.completion = Completion(word, offers) if offers else None
        if not ui.commands_loaded.is_set() or word.text == "/":
            ui.spawn(_offer_once_loaded(ui))
    else:
        ui.spawn(_offer_mentions(ui, word))


async def _offer_once_loaded(ui: Ui) -> None:
    """Skills, plugins and servers' prompts come and go, so each new slash asks again."""
    was_loaded, known = ui.commands_loaded.is_set(), ui.commands
    await ui.commands_loaded.wait()
    if was_loaded and ui.tab.id is not None:
        ui.commands = await ui.tab.session.commands()
    if ui.commands != known and _word_to_complete(ui) is not None:
        ui.completion = None
        refresh_completion(ui)


def _word_to_complete(ui: Ui) -> Word | None:
    draft = ui.tab.draft
    is_writing = draft.vim.mode == "insert" and ui.tab.reader.section is None
    # To a shell, @types/node is no file to attach.
    if not is_writing or draft.text.startswith("!"):
        return None
    return word_at(draft.text, draft.cursor)


async def _offer_mentions(ui: Ui, word: Word) -> None:
    if _word_to_complete(ui) == word:
        offers = await ui.mentions.offers(word, _cwd(ui, ui.tab), addressing.notes(ui.tab))
        if _word_to_complete(ui) == word:
            ui.completion = Completion(word, offers) if offers else None


def _cwd(ui: Ui, tab: Tab) -> Path:
    return Path(tab.status.cwd) if tab.status else ui.config.paths.cwd


async def _send(ui: Ui, tab: Tab, message: Message) -> None:
    try:
        async with tab.sending:
            text = message.text
            if "@" in message.typed:
                if await addressing.send_to_agent(tab, message, _cwd(ui, tab)):
                    return
                text += await _follow_mentions(ui, tab, message)
            tab.sent[text] = message
            tab.session.send(events.Steer(text, message.images))
    except BaseException:
        tab.put_back(message.typed)
        raise


async def _follow_mentions(ui: Ui, tab: Tab, message: Message) -> str:
    """Attach the files that it names. Returns what to add for the agents that it names."""
    cwd, agents = _cwd(ui, tab), addressing.names(tab)
    names = await asyncio.to_thread(typed.mentions, message.typed, cwd)
    attached = [await tab.command(f"/attach {name}") for name in names]
    if refusal := next((each.error for each in attached if each.error), None):
        ui.say(f"Not attached: {refusal}", "warning")
    return await asyncio.to_thread(typed.handover, message.typed, cwd, ui.config, agents)


async def _show(ui: Ui, tab: Tab, finished: events.CommandFinished) -> None:
    if finished.open_session is not None:
        is_new = finished.open_session == NEW_SESSION
        await sessions.open_tab(ui, None if is_new else finished.open_session)
        ui.flash(finished.text)
        return
    if finished.history_changed:
        tab.redraw_history()
    if finished.draft and not tab.draft.text:
        tab.draft.paste(finished.draft)
    if finished.command == "config":
        await preferences.load(ui)
    output = items.formatted(finished.text, finished.format)
    if finished.is_panel:
        await ui.show(Dialog(finished.command.capitalize(), output))
    elif finished.text:
        tab.timeline.add(output)
