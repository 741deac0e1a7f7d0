"""Several sessions at once: opening, switching, picking and deleting them."""

import asyncio
import time

from ketch import __version__
from ketch.engine import replay
from ketch.features.sessions import removal
from ketch.frontends.tui import detaching, items
from ketch.frontends.tui.confirming import confirm
from ketch.frontends.tui.draw import blocks
from ketch.frontends.tui.draw.blocks import GAP, Line
from ketch.frontends.tui.launch import Opened
from ketch.frontends.tui.overlays.picker import Entry, Picker
from ketch.frontends.tui.places import from_home
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.timeline import Timeline
from ketch.frontends.tui.ui import Ui
from ketch.store.ledger import Ledger, SessionRecord

_LISTED_SESSIONS = 1000
_PREVIEWED_ENTRIES = 60


def attach(ui: Ui, tab: Tab, opened: Opened) -> None:
    if not opened.history:
        tab.timeline.items.insert(0, _welcome(ui, opened.session.model))
    tab.attach(opened)
    detaching.announce(ui, tab, lambda: switch_to(ui, tab))
    if not ui.commands:
        ui.spawn(_learn_commands(ui, tab))


def switch_to(ui: Ui, tab: Tab) -> None:
    if tab is not ui.tab:
        ui.other_tab, ui.tab = ui.tab, tab
        ui.completion = ui.search = None
        ui.history.rewind()
    tab.has_news = False
    ui.on_event(tab, None)


def step(ui: Ui, direction: int) -> None:
    if len(ui.tabs) == 1:
        ui.flash("This is the only open session")
    switch_to(ui, ui.tabs[(ui.tabs.index(ui.tab) + direction) % len(ui.tabs)])


def go_to_other(ui: Ui) -> None:
    if ui.other_tab is not None and ui.other_tab in ui.tabs:
        switch_to(ui, ui.other_tab)
    else:
        ui.flash("There is no other session yet")


async def open_tab(ui: Ui, session_id: str | None) -> None:
    """An earlier session by its id, or a new one."""
    left = ui.tab
    tab = next((each for each in ui.tabs if session_id and each.id == session_id), None)
    if tab is None:
        model = left.session.model if session_id is None and left.id else None
        opened = await Opened.of(ui.start.request.other_session(session_id, model))
        tab = Tab(ui.on_event, ui.guarded)
        if _is_unused(left):
            tab.draft = left.draft
        attach(ui, tab, opened)
        ui.tabs.append(tab)
    switch_to(ui, tab)
    if left is not tab and _is_unused(left) and (left.draft is tab.draft or not left.draft.text):
        ui.tabs.remove(left)
        await left.close()


async def open_first(ui: Ui, model: str) -> None:
    """In a tab that has had no model until now."""
    attach(ui, ui.tab, await Opened.of(ui.start.request.other_session(None, model)))


async def delete(ui: Ui) -> None:
    tab, session_id = ui.tab, ui.tab.session.id
    body = items.remark(f"{tab.title}\nIts conversation and checkpoints go for good.", "base")
    if not await confirm(ui, "Delete this session?", body, "Delete it", "Keep it"):
        return
    if len(ui.tabs) == 1:
        await open_tab(ui, None)
    if tab in ui.tabs:
        ui.tabs.remove(tab)
        switch_to(ui, next((each for each in ui.tabs if each is ui.other_tab), ui.tabs[-1]))
        if tab.draft.text.strip():
            ui.history.add(tab.draft.unfolded())
        await tab.close()
    if ui.config.settings.session_persist:
        async with Ledger.open(ui.config.paths.ledger) as ledger:
            await removal.delete(ledger, ui.config.paths, session_id)
    ui.flash("Deleted")


async def pick(ui: Ui) -> None:
    paths = ui.config.paths
    is_stored = ui.config.settings.session_persist
    async with Ledger.open(paths.ledger if is_stored else None) as ledger:
        records = await ledger.sessions(paths.project, _LISTED_SESSIONS)
        if not records:
            ui.flash("No sessions in this project yet")
            return

        reading = asyncio.Lock()

        async def preview(session_id: str) -> None:
            async with reading:  # one at a time, so that a held arrow key skips most of them
                if picker.current == session_id and not picker.closed.done():
                    picker.preview = await _latest_items(ledger, session_id)

        listed = [Entry(each.id, each.title, _state_of(ui, each)) for each in records]
        picker = Picker("Sessions", listed, lambda session_id: ui.spawn(preview(session_id)))
        await preview(records[0].id)
        chosen = await ui.show(picker)
    if chosen is not None:
        await open_tab(ui, chosen)


async def _latest_items(ledger: Ledger, session_id: str) -> list[items.Item]:
    timeline = Timeline()
    for event in await replay.stored_events(ledger, session_id, _PREVIEWED_ENTRIES):
        timeline.take(event)
    return timeline.items


def _state_of(ui: Ui, record: SessionRecord) -> str:
    tab = next((each for each in ui.tabs if each.id == record.id), None)
    if tab is not None:
        if tab is ui.tab:
            return "current"
        if tab.request is not None:
            return "needs an answer"
        return "working" if tab.is_busy else "open"
    minutes = max(0, time.time() - record.updated) / 60
    if minutes < 24 * 60:
        return f"{minutes:.0f} min ago" if minutes < 60 else f"{minutes / 60:.0f} h ago"
    return time.strftime("%Y-%m-%d", time.localtime(record.updated))


def _is_unused(tab: Tab) -> bool:
    has_spoken = any(isinstance(item, items.Said) for item in tab.timeline.items)
    has_more = tab.status is not None and bool(tab.status.title or tab.status.running_jobs)
    return not (has_spoken or has_more or tab.turn_began) and tab.roster.is_empty


async def _learn_commands(ui: Ui, tab: Tab) -> None:
    try:
        ui.commands = await tab.session.commands()
    finally:
        ui.commands_loaded.set()


def _welcome(ui: Ui, model: str) -> items.Item:
    project = from_home(str(ui.config.paths.project))
    tips = {
        "/help": "commands and keys",
        "@file": "attach a file",
        "!command": "run it yourself",
        "/undo": "take back the last turn",
        ui.keymap.keys_for("cycle_mode"): "change what runs unasked",
        ui.keymap.keys_for("open_palette"): "everything else",
    }
    content: list[blocks.Block] = [
        Line((("  ", "base"), ("ketch ", "bold"), (__version__, "muted"))),
        Line((("  ", "base"), (model, "muted"))),
        *blocks.of_text(project, "muted"),
        GAP,
    ]
    for keys, tip in tips.items():
        if keys:
            content.append(Line((("  ", "base"), (f"{keys:<10} ", "primary"), (tip, "muted"))))
    return items.Fixed(content)
