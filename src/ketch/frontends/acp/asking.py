"""Approvals, plans and questions, each as a permission request with a few choices."""

from pathlib import Path

import msgspec
from acp import schema

from ketch.events import Answer, ApprovalRequest, PlanRequest, QuestionRequest, Request
from ketch.frontends.acp import calls
from ketch.text import one_line

IN_CHAT = "They can answer only in the chat. Put the question in your reply, and end your turn."
_MAX_OPTIONS = 20


class Choice(msgspec.Struct, frozen=True):
    id: str
    label: str
    kind: schema.PermissionOptionKind
    answer: Answer

    def option(self) -> schema.PermissionOption:
        return schema.PermissionOption(option_id=self.id, name=self.label, kind=self.kind)


class Dialog(msgspec.Struct, frozen=True):
    call: schema.ToolCallUpdate
    choices: list[Choice]


def dialog(request: Request, cwd: Path) -> Dialog:
    match request:
        case ApprovalRequest():
            return Dialog(calls.to_approve(request, cwd), _approval_choices(request))
        case PlanRequest():
            call = _call(request, "Carry out this plan?", "switch_mode", request.plan)
            return Dialog(call, _plan_choices(request))
        case QuestionRequest():
            call = _call(request, request.question, "other", _question_text(request))
            return Dialog(call, _question_choices(request))


def _call(request: Request, title: str, kind: schema.ToolKind, text: str) -> schema.ToolCallUpdate:
    return schema.ToolCallUpdate(
        tool_call_id=request.request_id,
        title=calls.titled(request.agent, title),
        kind=kind,
        status="pending",
        content=[calls.prose(text)],
    )


def _approval_choices(request: ApprovalRequest) -> list[Choice]:
    key = request.request_id
    choices = [Choice("allow", "Allow", "allow_once", Answer(key, True))]
    if request.always:
        label = f"Always: {request.always}"
        choices.append(Choice("always", label, "allow_always", Answer(key, True, always=True)))
    return [*choices, Choice("reject", "Reject", "reject_once", Answer(key, False))]


def _plan_choices(request: PlanRequest) -> list[Choice]:
    key = request.request_id
    with_edits = Answer(key, True, always=True)
    return [
        Choice("allow", "Approve", "allow_once", Answer(key, True)),
        Choice("always", "Approve, and auto-accept edits", "allow_always", with_edits),
        Choice("reject", "Keep planning", "reject_once", Answer(key, False)),
    ]


def _question_choices(request: QuestionRequest) -> list[Choice]:
    key = request.request_id
    choices = [
        Choice(str(number), one_line(option), "allow_once", Answer(key, True, text=option))
        for number, option in enumerate(request.options[:_MAX_OPTIONS], 1)
    ]
    label = "Something else" if request.takes_text else "None of these"
    return [*choices, Choice("reject", label, "reject_once", Answer(key, False, IN_CHAT))]


def _question_text(request: QuestionRequest) -> str:
    detail = request.detail
    if detail and request.detail_format != "markdown":
        detail = calls.fenced(detail, request.detail_format)
    noted = zip(request.options[:_MAX_OPTIONS], request.notes, strict=False)
    notes = "\n".join(f"- {option}: {note}" for option, note in noted if note)
    hidden = len(request.options) - _MAX_OPTIONS
    more = f"{hidden} more are not shown." if hidden > 0 else ""
    return "\n\n".join(filter(None, [request.question, detail, notes, more]))
