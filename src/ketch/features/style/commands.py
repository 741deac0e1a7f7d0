from functools import partial
from typing import get_args

import msgspec

from ketch.config.settings import CavemanMode, OutputStyle
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.errors import UsageError
from ketch.features.style.feature import CHOICE_KEY, current

_STYLES: tuple[str, ...] = get_args(OutputStyle)
_LEVELS: tuple[str, ...] = tuple(filter(None, get_args(CavemanMode)))


def commands(runtime: Runtime) -> list[SlashCommand]:
    style = CommandInfo("output-style", "Show or set how replies read", f"[{'|'.join(_STYLES)}]")
    caveman = CommandInfo("caveman", "Clip the model's prose", f"[{'|'.join(_LEVELS)}]")
    return [
        SlashCommand(style, partial(_output_style, runtime)),
        SlashCommand(caveman, partial(_caveman, runtime)),
    ]


async def _output_style(runtime: Runtime, name: str) -> Output:
    if name:
        await _choose(runtime, "output", name, _STYLES)
    return Output(f"The style is {current(runtime).output}. There are: {', '.join(_STYLES)}.")


async def _caveman(runtime: Runtime, level: str) -> Output:
    following = _LEVELS[(_LEVELS.index(current(runtime).caveman) + 1) % len(_LEVELS)]
    await _choose(runtime, "caveman", level or following, _LEVELS)
    return Output(f"Caveman mode is {current(runtime).caveman}, from the next prompt on.")


async def _choose(runtime: Runtime, field: str, value: str, known: tuple[str, ...]) -> None:
    if value.lower() not in known:
        raise UsageError(f"Expected one of {', '.join(known)}.")
    style = msgspec.structs.replace(current(runtime), **{field: value.lower()})
    await runtime.conversation.remember(CHOICE_KEY, style)
