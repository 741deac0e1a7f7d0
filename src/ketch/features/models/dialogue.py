"""How a front end asks the person, before there is a session to ask through."""

from typing import Protocol

import msgspec

from ketch.errors import KetchError


class Option(msgspec.Struct, frozen=True):
    name: str
    note: str = ""


class GaveUpError(KetchError):
    def __init__(self) -> None:
        super().__init__("Nothing was changed.")


class Dialogue(Protocol):
    """Each question raises GaveUpError if the person gives no answer."""

    async def choose(self, title: str, options: list[Option], takes_text: bool = False) -> str: ...

    async def ask(self, title: str, remark: str, is_secret: bool = False) -> str: ...

    def say(self, text: str) -> None: ...

    def show_wait(self, text: str) -> None: ...

    def hand_over(self, link: str) -> None:
        """Make a link that a question shows easy to take along."""
