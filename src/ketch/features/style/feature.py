import asyncio

import msgspec

from ketch.config.settings import CavemanMode, OutputStyle
from ketch.engine.features import add_commands
from ketch.engine.runtime import Runtime
from ketch.engine.tools import prose

CHOICE_KEY = "style.chosen"
_TOLD_KEY = "style.told"


class Style(msgspec.Struct, frozen=True):
    output: OutputStyle = "normal"
    caveman: CavemanMode = "off"


async def start(runtime: Runtime) -> None:
    async def announce() -> None:
        """As a note, so that a change of style leaves the cache as it is."""
        style = current(runtime)
        if style != (runtime.conversation.recall(_TOLD_KEY, Style) or Style()):
            runtime.tell_model(await asyncio.to_thread(_in_words, style), topic="style")
            runtime.remember_with_note(_TOLD_KEY, style)

    runtime.seams.turn_openers.append(announce)
    add_commands(runtime, "ketch.features.style.commands")


def current(runtime: Runtime) -> Style:
    """What a command chose for this session, and else the settings."""
    settings = runtime.settings
    standard = Style(settings.output_style, settings.caveman_mode or "off")
    return runtime.conversation.recall(CHOICE_KEY, Style) or standard


def _in_words(style: Style) -> str:
    texts = msgspec.json.decode(prose(__file__, "styles.json"), type=dict[str, str])
    chosen = [name for name in (style.output, style.caveman) if name not in ("normal", "off")]
    if not chosen:
        return texts["normal"]
    rules = [texts[name] for name in (*chosen, "exceptions")]
    return " ".join(["From now on, and instead of any earlier style:", *rules])
