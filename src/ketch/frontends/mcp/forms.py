"""An agent's approvals and questions, as forms for the person at the client."""

from typing import Any

import mcp_types as types

from ketch.engine.events import Answer, ApprovalRequest, QuestionRequest
from ketch.text import printable, well_formed

Asked = ApprovalRequest | QuestionRequest
_ALLOW, _ALWAYS, _REFUSE = "Allow", "Always allow", "Refuse"
_FIELD = "answer"
_DETAIL_CHARACTERS = 4000


def message_of(request: Asked) -> str:
    if isinstance(request, QuestionRequest):
        lines = [f"{request.agent} asks: {request.question}", _shortened(request.detail)]
    else:
        # A command is shown whole, as its end may be what matters.
        subject = request.input.get("command") or request.summary
        lines = [f"{request.agent} asks to use {request.tool}: {subject}", request.reason]
        lines.append(f"{_ALWAYS}: {request.always}" if request.always else "")
        lines.append(_shortened(request.diff or ""))
    return printable(well_formed("\n".join(filter(None, lines))))


def schema_of(request: Asked) -> dict[str, Any]:
    """The field is required, since some clients accept an empty form by themselves."""
    field: dict[str, Any] = {"type": "string", "title": "Answer"}
    if isinstance(request, ApprovalRequest):
        field["enum"] = [_ALLOW, *([_ALWAYS] if request.always else []), _REFUSE]
    elif not request.takes_text:
        field["enum"] = request.options
    elif request.options:
        field["description"] = f"{'; '.join(request.options)}; or something else"
    return {"type": "object", "properties": {_FIELD: field}, "required": [_FIELD]}


def answer_in(result: object, request: Asked) -> Answer:
    is_accepted = isinstance(result, types.ElicitResult) and result.action == "accept"
    content = result.content if isinstance(result, types.ElicitResult) and is_accepted else None
    said = (content or {}).get(_FIELD)
    if isinstance(request, ApprovalRequest):
        return Answer(request.request_id, said in (_ALLOW, _ALWAYS), always=said == _ALWAYS)
    if isinstance(said, str) and (request.takes_text or said in request.options):
        return Answer(request.request_id, True, text=well_formed(said))
    return Answer(request.request_id, False)


def _shortened(text: str) -> str:
    more = len(text) - _DETAIL_CHARACTERS
    return f"{text[:_DETAIL_CHARACTERS]}\n[{more:,} more characters]" if more > 0 else text
