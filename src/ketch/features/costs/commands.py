from collections import Counter
from functools import partial

import msgspec

from ketch.engine.entries import CallResult, ModelReply
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.engine.status import context_tokens, total_spend
from ketch.llm.messages import Block, Image, Text, ToolAnswer, ToolCall
from ketch.text import byte_length, dollars

_BYTES_PER_TOKEN = 4
_IMAGE_TOKENS = 1500


def commands(runtime: Runtime) -> list[SlashCommand]:
    cost = CommandInfo("cost", "Show tokens, cost and calls", aliases=("analytics",), is_panel=True)
    context = CommandInfo("context", "Show what fills the window", is_panel=True)
    return [
        SlashCommand(cost, partial(_cost, runtime)),
        SlashCommand(context, partial(_context, runtime)),
    ]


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


async def _context(runtime: Runtime, _argument: str) -> Output:
    conversation = runtime.conversation
    if conversation.prefix is None:
        return Output("The window is empty.")
    sizes = Counter({"System prompt": byte_length(conversation.prefix.system)})
    sizes["Tool list"] = len(msgspec.json.encode(conversation.prefix.tools))
    for message in conversation.messages():
        for block in message.blocks:
            label, size = _measure(block, message.role)
            sizes[label] += size
    rows = ["| Part | Tokens, estimated | Share |", "|---|--:|--:|"]
    for label, size in sizes.most_common():
        rows.append(f"| {label} | {size // _BYTES_PER_TOKEN:,} | {size / sizes.total():.0%} |")
    used, window = context_tokens(conversation.entries), runtime.endpoint.info.window
    room = f" of {window:,} ({used / window:.0%})" if window else "; the window's size is unknown"
    return Output(
        "\n".join([*rows, "", f"The provider last counted **{used:,}**{room}."]), "markdown"
    )


def _measure(block: Block, role: str) -> tuple[str, int]:
    match block:
        case Image():
            return "Images", _IMAGE_TOKENS * _BYTES_PER_TOKEN
        case ToolCall():
            return "Tool calls", byte_length(block.arguments)
        case ToolAnswer():
            return "Tool results", byte_length(block.text)
        case Text() if role == "assistant":
            return "Replies", byte_length(block.text)
        case Text():
            label = "Notes and files" if block.text.startswith("<note>") else "Your messages"
            return label, byte_length(block.text)
    return "Thinking", len(msgspec.json.encode(block))
