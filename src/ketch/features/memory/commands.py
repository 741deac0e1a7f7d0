from functools import partial
from pathlib import Path

import msgspec

from ketch.engine import words
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand, first_word, leading_flag
from ketch.errors import UsageError
from ketch.features.memory import crystallizing, dreaming, extraction, reports
from ketch.features.memory.changing import Draft, Editor
from ketch.features.memory.feature import Memory
from ketch.features.memory.keeper import Keeper
from ketch.features.memory.places import Scope
from ketch.features.memory.showing import as_json
from ketch.features.memory.store import Store
from ketch.text import counted

_USAGE = "[show|search|add|delete|extract|undo ...]"


def commands(_runtime: Runtime, memory: Memory) -> list[SlashCommand]:
    infos = [
        CommandInfo("memory", "See and change what is remembered", _USAGE, ("mem",)),
        CommandInfo("dream", "Tidy the memories, and show what changed", "[undo]"),
        CommandInfo("crystallize", "Turn this session into an agent", "NAME", needs_idle=True),
    ]
    runs = (_memory, _dream, _crystallize)
    return [SlashCommand(i, partial(run, memory)) for i, run in zip(infos, runs, strict=True)]


async def _memory(memory: Memory, argument: str) -> Output:
    keeper, (action, rest) = memory.keeper, first_word(argument)
    if action == "extract":
        await memory.stop_extracting()
        saved = await extraction.extract(keeper, len(keeper.runtime.conversation.entries))
        return Output(saved or "Nothing new is worth remembering.")
    if action == "undo":
        return await _undo(keeper, "")
    if action not in ("", "list") and not rest:
        raise UsageError(f"Write /memory {_USAGE}, as in /memory show NAME.")
    text = await keeper.with_store(partial(_act, keeper, action, rest))
    return Output(keeper.runtime.secrets.redact(text))


def _act(keeper: Keeper, action: str, rest: str, store: Store) -> str:
    editor = Editor(store, keeper.runtime.secrets)
    match action:
        case "list" if rest == "--json":
            return msgspec.json.encode(list(map(as_json, store.all()))).decode()
        case "" | "list":
            return reports.table(store.all())
        case "search":
            return reports.table(store.search(rest))
        case "show":
            return reports.in_full(store, store.read(rest))
        case "add":
            return _add(editor, rest)
        case "delete":
            return f"Deleted {editor.delete(rest).stem}. /memory undo brings it back."
    raise UsageError(f"Write /memory {_USAGE}.")


def _add(editor: Editor, argument: str) -> str:
    is_global, fact = leading_flag(argument, "--global")
    name = "-".join(word[:20] for word in words.telling(fact)[:4])[:30].strip("-") or "note"
    scope: Scope = "global" if is_global else "project"
    editor.add([Draft(name=name, type="user", scope=scope, facts=[fact])], cause="addition")
    return f"Remembered as {name} ({scope})."


async def _undo(keeper: Keeper, cause: str) -> Output:
    runtime = keeper.runtime
    record, kept = await keeper.with_store(lambda store: Editor(store, runtime.secrets).undo(cause))
    names = [Path(change.path).stem for change in record.changes if change not in kept]
    if record.lessons:
        for unlearn in runtime.seams.unlearners:
            await unlearn(record.lessons)
        names.append(counted(len(record.lessons), "instinct"))
    rows = [f"Undid the {record.cause}: {', '.join(names)}."] if names else []
    rows += [f"{Path(change.path).stem} has changed since, and stays." for change in kept]
    return Output(runtime.secrets.redact("\n".join(rows)))


async def _dream(memory: Memory, argument: str) -> Output:
    keeper = memory.keeper
    if argument == "undo":
        return await _undo(keeper, dreaming.CAUSE)
    if argument:
        raise UsageError("Write /dream, or /dream undo.")
    await memory.stop_extracting()
    diff, left_out = await dreaming.dream(keeper)
    if left_out:
        keeper.runtime.warn(f"There was no room for the oldest {counted(left_out, 'memory file')}.")
    if not diff:
        return Output("Nothing needed changing.")
    return Output(f"````diff\n{diff}\n````\n\n`/dream undo` takes it back.", "markdown")


async def _crystallize(memory: Memory, name: str) -> Output:
    return Output(await crystallizing.crystallize(memory.keeper, name))
