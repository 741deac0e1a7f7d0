"""Turn a session into an agent, with a prompt, tools and memory of its own."""

import asyncio
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from ketch.config.paths import make_private_folder
from ketch.engine import consulting
from ketch.engine.entries import Entry as LedgerEntry
from ketch.engine.entries import ModelReply, live_entries
from ketch.engine.runtime import Runtime
from ketch.engine.tools import prose
from ketch.errors import UsageError
from ketch.features.memory import answers, entries, showing
from ketch.features.memory.answers import UnusableAnswerError
from ketch.features.memory.changing import Draft, Editor, merged
from ketch.features.memory.entries import Entry
from ketch.features.memory.keeper import Keeper
from ketch.features.memory.store import Store
from ketch.llm.messages import Message, ToolCall
from ketch.text import counted, printable

MAX_MEMORIES = 30
_ALWAYS = ("Read", "Glob", "Grep")
_RELATED = 12


class _Answer(msgspec.Struct):
    description: str
    prompt: str
    memories: list[Draft] = []


async def crystallize(keeper: Keeper, name: str) -> str:
    runtime, room = keeper.runtime, answers.room(keeper.runtime)
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", name) or name.lower() == "main":
        raise UsageError("Name the agent in letters, digits and dashes: /crystallize db-expert")
    folder = runtime.config.paths.home / "agents" / name.lower()
    await asyncio.to_thread(_require_free, folder)
    said = answers.what_was_said(runtime.conversation.entries, 0, room * 3 // 4)
    if not said:
        raise UsageError("Nothing has been said in this session yet.")
    known = await keeper.with_store(lambda store: store.search(said)[:_RELATED])
    remembered = "\n".join(showing.whole(each.entry) for each in known)[: room // 4]
    text = runtime.secrets.redact(f"Name: {name}\n\nRemembered:\n{remembered}\n\nSaid:\n{said}")
    instructions = prose(__file__, "crystallize.md")
    reply = await consulting.ask(runtime, runtime.endpoint, instructions, text, "crystallize")
    answer = answers.decoded(reply, _Answer)
    if not answer.prompt.strip():
        raise UnusableAnswerError("its prompt is empty")
    tools = _tools_for(runtime, runtime.conversation.entries)
    count = await keeper.with_store(lambda store: _write(runtime, store, folder, answer, tools))
    return (
        f"The agent {folder.name} is in {folder}, with {counted(count, 'fact')} and the tools "
        f"{', '.join(tools)}. Use it in any project: ketch --agent {folder.name}"
    )


def _require_free(folder: Path) -> None:
    for path in (folder, folder.with_name(f"{folder.name}.md")):
        if os.path.lexists(path):
            raise UsageError(f"{path} exists. Pick another name, or delete that first.")


def _tools_for(runtime: Runtime, stored: Sequence[LedgerEntry]) -> list[str]:
    """Those that the session used. Internal ones need no entry."""
    registry = runtime.tools.registry
    replies = (entry for entry in live_entries(stored) if isinstance(entry, ModelReply))
    used = {_tool_of(call) for each in replies for call in Message("assistant", each.blocks).calls}
    if used & {"Edit", "Write"}:
        used |= {"Edit", "Write"}
    internal = {name for name, tool in registry.by_name.items() if tool.internal} | {
        "Memory",
        "Recall",
    }
    known = registry.by_name.keys() | registry.promised.keys()
    real = (name for name in sorted(used - internal) if name in known or registry.family_of(name))
    return list(
        dict.fromkeys([*_ALWAYS, *(name for name in real if re.fullmatch(r"[\w-]+", name))])
    )


def _tool_of(call: ToolCall) -> str:
    if call.name != "Gateway":
        return call.name
    try:
        given = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return call.name
    return (
        str(given.get("name"))
        if isinstance(given, dict) and given.get("op") == "call"
        else call.name
    )


def _write(runtime: Runtime, store: Store, folder: Path, answer: _Answer, tools: list[str]) -> int:
    """It is put together beside its place, so that it appears whole or not at all."""
    memories = _memories(Editor(store, runtime.secrets), answer.memories[:MAX_MEMORIES])
    description = json.dumps(entries.as_line(answer.description), ensure_ascii=False)
    header = f"name: {folder.name}\ndescription: {description}\ntools: {', '.join(tools)}"
    text = runtime.secrets.redact(f"---\n{header}\n---\n{printable(answer.prompt).strip()}\n")
    make_private_folder(runtime.config.paths.home)
    folder.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix=".ketch-", dir=folder.parent) as scratch:
        draft = Path(scratch, "agent")
        (draft / "memory").mkdir(parents=True)
        (draft / "AGENT.md").write_text(text, encoding="utf-8")
        for entry in memories:
            (draft / "memory" / f"{entry.name}.md").write_text(entries.render(entry), "utf-8")
        _require_free(folder)
        draft.rename(folder)
    return sum(len(entry.facts) for entry in memories)


def _memories(editor: Editor, drafts: list[Draft]) -> list[Entry]:
    found: dict[str, Entry] = {}
    for draft in editor.usable(drafts):
        earlier = found.get(draft.name, Entry(name=draft.name, scope="agent"))
        found[draft.name] = merged(earlier, draft)
    return list(found.values())
