"""Between `ketch mcp serve --member` and the member's session. It is no public interface.

A connection carries one request, as a JSON line. Closing it early cancels the request.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from ketch.config.paths import Paths
from ketch.features.teams.desk import run_folder

# Given a line on how a call is getting on.
Reporter = Callable[[str], None]


class Offer(msgspec.Struct, frozen=True):
    """A tool, as the other program is told of it."""

    name: str
    description: str
    schema: dict[str, Any]
    read_only: bool = False


class ListOffers(msgspec.Struct, frozen=True, tag=True):
    pass


class Call(msgspec.Struct, frozen=True, tag=True):
    name: str
    arguments: dict[str, Any]


class Offers(msgspec.Struct, frozen=True, tag=True):
    offers: list[Offer]


class Progress(msgspec.Struct, frozen=True, tag=True):
    text: str


class Reply(msgspec.Struct, frozen=True, tag=True):
    text: str
    is_error: bool = False


Question = ListOffers | Call
Response = Offers | Progress | Reply


def socket_of(paths: Paths, session_id: str) -> Path:
    return run_folder(paths) / f"{session_id[:16]}.mcp"
