"""Put agents' requests to the client, by elicitation."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import mcp_types as types
from mcp.server.session import ServerSession
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ketch.engine.events import Answer, ApprovalRequest, QuestionRequest, Request
from ketch.frontends.mcp import forms

if TYPE_CHECKING:
    from ketch.engine.secrets import Secrets


class Question:
    """One that waits for a call to carry it: since 2026-07-28, a server sends no requests."""

    def __init__(self, request: forms.Asked, message: str) -> None:
        self.id = request.request_id
        self.form = types.ElicitRequest(
            params=types.ElicitRequestFormParams(
                message=message, requested_schema=forms.schema_of(request)
            )
        )
        self.result: asyncio.Future[object] = asyncio.get_running_loop().create_future()

    def settle(self, result: object) -> None:
        if not self.result.done():
            self.result.set_result(result)


class Asking:
    def __init__(self) -> None:
        # Empty until the client is known to take forms, so that requests are refused at once.
        self.responders: dict[type[Request], Callable[[Any], Awaitable[Answer]]] = {}
        self.secrets: Secrets | None = None
        self._client: ServerSession | None = None
        # A session asks one thing at a time.
        self._question: Question | None = None
        self.has_question = asyncio.Event()

    def meet(self, client: ServerSession) -> None:
        ability = client.client_capabilities and client.client_capabilities.elicitation
        if ability and (ability.form is not None or ability.url is None):
            self._client = client
            self.responders |= {ApprovalRequest: self._ask, QuestionRequest: self._ask}

    def take_question(self) -> Question | None:
        question, self._question = self._question, None
        self.has_question.clear()
        return question

    async def _ask(self, request: forms.Asked) -> Answer:
        assert self._client is not None
        assert self.secrets is not None
        message = self.secrets.redact(forms.message_of(request))
        if self._client.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return forms.answer_in(await self._carried(Question(request, message)), request)
        try:
            result = await self._client.elicit_form(message, forms.schema_of(request))
        except (MCPError, ValueError) as error:
            return Answer(request.request_id, False, f"the MCP client could not ask ({error})")
        return forms.answer_in(result, request)

    async def _carried(self, question: Question) -> object:
        self._question = question
        self.has_question.set()
        try:
            return await question.result
        finally:
            if self._question is question:
                self.take_question()
