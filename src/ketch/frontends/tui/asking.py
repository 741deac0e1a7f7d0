"""Show the current session's request as a dialog."""

from typing import Any

from ketch import events
from ketch.config.settings import PermissionMode
from ketch.frontends.tui import items
from ketch.frontends.tui.draw import blocks
from ketch.frontends.tui.overlays.base import Field, Overlay
from ketch.frontends.tui.overlays.dialog import Choice, Dialog
from ketch.frontends.tui.overlays.picker import NamePicker
from ketch.frontends.tui.tab import Tab
from ketch.frontends.tui.ui import Ui
from ketch.text import visible

_SHORT_CALL = 160
_EDITS = "e"
_RISK_TONES = {"destructive": "error", "unknown": "error"}
_RISK_NAMES = {"project": "runs project code", "unknown": "cannot be judged"}


class Asker:
    def __init__(self, ui: Ui) -> None:
        self._ui = ui
        self._request: events.Request | None = None
        self._dialog: Overlay[Any] | None = None

    def listen(self, _tab: Tab, _event: events.Event | None) -> None:
        if self._ui.tab.request is not self._request:
            self._show(self._ui.tab)

    def _show(self, tab: Tab) -> None:
        if self._dialog is not None:
            self._dialog.close()
        self._request, self._dialog = tab.request, None
        if tab.request is not None:
            choices = _choices(tab.request, tab.session.mode)
            asker = tab.asker_of(tab.request)
            who = f"{asker} asks: " if asker else ""
            self._dialog = _picker(tab.request, who) or _dialog(tab.request, choices, who)
            self._dialog.interrupts = True
            self._ui.spawn(self._ask(tab, tab.request, self._dialog, choices))

    async def _ask(
        self, tab: Tab, request: events.Request, dialog: Overlay[Any], choices: list[Choice]
    ) -> None:
        choice = await self._ui.show(dialog)
        if isinstance(choice, str):
            tab.session.send(events.Answer(request.request_id, allow=True, text=choice))
        elif choice is not None:
            if choice.hotkey == _EDITS:
                tab.session.send(events.SetMode("acceptEdits"))
            tab.session.send(_answer(request, choice, choices))
        elif self._request is request:  # and not put away, with its session or by another's answer
            tab.session.send(events.Answer(request.request_id, allow=False))


def _picker(request: events.Request, who: str) -> NamePicker | None:
    if not isinstance(request, events.QuestionRequest) or not request.notes or request.multi_select:
        return None
    notes = dict(zip(request.options, request.notes, strict=True))
    return NamePicker(who + request.question, notes, request.takes_text)


def _choices(request: events.Request, mode: PermissionMode) -> list[Choice]:
    match request:
        case events.ApprovalRequest():
            always = [Choice(f"Always: {visible(request.always)}", "a")] if request.always else []
            why = Choice("No, and say why", "r", Field("tell the agent what to do instead"))
            is_plain_edit = request.diff and request.always and mode == "default"
            edits = (
                [Choice("Yes, and accept edits in this session", _EDITS)] if is_plain_edit else []
            )
            return [Choice("Yes, once", "y"), *always, *edits, Choice("No", "n"), why]
        case events.PlanRequest():
            approvals = [Choice("Approve", "y"), Choice("Approve, and auto-accept edits", "a")]
            feedback = Choice("Give feedback", "r", Field("what should change?"))
            return [*approvals, Choice("Reject", "n"), feedback]
        case events.QuestionRequest():
            tick = False if request.multi_select else None
            options = [
                Choice(option, str(number) if number < 10 else "", is_ticked=tick)
                for number, option in enumerate(request.options, 1)
            ]
            own = Choice("Something else: type it", field=Field("your answer"))
            return [*options, own] if request.takes_text or not options else options


def _dialog(request: events.Request, choices: list[Choice], who: str) -> Dialog:
    match request:
        case events.ApprovalRequest():
            risk = f" · {_RISK_NAMES.get(request.risk, request.risk)}" if request.risk else ""
            tone = _RISK_TONES.get(request.risk or "", "warning")
            default = len(choices) - 2 if request.risk == "destructive" else 0
            subject = f" {visible(request.summary)}" if request.diff else ""
            title = f"{who}Allow {request.tool}{subject}?{risk}"
            return Dialog(title, _call(request), choices, tone, default)
        case events.PlanRequest():
            plan = items.formatted(request.plan, "markdown")
            return Dialog(f"{who}Approve this plan?", plan, choices)
        case events.QuestionRequest():
            body = blocks.of_text(request.question, "bold")
            if request.detail:
                body += items.formatted(request.detail, request.detail_format).blocks()
            return Dialog(who.removesuffix(": ") or "Question", items.Fixed(body), choices)


def _call(request: events.ApprovalRequest) -> items.Item:
    """A short call comes before the reason, for a low window. A long one must not hide it."""
    reason = blocks.of_text(visible(request.reason), "muted")
    if request.diff:
        diff = blocks.parse_change(visible(request.diff))
        return items.Fixed([*reason, blocks.GAP, *blocks.of_diff(diff)])
    shown = {key: value for key, value in request.input.items() if key != "description"}
    command = shown.pop("command", None)
    body = blocks.of_text(visible(str(command)), "bold") if command else []
    if shown:
        rest = "\n".join(f"{key}: {value}" for key, value in shown.items())
        body += blocks.of_text(visible(rest))
    if len(body) == 1 and len(body[0].text) <= _SHORT_CALL:
        return items.Fixed([*body, blocks.GAP, *reason])
    return items.Fixed([*reason, blocks.GAP, *body])


def _answer(request: events.Request, choice: Choice, choices: list[Choice]) -> events.Answer:
    written = choice.field.text.strip() if choice.field else ""
    if not isinstance(request, events.QuestionRequest):
        is_allowed = choice.hotkey in ("y", "a", _EDITS)
        return events.Answer(request.request_id, is_allowed, written, always=choice.hotkey == "a")
    picks = [each.label for each in choices if each.is_ticked] + ([written] if written else [])
    return events.Answer(request.request_id, allow=True, text="; ".join(picks) or choice.label)
