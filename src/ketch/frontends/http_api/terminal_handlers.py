"""What each route under /sessions and /terminals does. Its docstring describes it."""

import asyncio
from typing import get_args

from starlette.exceptions import HTTPException
from starlette.requests import Request

from ketch import events
from ketch.engine.opening import user_input
from ketch.engine.profiles import OWN_PROVIDER, Provider
from ketch.features.teams.books import messages as letters
from ketch.features.teams.books.books import Books
from ketch.features.teams.books.mail import Letter
from ketch.features.teams.books.records import USER
from ketch.frontends.http_api import bodies, handlers, terminals
from ketch.frontends.server import messages
from ketch.frontends.server.hub import Hub

_LISTED_LETTERS = 200


async def launch(hub: Hub, request: Request, _body: None) -> bodies.Terminal:
    """Start a session that an agent leads, and give the lead's terminal."""
    provider, profile = _query(request, "provider"), _query(request, "agent_profile")
    providers = [OWN_PROVIDER, *get_args(Provider)]
    if provider is not None and provider not in providers:
        raise HTTPException(400, f"provider is one of {', '.join(providers)}.")
    hosted = await handlers.stored_session(hub, {"provider": provider, "agent": profile})
    return await terminals.describe(hub, terminals.Found(hosted))


async def list_terminals(hub: Hub, request: Request, _body: None) -> bodies.TerminalSession:
    """A session's terminals: its lead's, and one for each of its agents."""
    hosted = await hub.opened(request.path_params["name"])
    described = [await terminals.describe(hub, each) for each in await terminals.all_of(hosted)]
    return bodies.TerminalSession(hosted.id, described)


async def delete_terminals(hub: Hub, request: Request, _body: None) -> None:
    """Stop the session with all of its terminals, and delete it."""
    await hub.delete(request.path_params["name"])


async def get_terminal(hub: Hub, request: Request, _body: None) -> bodies.Terminal:
    """What it is doing, and the request that it waits with, if it does."""
    return await terminals.describe(hub, await terminals.find(hub, request.path_params["id"]))


async def send_input(hub: Hub, request: Request, body: bodies.Input) -> None:
    """Start a turn, add to the one that runs, or answer what it asks. It does not wait."""
    found = await terminals.find(hub, request.path_params["id"])
    prompt = events.Prompt(_message(request, body))
    user_input(prompt)  # which refuses a bad one
    if (asked := found.request) is not None:
        found.hosted.answer(_answer(asked, prompt.text))
    elif found.agent is not None:
        await _post(found, USER, prompt.text)
    else:
        await messages.deliver(found.hosted, prompt, names=(), may_steer=True)


async def get_output(hub: Hub, request: Request, _body: None) -> bodies.TerminalOutput:
    """Its latest 200 messages as text, or with mode=last its last reply."""
    found = await terminals.find(hub, request.path_params["id"])
    match _query(request, "mode"):
        case "last":
            return bodies.TerminalOutput(await terminals.last_reply(hub, found.id), "last")
        case "full" | None:
            return bodies.TerminalOutput(await terminals.conversation(hub, found.id), "full")
    raise HTTPException(400, "mode is full or last.")


async def list_mail(hub: Hub, request: Request, _body: None) -> bodies.InboxMessages:
    """Its latest 200 letters, oldest first."""
    found = await terminals.find(hub, request.path_params["id"])
    crew = terminals.teams_of(found.hosted).opened
    every = await crew.desk.read(lambda books: books.mail.after(0)) if crew else []
    own = [letter for letter in every if letter.recipient == found.id]
    return bodies.InboxMessages([_described(letter) for letter in own[-_LISTED_LETTERS:]])


async def send_mail(hub: Hub, request: Request, body: bodies.Mail) -> bodies.InboxMessage:
    """Store a letter, which it reads as soon as it can. Unlike input, it answers no request."""
    found = await terminals.find(hub, request.path_params["id"])
    sender = _query(request, "sender_id") or body.sender_id or USER
    others = {each.id for each in await terminals.all_of(found.hosted)} - {found.id}
    if sender not in (USER, *others):
        raise HTTPException(400, "sender_id is another terminal of the same session, or `user`.")
    return _described(await _post(found, sender, _message(request, body)))


async def exit_terminal(hub: Hub, request: Request, _body: None) -> None:
    """End its work and its program, and for the lead those of all. New input starts it again."""
    found = await terminals.find(hub, request.path_params["id"])
    if found.agent is None:
        await asyncio.shield(found.hosted.close())
    elif error := (await found.hosted.command(f"/team stop {found.id}")).error:
        raise HTTPException(400, error)


def _query(request: Request, name: str) -> str | None:
    given = request.query_params.getlist(name)
    if len(given) > 1 or "" in given:
        raise HTTPException(400, f"{name} takes one value, which is not empty.")
    return given[0] if given else None


def _message(request: Request, body: bodies.Input) -> str:
    given = [each for each in (_query(request, "message"), body.message) if each]
    if len(given) != 1:
        raise HTTPException(400, "Give message once: in the query, or in a JSON body.")
    return given[0]


def _answer(asked: events.Request, text: str) -> events.Answer:
    if isinstance(asked, events.QuestionRequest):
        if not asked.takes_text and text.strip() not in asked.options:
            raise HTTPException(400, f"It waits for one of these: {'; '.join(asked.options)}.")
        return events.Answer(asked.request_id, allow=True, text=text)
    word = text.strip().lower()
    reason = "" if word in ("y", "yes", "n", "no") else text
    return events.Answer(asked.request_id, allow=word in ("y", "yes"), reason=reason)


async def _post(found: terminals.Found, sender: str, text: str) -> Letter:
    def post(books: Books) -> Letter:
        position = letters.post_checked(books, sender, found.id, Letter("message", text, text))
        return books.mail.after(position - 1)[0]

    with found.hosted.in_use():
        crew = await terminals.teams_of(found.hosted).crew()
        return await crew.desk.change(post)


def _described(letter: Letter) -> bodies.InboxMessage:
    return bodies.InboxMessage(
        id=letter.position,
        sender_id=letter.sender,
        receiver_id=letter.recipient,
        message=letter.text,
        status="delivered" if letter.is_delivered else "pending",
        created=letter.created,
    )
