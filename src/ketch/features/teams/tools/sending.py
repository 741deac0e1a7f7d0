"""SendMessage."""

from typing import Any

import msgspec

from ketch.engine import git
from ketch.engine.tools import Parameters
from ketch.errors import ToolError
from ketch.features.teams.books import messages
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
        letter = Letter("message", given.summary or str(given.message), str(given.message))
        return await crew.desk.change(
            lambda books: messages.send_text(books, crew.id, to, letter, given.wait)
        )
    is_in_git = git.is_repository(crew.runtime.workspace)
    if isinstance(structured, JoinResponse) and is_in_git:
        await crew.line.advance()  # which its worktree starts from
    if isinstance(structured, messages.ShutdownResponse) and crew.own_tree is not None:
        await crew.own_tree.commit("Work so far")
    return await crew.desk.change(
        lambda books: messages.send_structured(books, crew.id, to, structured, is_in_git)
    )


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
