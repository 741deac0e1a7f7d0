import asyncio
from functools import partial

from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand, first_word
from ketch.errors import UsageError
from ketch.features.instincts import book
from ketch.features.instincts.book import Instinct
from ketch.text import printable


def commands(runtime: Runtime) -> list[SlashCommand]:
    info = CommandInfo(
        "instincts", "List what was learned from mistakes", "[forget N]", is_panel=True
    )
    return [SlashCommand(info, partial(_instincts, runtime))]


async def _instincts(runtime: Runtime, argument: str) -> Output:
    paths, (action, number) = runtime.config.paths, first_word(argument)
    if argument:
        if action != "forget" or not number.isdecimal():
            raise UsageError("Write /instincts, or /instincts forget 2.")
        gone = await asyncio.to_thread(book.change, paths, partial(_forget, int(number[:6])))
        return Output(runtime.secrets.redact(printable(f"Forgot: {gone.response}")))
    rows = []
    for at, each in enumerate(await asyncio.to_thread(book.load, paths), 1):
        details = f"{each.category}, {each.confidence_now():.1f}, on: {each.pattern}"
        rows.append(f"{at}. {each.response}\n   {details}")
    nothing = "No instincts yet. They come from your corrections, and from failures that get fixed."
    return Output(runtime.secrets.redact(printable("\n".join(rows))) or nothing)


def _forget(number: int, instincts: list[Instinct]) -> Instinct:
    if not 1 <= number <= len(instincts):
        raise UsageError(f"There is no instinct {number}. /instincts lists them.")
    return instincts.pop(number - 1)
