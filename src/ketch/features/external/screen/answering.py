"""Bring a dialog to ketch, and press the keys for its answer, unless the pane has one first."""

import asyncio
import logging
import re

import msgspec

from ketch.features.external.program import Host, ProgramError, Setup
from ketch.features.external.screen import pasting
from ketch.features.external.screen.dialogs import Dialog
from ketch.features.external.screen.judging import Case, Judge
from ketch.features.external.screen.patterns import TABLE
from ketch.features.external.screen.reading import Reading
from ketch.features.external.screen.window import POLL_SECONDS, Window, excerpt
from ketch.text import one_line

log = logging.getLogger(__name__)
_KEY_SECONDS = 2
_TRIES = 5
_APPROVE, _KEEP_PLANNING = "Approve", "Keep planning"
_UNANSWERED = "Nobody answered. Decide for yourself, and say what you chose."
_PLAN_STAYS = "The plan was not approved. Give it as your answer, and change nothing."


class Keys(msgspec.Struct, frozen=True):
    """An answer, as it is given on the screen."""

    index: int
    # Typed into that option.
    text: str = ""
    # Options to tick first.
    ticks: list[int] = []


class _GoneError(Exception):
    """The dialog has been answered."""


class Answerer:
    def __init__(self, setup: Setup, host: Host, window: Window, judge: Judge) -> None:
        self._setup = setup
        self._host = host
        self._window = window
        self._judge = judge

    async def answer(self, seen: Reading) -> None:
        """Returns once the dialog has been answered, by either side."""
        dialog = seen.dialog
        assert dialog is not None
        case = self._judge.case_behind(dialog) if dialog.kind == "permission" else None
        decision = self._permit(dialog, case) if case else self._decide(seen, dialog)
        deciding = asyncio.create_task(decision)
        try:
            while not (await asyncio.wait([deciding], timeout=POLL_SECONDS))[0]:
                await self._still_shown(dialog)
            if keys := deciding.result():
                await self._give(dialog, keys)
            else:
                while True:
                    await asyncio.sleep(POLL_SECONDS)
                    await self._still_shown(dialog)
        except _GoneError:
            log.debug("A dialog has gone: %s", dialog.title)
        finally:
            deciding.cancel()
            await asyncio.gather(deciding, return_exceptions=True)
        if case is not None:
            await self._judge.close(case)

    async def _decide(self, seen: Reading, dialog: Dialog) -> Keys | None:
        """With None, it is left to whoever is in the pane."""
        match dialog.kind:
            case "question":
                return await self._ask(dialog)
            case "review":
                return _choice(dialog, TABLE.choices.submit)
            case "plan":
                return await self._approve(dialog, self._judge.plan)
            case "trust" if self._setup.is_project_trusted:
                return _choice(dialog, TABLE.choices.trust)
            case "trust" if not self._window.is_watched:
                raise ProgramError(
                    f"Claude Code asks whether to trust {self._setup.folder}, and ketch does not "
                    "trust this project. Run `ketch trust`, or answer it once in `claude`."
                )
            case "trust":
                return None
        return await self._pass_on(seen, dialog)

    async def _permit(self, dialog: Dialog, case: Case) -> Keys | None:
        permit = await asyncio.shield(self._judge.decide(case))
        if permit.is_allowed:
            return _choice(dialog, TABLE.choices.allow)
        # Without a reason, Claude Code would end its turn.
        return _choice(dialog, TABLE.choices.refuse, permit.reason or "It was refused.")

    async def _ask(self, dialog: Dialog) -> Keys:
        *labels, _own_words = [option.label for option in dialog.options]
        is_multiple = dialog.options[0].is_ticked is not None
        detail = "To choose several, write them with commas between." if is_multiple else ""
        answer = await self._host.ask(dialog.question, labels, detail) or _UNANSWERED
        several = is_multiple and answer not in labels
        named = [each.strip() for each in answer.split(",")] if several else [answer]
        if not all(each in labels for each in named):
            return Keys(len(labels), answer)
        indexes = [labels.index(each) for each in dict.fromkeys(named)]
        return Keys(indexes[0], ticks=indexes if is_multiple else [])

    async def _approve(self, dialog: Dialog, plan: str) -> Keys:
        """Never by a choice that would let Claude Code approve its own calls."""
        choices = [_APPROVE, _KEEP_PLANNING]
        answer = await self._host.ask("Approve this plan?", choices, plan or dialog.subject)
        if answer == _APPROVE:
            return _choice(dialog, TABLE.choices.approve_plan)
        return _choice(dialog, TABLE.choices.change_plan, answer or _PLAN_STAYS)

    async def _pass_on(self, seen: Reading, dialog: Dialog) -> Keys | None:
        labels = [option.label for option in dialog.options]
        detail = f"{dialog.subject}\n{dialog.question}".strip()
        answer = await self._host.ask(f"Claude Code: {dialog.title}", labels, detail, False)
        if answer in labels:
            return Keys(labels.index(answer))
        if self._window.is_watched:
            return None
        advice = "Run ketch in a terminal, or answer it once in `claude`"
        raise ProgramError(f"Claude Code waits for a person's answer. {advice}:\n{excerpt(seen)}")

    async def _give(self, dialog: Dialog, keys: Keys) -> None:
        """Just after it has drawn a dialog, it drops keys, and may put the cursor back."""
        has_button = dialog.options[0].is_ticked is not None
        last_place = len(dialog.options) if has_button else keys.index
        is_filled_in = False
        for _ in range(_TRIES):
            if not is_filled_in:
                await self._fill_in(dialog, keys)
                await self._move_to(dialog, last_place)
            await asyncio.sleep(POLL_SECONDS)
            before, shown = await self._still_shown(dialog)
            # Enter at any other place would be another answer.
            if is_filled_in := shown.selected == last_place:
                await self._window.press("Enter")
                await self._await_change(before)
                if self._judge.has_twin(dialog):
                    return
        await self._still_shown(dialog)
        raise await self._window.failure("Claude Code did not take the answer.")

    async def _fill_in(self, dialog: Dialog, keys: Keys) -> None:
        for index in keys.ticks:
            await self._move_to(dialog, index)
            if not (await self._still_shown(dialog))[1].options[index].is_ticked:
                await self._press(dialog, "Space")
        if keys.text:
            await self._move_to(dialog, keys.index)
            if dialog.kind == "permission":
                await self._press(dialog, "Tab")
            await self._type(dialog, keys.text)

    async def _move_to(self, dialog: Dialog, index: int) -> None:
        for _ in range(3 * len(dialog.options)):
            selected = (await self._still_shown(dialog))[1].selected
            if selected == index:
                return
            await self._press(dialog, "Down" if selected < index else "Up")
        raise await self._window.failure("Claude Code's dialog takes no keys.")

    async def _press(self, dialog: Dialog, key: str) -> None:
        before, _ = await self._still_shown(dialog)
        await self._window.press(key)
        await self._await_change(before)

    async def _type(self, dialog: Dialog, text: str) -> None:
        before, _ = await self._still_shown(dialog)
        await self._window.paste(one_line(pasting.plain(text), 700))
        await self._await_change(before)

    async def _await_change(self, before: Reading) -> None:
        await self._window.until(lambda seen: seen.dialog != before.dialog, _KEY_SECONDS)

    async def _still_shown(self, dialog: Dialog) -> tuple[Reading, Dialog]:
        seen = await self._window.look()
        if seen.state == "unknown":  # it may be half drawn
            seen = await self._window.until(lambda each: each.state != "unknown", 1) or seen
        if seen.dialog is None or not dialog.is_same_as(seen.dialog):
            raise _GoneError
        return seen, seen.dialog


def _choice(dialog: Dialog, label: re.Pattern[str], text: str = "") -> Keys:
    index = dialog.index_of(label)
    if index is None:
        offered = "; ".join(option.label for option in dialog.options)
        raise ProgramError(f"ketch does not know these choices of Claude Code: {offered}")
    return Keys(index, text)
