"""Ways for a feature to ask the person, or the model, outside the conversation."""

from collections.abc import Sequence

from ketch.engine.entries import ModelReply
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
    endpoint = await runtime.ready_endpoint()
    limit = min(_ASIDE_TOKENS, endpoint.info.output_limit)
    request = Request(instructions, [], [Message("user", [Text(well_formed(text))])], limit)
    reply = await runtime.client.complete(endpoint, request, lambda _item: None)
    cost = endpoint.info.cost(reply.usage)
    runtime.spend.add(reply.usage, cost)
    await runtime.conversation.append(ModelReply(endpoint.name, [], reply.stop, reply.usage, cost))
    return well_formed(reply.message.text)
