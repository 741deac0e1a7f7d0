"""Ways for a feature to ask the person, or the model, outside the conversation."""

from collections.abc import Sequence

from ketch.engine.events import QuestionRequest, TextFormat
from ketch.engine.runtime import Runtime
from ketch.llm.messages import Message, Request, Text
from ketch.store.ledger import new_id
from ketch.text import well_formed

_ASIDE_TOKENS = 4096


def is_attended(runtime: Runtime) -> bool:
    return runtime.approvals.can_ask(QuestionRequest)


async def choose(
    runtime: Runtime,
    question: str,
    options: Sequence[str],
    detail: str = "",
    detail_format: TextFormat = "text",
    takes_text: bool = False,
) -> str | None:
    """The person's answer, or None if they gave none."""
    request = QuestionRequest(new_id(), well_formed(question), list(map(well_formed, options)))
    request.detail, request.detail_format = well_formed(detail), detail_format
    request.takes_text = takes_text
    answer = await runtime.approvals.ask(request)
    text = answer.text.strip()
    return text if answer.allow and (text in options or (takes_text and text)) else None


async def ask_aside(runtime: Runtime, instructions: str, text: str) -> str:
    """One request of its own. Its cost counts as the session's."""
    limit = min(_ASIDE_TOKENS, runtime.endpoint.info.output_limit)
    request = Request(instructions, [], [Message("user", [Text(well_formed(text))])], limit)
    reply = await runtime.ask_aside(request)
    return well_formed(reply.message.text)
