from collections import Counter
from functools import partial

import msgspec

from ketch.engine.entries import CallResult, ModelReply
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.features.costs.ledger import Total, combined
from ketch.features.costs.report import cost_of
from ketch.features.costs.tree import Tree
from ketch.llm.messages import ToolCall


def commands(runtime: Runtime, tree: Tree) -> list[SlashCommand]:
    cost = CommandInfo("cost", "Show tokens, cost and calls", aliases=("analytics",), is_panel=True)
    return [SlashCommand(cost, partial(_cost, runtime, tree))]


async def _cost(runtime: Runtime, tree: Tree, _argument: str) -> Output:
    entries = runtime.conversation.entries
    replies = [entry for entry in entries if isinstance(entry, ModelReply)]
    totals = _by_label(replies)
    totals += await tree.descendants()
    if not totals:
        return Output("Nothing has been spent in this session.")
    rows = ["| Model | Calls | In | Cached | Out | Cost |", "|---|--:|--:|--:|--:|--:|"]
    for total in totals:
        usage = total.usage
        cached = usage.cache_read_input_tokens / (usage.prompt_tokens or 1)
        tokens = f"{usage.prompt_tokens:,} | {cached:.0%} | {usage.output_tokens:,}"
        rows.append(f"| {total.name} | {total.calls} | {tokens} | {cost_of(total)} |")
    tools = Counter(b.name for reply in replies for b in reply.blocks if isinstance(b, ToolCall))
    failed = sum(entry.is_error for entry in entries if isinstance(entry, CallResult))
    rows += ["", f"Total: **{cost_of(combined(totals))}**"]
    if tools:
        counts = ", ".join(f"`{name}` {count}" for name, count in tools.most_common())
        rows += ["", f"Tool calls: {counts}. Failed: {failed}."]
    return Output("\n".join(rows), "markdown")


def _by_label(replies: list[ModelReply]) -> list[Total]:
    groups: dict[str, list[Total]] = {}
    for reply in replies:
        label = f"`{reply.model}` ({reply.purpose})" if reply.purpose else f"`{reply.model}`"
        call = Total("", 1, reply.cost_usd is None, reply.cost_usd or 0, reply.usage)
        groups.setdefault(label, []).append(call)
    return [msgspec.structs.replace(combined(calls), name=name) for name, calls in groups.items()]
