from functools import partial

from ketch.engine.entries import Compacted
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.errors import KetchError
from ketch.features.context import breakdown
from ketch.features.context.feature import Context
from ketch.text import counted

_LISTED_MISSES = 10


def commands(runtime: Runtime, context: Context) -> list[SlashCommand]:
    window = CommandInfo("context", "Show what fills the window", is_panel=True)
    compact = CommandInfo("compact", "Summarise the conversation", "[FOCUS]", needs_idle=True)
    return [
        SlashCommand(window, partial(_context, runtime, context)),
        SlashCommand(compact, partial(_compact, runtime, context)),
    ]


async def _compact(runtime: Runtime, context: Context, focus: str) -> Output:
    if unanswered := runtime.conversation.unanswered_calls():
        await runtime.conversation.append(*unanswered)
    await runtime.describe()
    try:
        done = await context.planner.compact(focus)
    except KetchError as error:
        raise KetchError(f"The history is as it was, since the summary failed: {error}") from error
    kept = counted(runtime.settings.compact_keep_n, "message")
    return Output("" if done else f"There is nothing to summarise before the latest {kept}.")


async def _context(runtime: Runtime, context: Context, _argument: str) -> Output:
    conversation, view = runtime.conversation, runtime.conversation.view
    if view.prefix is None:
        return Output("The window is empty.")
    await runtime.describe(may_ask=False)
    used, window = view.tokens(), context.planner.window
    room = (
        f" of {window:,} ({100 * used // window}%)" if window else "; the window's size is unknown"
    )
    rows = [f"About **{used:,}** tokens{room}.", "", "| Part | Tokens | Share |", "|---|--:|--:|"]
    for share in breakdown.of(view, conversation.entries):
        rows.append(f"| {share.label} | {share.tokens:,} | {share.tokens / used:.0%} |")
    cleared = sum(part.is_cleared for part in view.parts)
    summaries = sum(isinstance(entry, Compacted) for entry in conversation.entries)
    if cleared or summaries:
        rows += ["", f"Cleared results: {cleared}. Summaries: {summaries}."]
    if misses := context.planner.cache.misses[-_LISTED_MISSES:]:
        rows += ["", "Cache misses in this run:", ""]
        rows += [f"- {miss.tokens:,} tokens: {miss.cause}" for miss in misses]
    return Output("\n".join(rows), "markdown")
