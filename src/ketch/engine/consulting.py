"""Ways for a feature to ask the person, or the model, outside the conversation."""

from collections.abc import Sequence

import msgspec

from ketch.engine import calling
from ketch.engine.events import QuestionRequest, TextFormat
from ketch.engine.runtime import Runtime
from ketch.errors import UsageError
from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import Cause, ModelError
from ketch.llm.messages import Message, Request, Text
from ketch.llm.reasoning import Wish
from ketch.store.ledger import new_id
from ketch.text import well_formed

_ASIDE_TOKENS = 8192


def is_attended(runtime: Runtime) -> bool:
    return runtime.approvals.can_ask(QuestionRequest)


async def choose(
    runtime: Runtime,
    question: str,
    options: Sequence[str],
    detail: str = "",
    detail_format: TextFormat = "text",
    takes_text: bool = False,
    notes: Sequence[str] = (),
) -> str | None:
    """The person's answer, or None if they gave none."""
    request = QuestionRequest(new_id(), well_formed(question), list(map(well_formed, options)))
    request.detail, request.detail_format = well_formed(detail), detail_format
    request.takes_text, request.notes = takes_text, list(map(well_formed, notes))
    answer = await runtime.approvals.ask(request)
    text = answer.text.strip()
    return text if answer.allow and (text in options or (takes_text and text)) else None


async def ask_small_model(
    runtime: Runtime, instructions: str, text: str, purpose: str, is_quiet: bool = False
) -> str:
    """One request of its own, for side work. Its cost counts as the session's."""
    named = runtime.settings.small_model
    try:
        small = await runtime.models.resolve(named or "haiku", runtime.endpoint)
        calling.admit(runtime, small)
        return await ask(runtime, small, instructions, text, purpose, is_quiet)
    except (ModelError, UsageError) as error:
        # A gateway or an account may lack the small tier. A model named in the settings must work.
        if named or (isinstance(error, ModelError) and not _is_out_of_reach(error)):
            raise
    return await ask(runtime, runtime.endpoint, instructions, text, purpose, is_quiet)


def _is_out_of_reach(error: ModelError) -> bool:
    return error.cause in (Cause.NO_MODEL, Cause.OVERFLOW) or error.status == 403


async def ask(
    runtime: Runtime,
    endpoint: Endpoint,
    instructions: str,
    text: str,
    purpose: str,
    is_quiet: bool = False,
) -> str:
    limit = min(_ASIDE_TOKENS, endpoint.info.output_limit)
    request = Request(instructions, [], [Message("user", [Text(well_formed(text))])], limit)
    unthinking = msgspec.structs.replace(endpoint, wish=Wish("disabled"))
    reply = await calling.ask_aside(runtime, request, purpose, unthinking, is_quiet)
    return well_formed(reply.message.text)
