"""Find super-linear time, by repeating a part of an input."""

import cProfile
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

SMALL, LARGE = 4000, 16_000
# Four times the input takes four times as long if it is linear, and 16 times if it is quadratic.
_MAX_RATIO = 10
_NOTICED_SECONDS = 0.25
# These run tree-sitter, or a user's own pattern, and stop it when its time is up.
_UNDER_A_TIME_LIMIT = {"parsing._tree_in_time", "syntax.parse", "rules.replace"}

Parse = Callable[[bytes], object]


class SuperLinearError(Exception):
    def __init__(self, message: str, place: str) -> None:
        super().__init__(message)
        self.place = place


class Pump(NamedTuple):
    before: bytes
    part: bytes
    after: bytes

    @classmethod
    def within(cls, data: bytes) -> "Pump":
        chance = random.Random(data)
        start = chance.randrange(len(data) or 1)
        end = start + chance.choice([1, 1, 2, 3, chance.randint(4, 40)])
        return cls(data[:start], data[start:end] or b" ", data[end:])

    def grown(self, size: int) -> bytes:
        return self.before + self.part * (size // len(self.part)) + self.after


def require_linear(parse: Parse, pump: Pump) -> None:
    small = _seconds(parse, pump.grown(SMALL))
    if small < _NOTICED_SECONDS / 16:
        return
    large = _seconds(parse, pump.grown(LARGE))
    limit = max(_NOTICED_SECONDS, small * _MAX_RATIO)
    # Twice, as a collection of garbage may have fallen into the first.
    if large > limit and _seconds(parse, pump.grown(LARGE)) > limit:
        message = f"repeating {pump.part!r} takes {small:.2f} s, and four times that {large:.2f} s"
        if (place := _busiest(parse, pump.grown(SMALL))) not in _UNDER_A_TIME_LIMIT:
            raise SuperLinearError(message, place)


def _seconds(parse: Parse, data: bytes) -> float:
    start = time.process_time()
    parse(data)
    return time.process_time() - start


def _busiest(parse: Parse, data: bytes) -> str:
    """The innermost function of ketch's that takes most of the time."""
    profile = cProfile.Profile()
    profile.runcall(parse, data)
    entries = profile.getstats()
    half = max(each.totaltime for each in entries) / 2
    ours = [each for each in entries if "/ketch/" in getattr(each.code, "co_filename", "")]
    busy = [each for each in ours if each.totaltime > half]
    code = min(busy or ours, key=lambda each: each.totaltime).code
    return f"{Path(code.co_filename).stem}.{code.co_name}"
