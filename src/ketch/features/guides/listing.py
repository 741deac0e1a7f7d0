"""List skills or agents for the model, in a bounded space."""

from collections.abc import Sequence
from typing import Protocol

from ketch.text import one_line

# Beyond this, every description is shortened alike.
MAX_LISTING_CHARACTERS = 16_000
_SHORTEST_DESCRIPTION = 60


class Described(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...


def listing(offered: Sequence[Described]) -> str:
    is_too_long = sum(len(each.description) for each in offered) > MAX_LISTING_CHARACTERS
    share = MAX_LISTING_CHARACTERS // len(offered) if is_too_long else MAX_LISTING_CHARACTERS
    width = max(share, _SHORTEST_DESCRIPTION)
    return "\n".join(f"- {each.name}: {one_line(each.description, width)}" for each in offered)
