"""What the browser changes."""

from typing import Annotated

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ketch import events
from ketch.engine.events import NEW_SESSION
from ketch.engine.opening import user_input
from ketch.engine.slash import first_word
from ketch.frontends import mentioning, typed
from ketch.frontends.server import messages
from ketch.frontends.server.failures import body_of, json_response
from ketch.frontends.server.hosting import Hosted
from ketch.frontends.server.hub import Hub
from ketch.frontends.web.views import Views
from ketch.frontends.wording import failure_of_command
from ketch.text import one_line, printable, well_formed


class _Typed(msgspec.Struct, frozen=True):
    text: str
    images: Annotated[list[bytes], msgspec.Meta(max_length=100)] = []


class _Outcome(msgspec.Struct, omit_defaults=True):
    go_to: str | None = None
    # For the prompt.
    draft: str | None = None


class Actions:
    def __init__(self, hub: Hub, views: Views) -> None:
        self._hub = hub
        self._views = views

    async def send(self, request: Request) -> Response:
        """A line as the person typed it: a prompt, a steer, or a command."""
        given, hosted = await body_of(request, _Typed), await self._opened(request)
        with hosted.in_use():
            if given.text.startswith("!"):
                return await self._run(hosted, f"/shell {given.text[1:]}")
            if await typed.is_command_of(hosted.session, given.text):
                return await self._run(hosted, given.text)
            user_input(events.Prompt(given.text, given.images))  # before anything is attached
            return await self._say(hosted, given.text, given.images)

    async def control(self, request: Request) -> Response:
        shape = events.Cancel | events.TakeBack | events.SetMode | events.Answer
        command: events.Command = await body_of(request, shape)  # type: ignore[arg-type]
        hosted = await self._opened(request)
        if not isinstance(command, events.Answer):
            hosted.session.send(command)
        elif not hosted.answer(command):
            raise HTTPException(404, "That has been answered already.")
        return json_response(_Outcome())

    async def rename(self, request: Request) -> Response:
        title = one_line(printable((await body_of(request, _Typed)).text), 200)
        return await self._run(await self._opened(request), f"/rename {title}")

    async def fork(self, request: Request) -> Response:
        """It works while another process has the session open."""
        source = await self._hub.record(request.path_params["id"])
        copy = await self._hub.ledger.fork(source, self._hub.config.paths.project)
        return json_response(_Outcome(go_to=f"/s/{copy.id}"))

    async def delete(self, request: Request) -> Response:
        await self._hub.delete(request.path_params["id"])
        return json_response(_Outcome())

    async def _opened(self, request: Request) -> Hosted:
        hosted = await self._hub.opened(request.path_params["id"])
        await self._views.current(hosted)
        return hosted

    async def _say(self, hosted: Hosted, text: str, images: list[bytes]) -> Response:
        mentioned = await mentioning.in_line(hosted.session, text)
        if (agent := mentioned.addressee) is not None:
            if images:
                raise HTTPException(400, f"A message to {agent.name} cannot take images.")
            words = first_word(text)[1]
            # It is in no turn of the lead's, so nothing else would show it.
            hosted.bus.emit(
                events.Notice(well_formed(f"You to {agent.id}: {one_line(words, 500)}"))
            )
            return await self._run(hosted, f"/team message {agent.session_id} {words}")
        prompt = events.Prompt(text + mentioned.handover, images)
        await messages.deliver(hosted, prompt, mentioned.files, may_steer=True)
        return json_response(_Outcome())

    async def _run(self, hosted: Hosted, line: str) -> Response:
        finished = await hosted.command(line)
        await self._views.current(hosted)  # before a new turn adds to a history that has changed
        if finished.error is not None:
            raise HTTPException(400, failure_of_command(finished.command, finished.error))
        other = finished.open_session
        go_to = other and ("/" if other == NEW_SESSION else f"/s/{other}")
        return json_response(_Outcome(go_to, finished.draft))
