"""How SendMessage reaches those who are none of the session's agents. Another feature knows."""

from collections.abc import Awaitable, Callable

import msgspec


class Beyond(msgspec.Struct, frozen=True):
    # Given a name and a text. Returns what to tell the sender, or None if nobody has that name.
    send: Callable[[str, str], Awaitable[str | None]]
    # A sentence that names who can be reached, or nothing.
    listing: Callable[[], Awaitable[str]]
