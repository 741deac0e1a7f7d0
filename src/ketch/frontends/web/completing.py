"""Offers for the word at the cursor."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ketch.frontends import typed
from ketch.frontends.completion import offers
from ketch.frontends.completion.mentions import Mentions
from ketch.frontends.server.failures import json_response
from ketch.frontends.server.hub import Hub
from ketch.frontends.web.own_commands import OWN
from ketch.frontends.wording import NOT_OFFERED_BY_SERVERS
from ketch.text import well_formed

_MAX_WORD = 300
_SHOWN = 30


class Completer:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._mentions = Mentions(hub.config)

    async def complete(self, request: Request) -> Response:
        text = request.query_params.get("word", "")[:_MAX_WORD]
        word = offers.Word(0, len(text), text)
        session = (await self._hub.opened(request.path_params["id"])).session
        if text.startswith("/"):
            commands = sorted([*OWN, *await session.commands()], key=lambda info: info.name)
            offered = [each for each in commands if each.name not in NOT_OFFERED_BY_SERVERS]
            found = offers.for_command(word, offered)
        elif text[1:].startswith(("/", "~", "..")):
            raise HTTPException(403, "That is outside the project.")
        else:
            status = await session.status()
            agents = typed.agents_by_name(status.agents)
            notes = {a.name if a.name in agents else a.id: a.status for a in status.agents}
            found = await self._mentions.offers(word, Path(status.cwd), notes)
        return json_response(
            [each for each in found[:_SHOWN] if each.text == well_formed(each.text)]
        )
