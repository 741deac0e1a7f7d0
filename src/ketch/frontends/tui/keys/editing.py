"""The actions of the prompt."""

import asyncio
import re

from ketch.events import TakeBack
from ketch.frontends.completion.offers import Completion, word_at
from ketch.frontends.tui import submitting
from ketch.frontends.tui.overlays.picker import Entry, Picker
from ketch.frontends.tui.prompt import images, wrapping
from ketch.frontends.tui.prompt.draft import Draft
from ketch.frontends.tui.ui import Ui
from ketch.frontends.tui.vim import lines
from ketch.text import one_line

_WORD_REACH = 500


def submit(ui: Ui) -> None:
    draft, offered = ui.tab.draft, _offered(ui)
    if offered is not None and _wants_offer(offered):
        complete(ui)
        is_guess = offered.word.text == "/" and not offered.was_moved
        if is_guess or not offered.offers[offered.chosen].is_whole:
            return
    if draft.vim.mode == "insert" and draft.text[: draft.cursor].endswith("\\"):
        draft.splice(draft.cursor - 1, draft.cursor, "\n")
    else:
        submitting.submit(ui)


def complete(ui: Ui) -> None:
    if (offered := _offered(ui)) is not None:
        word = offered.word
        ui.tab.draft.splice(word.start, word.end, offered.offers[offered.chosen].text)
    elif not ui.tab.draft.text:
        ui.spawn(_next_agent(ui))


async def _next_agent(ui: Ui) -> None:
    tab = ui.tab
    async with tab.sending:  # so that a prompt typed next goes to that agent
        finished = await tab.command("/agent --next")
    ui.flash(finished.error or finished.text)


def move_line(ui: Ui, direction: int) -> None:
    """Through the offers, the draft's lines, and past its ends through the history."""
    tab, draft = ui.tab, ui.tab.draft
    # A long entry is passed in one step, until the cursor has been moved in it.
    is_browsing = ui.history.is_recalled(draft.text) and draft.is_at_end
    if ui.completion is not None:
        ui.completion.chosen = (ui.completion.chosen + direction) % len(ui.completion.offers)
        ui.completion.was_moved = True
    elif not is_browsing and (offset := wrapping.row_beside(draft, direction)) is not None:
        draft.move(offset)
    elif direction < 0 and tab.queued and not draft.text:
        tab.session.send(TakeBack())
    elif (text := ui.history.step(-direction, draft.text)) is not None:
        draft.set(text)


def word_start(draft: Draft) -> int:
    before = draft.text[max(0, draft.cursor - _WORD_REACH) : draft.cursor]
    word = re.match(r"\s*(\w+|[^\w\s]*)", before[::-1])
    return draft.cursor - (word.end() if word else 0)


def word_end(draft: Draft) -> int:
    word = re.match(r"\s*(\w+|[^\w\s]*)", draft.text[draft.cursor : draft.cursor + _WORD_REACH])
    return draft.cursor + (word.end() if word else 0)


def line_start(draft: Draft) -> int:
    return lines.start(draft.text, draft.cursor)


def line_end(draft: Draft) -> int:
    return lines.end(draft.text, draft.cursor)


def delete_to(draft: Draft, offset: int) -> None:
    draft.splice(min(draft.cursor, offset), max(draft.cursor, offset))


def delete_or_quit(ui: Ui) -> None:
    if ui.tab.draft.text:
        ui.tab.draft.vim.press("delete")
    elif any(tab.is_working for tab in ui.tabs):
        ui.flash("A session is working. /exit leaves anyway")
    elif any(tab.has_agents_at_work for tab in ui.tabs):
        ui.flash("Agents are working. /exit leaves anyway")
    else:
        ui.host.leave()


def expand_latest(ui: Ui) -> None:
    if ui.tab.draft.unfold():
        return
    latest = next((item for item in reversed(ui.tab.timeline.items) if item.can_fold), None)
    if latest is not None:
        latest.toggle()


async def search_history(ui: Ui) -> None:
    if not ui.history.entries:
        ui.flash("No earlier prompts in this project yet")
        return
    entries = [Entry(text, one_line(text, 300)) for text in reversed(ui.history.entries)]
    if (text := await ui.show(Picker("History", entries))) is not None:
        ui.tab.draft.set(text)


async def paste_image(ui: Ui) -> None:
    draft = ui.tab.draft
    draft.attach(await asyncio.to_thread(images.from_clipboard))


def paste(ui: Ui, text: str) -> None:
    # Read at once and not in a thread, or the keys that follow the drop would overtake it.
    dropped = []
    try:
        if images.looks_dropped(text) and not ui.tab.draft.text.startswith(("!", "/")):
            dropped = images.dropped(text)
    finally:
        for image in dropped:
            ui.tab.draft.attach(image)
        if not dropped:
            ui.tab.draft.paste(text)


def _offered(ui: Ui) -> Completion | None:
    """Offers of files come a moment after their keys, and older ones no longer fit."""
    draft = ui.tab.draft
    is_fresh = ui.completion and ui.completion.word == word_at(draft.text, draft.cursor)
    return ui.completion if is_fresh else None


def _wants_offer(offered: Completion) -> bool:
    """Enter takes an offer that was picked, or that plainly goes on from what was typed."""
    word, offer = offered.word.text, offered.offers[offered.chosen].text
    if offered.was_moved:
        return True
    if word.startswith("@"):
        return all(each.text.strip() != word for each in offered.offers)
    return offer.startswith(word) and offer.strip() != word
