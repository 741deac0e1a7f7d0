from collections import Counter
from functools import partial

from ketch.engine.entries import CallResult, ModelReply
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.engine.status import total_spend
from ketch.llm.messages import ToolCall
from ketch.text import dollars


def commands(runtime: Runtime) -> list[SlashCommand]:
    cost = CommandInfo("cost", "Show tokens, cost and calls", aliases=("analytics",), is_panel=True)
    return [SlashCommand(cost, partial(_cost, runtime))]


async def _cost(runtime: Runtime, _argument: str) -> Output:
    entries = runtime.conversation.entries
    replies = [entry for entry in entries if isinstance(entry, ModelReply)]
    if not replies:
        return Output("Nothing has been spent in this session.")
    rows = ["| Model | Calls | In | Cached | Out | Cost |", "|---|--:|--:|--:|--:|--:|"]
    for model in dict.fromkeys(reply.model for reply in replies):
        own = [reply for reply in replies if reply.model == model]
        spend = total_spend(own)
        usage = spend.usage
        cached = usage.cache_read_input_tokens / (usage.prompt_tokens or 1)
        tokens = f"{usage.prompt_tokens:,} | {cached:.0%} | {usage.output_tokens:,}"
        rows.append(f"| `{model}` | {len(own)} | {tokens} | {dollars(spend.cost_usd)} |")
    tools = Counter(b.name for reply in replies for b in reply.blocks if isinstance(b, ToolCall))
    failed = sum(entry.is_error for entry in entries if isinstance(entry, CallResult))
    rows += ["", f"Total: **{dollars(total_spend(replies).cost_usd)}**"]
    if tools:
        counts = ", ".join(f"`{name}` {count}" for name, count in tools.most_common())
        rows += ["", f"Tool calls: {counts}. Failed: {failed}."]
    return Output("\n".join(rows), "markdown")
