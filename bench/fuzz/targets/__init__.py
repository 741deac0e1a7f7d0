"""Each module here is one target. Its input is only ever parsed, and never run."""

import random
from importlib import import_module
from itertools import pairwise
from pkgutil import iter_modules
from typing import AnyStr, Protocol, cast

NAMES = [module.name for module in iter_modules(__path__)]


class Target(Protocol):
    SEEDS: list[str]
    # What the fuzzer puts in the place of a token.
    WORDS: list[str]

    def parse(self, data: bytes) -> object:
        """ketch's part alone, which is timed. It catches the documented error, and no other."""

    def check(self, data: bytes) -> None:
        """Parse, and assert what must hold of the result."""


def load(name: str) -> Target:
    return cast(Target, import_module(f"{__name__}.{name}"))


def text_of(data: bytes) -> str:
    return data.decode("utf-8", "replace")


def pieces_of(whole: AnyStr) -> list[AnyStr]:
    """Cut in a few places, which are the same whenever the input is."""
    chance = random.Random(whole)
    cuts = sorted(chance.randint(0, len(whole)) for _ in range(chance.randint(1, 12)))
    return [whole[start:end] for start, end in pairwise([0, *cuts, len(whole)])]
