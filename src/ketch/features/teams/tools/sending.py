"""SendMessage."""

from typing import Any

import msgspec

from ketch.engine import git
from ketch.engine.tools import Parameters
from ketch.errors import ToolError
from ketch.features.teams.beyond import Beyond
from ketch.features.teams.books import addresses, messages
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.messages import JoinResponse, Structured
from ketch.features.teams.crew import Crew

_TYPES = "shutdown_request, shutdown_response, plan_approval_response, join_request, join_response"


class SendParameters(Parameters, frozen=True):
    to: str
    message: str | dict[str, Any]
    summary: str = ""
    wait: bool = False


async def send(crew: Crew, given: SendParameters) -> str:
    to, structured = given.to.strip(), _structured(given.message)
    if structured is None:
        return await _send_text(crew, to, given)
    is_in_git = git.is_repository(crew.runtime.workspace)
    if isinstance(structured, JoinResponse) and is_in_git:
        await crew.line.advance()  # which its worktree starts from
    if isinstance(structured, messages.ShutdownResponse) and crew.own_tree is not None:
        await crew.own_tree.commit("Work so far")
    return await crew.desk.change(
        lambda books: messages.send_structured(books, crew.id, to, structured, is_in_git)
    )


async def _send_text(crew: Crew, to: str, given: SendParameters) -> str:
    """An agent's name comes before another session's id."""
    letter = Letter("message", given.summary or str(given.message), str(given.message))
    beyond: Beyond | None = crew.runtime.services.get(Beyond)
    try:
        return await crew.desk.change(
            lambda books: messages.send_text(books, crew.id, to, letter, given.wait)
        )
    except ToolError as refusal:
        if beyond is None or await crew.desk.read(lambda books: _is_agent(books, crew.id, to)):
            raise
        receipt = await beyond.send(to, letter.text)
        if receipt is None:
            raise ToolError(f"{refusal} {await beyond.listing()}".strip()) from refusal
    return f"{receipt} {_about_waiting(crew)}" if given.wait else receipt


def _is_agent(books: Books, sender: str, to: str) -> bool:
    try:
        return to == "*" or bool(addresses.resolve(books, sender, to))
    except ToolError:
        return False


def _about_waiting(crew: Crew) -> str:
    launch = crew.runtime.launch
    if launch.worker is not None:
        return "An answer would go to the top lead, not to you, so do not wait for one."
    if launch.is_interactive:
        return "End your reply now; an answer wakes you."
    return "This run does not wait for an answer."


def _structured(message: str | dict[str, Any]) -> Structured | None:
    if isinstance(message, str):
        try:  # models also send the object as a string
            sent_as_text: Structured = msgspec.json.decode(message, type=Structured)
        except (msgspec.DecodeError, RecursionError):
            return None
        return sent_as_text
    try:
        converted: Structured = msgspec.convert(message, Structured, strict=False)
    except msgspec.ValidationError as error:
        raise ToolError(
            f"{error}. A message is text, or an object whose type is one of {_TYPES}. "
            "ketch itself sends the other kinds."
        ) from error
    return converted
