"""The Memory and Recall tools."""

import logging
import re
from functools import partial
from typing import Annotated, Any, Literal

import msgspec

from ketch.engine import consulting
from ketch.engine.runtime import Runtime
from ketch.engine.tools import Access, Invocation, Parameters, Tool, ToolResult, prose
from ketch.errors import KetchError, StorageError, ToolError, UsageError
from ketch.features.memory import files, places, showing
from ketch.features.memory.changing import Draft, Editor
from ketch.features.memory.entries import Kind
from ketch.features.memory.feature import Memory
from ketch.features.memory.files import Stored
from ketch.features.memory.keeper import Keeper
from ketch.features.memory.places import Scope
from ketch.features.memory.staleness import Staleness
from ketch.features.memory.store import Store
from ketch.text import counted, one_line

log = logging.getLogger(__name__)
RECALLED = 5
_READING = ("list", "search", "read")
_NOTHING = "Nothing is remembered about that."


class MemoryParameters(Parameters, frozen=True):
    action: Literal[
        "list", "search", "read", "save", "append", "replace-fact", "delete-fact", "delete"
    ]
    name: str = ""
    description: str = ""
    facts: list[str] = msgspec.field(default_factory=list)
    fact: str = ""
    index: int | None = None
    tags: list[str] = msgspec.field(default_factory=list)
    concepts: list[str] = msgspec.field(default_factory=list)
    type: Kind | None = None
    scope: Scope | None = None
    query: str = ""


class RecallParameters(Parameters, frozen=True):
    context: Annotated[str, msgspec.Meta(min_length=1)]


def tools(runtime: Runtime, memory: Memory) -> list[Tool[Any]]:
    return [
        Tool(
            name="Memory",
            description=prose(__file__, "memory.md"),
            parameters=MemoryParameters,
            run=partial(_run, memory.keeper),
            access=partial(_access, runtime),
            internal=True,
        ),
        Tool(
            name="Recall",
            description="Find what is remembered about a task or a question. It goes mostly by "
            "words, so add synonyms and the likely technical terms.",
            parameters=RecallParameters,
            run=partial(_recall, memory.keeper),
            access=lambda given: Access(one_line(given.context)),
            read_only=True,
            internal=True,
        ),
    ]


def _access(runtime: Runtime, given: MemoryParameters) -> Access:
    """A change to one of the project's own files is judged as an edit."""
    summary = one_line(f"{given.action} {given.name or given.query}")
    name = files.name_of(f"{given.name.strip().removesuffix('.md')}.md")
    if given.action in _READING or not re.fullmatch(r"\w[\w.-]{0,120}", name):
        return Access(summary)
    for place in places.of(runtime.config, runtime.persona):
        path = place.folder / f"{name}.md"
        is_meant = given.scope == place.scope == "agent" or path.is_file()
        if is_meant and given.scope in (None, place.scope):
            return Access(summary, writes=[path] if place.is_committed else [])
    return Access(summary)


async def _run(keeper: Keeper, given: MemoryParameters, call: Invocation) -> ToolResult:
    def act(store: Store) -> str:
        if given.action in _READING:
            return _read(store, given)
        found = store.locate(given.name.strip().removesuffix(".md"), given.scope)
        if found and found[0].is_committed and found[1] not in call.access.writes:
            raise UsageError(f"{found[1]} is one of the project's files. Change it with Edit.")
        editor = Editor(store, keeper.runtime.secrets)
        if given.action in ("replace-fact", "delete-fact"):
            return _change_fact(keeper, editor, given)
        return _change(editor, given)

    if not given.name.strip() and given.action not in ("list", "search"):
        raise ToolError(f"{given.action} needs a name.")
    try:
        return ToolResult(await keeper.with_store(act))
    except (UsageError, StorageError) as error:
        raise ToolError(str(error)) from error


def _read(store: Store, given: MemoryParameters) -> str:
    if given.action == "read":
        return _in_full(store, [store.read(given.name, given.scope)])
    is_search = given.action == "search"
    found = store.search(given.query or given.name) if is_search else store.all()
    entries = [each.entry for each in found if given.scope in (None, each.entry.scope)]
    return "\n".join(showing.line(entry, is_search) for entry in entries) or _NOTHING


def _change_fact(keeper: Keeper, editor: Editor, given: MemoryParameters) -> str:
    stored = editor.store.read(given.name, given.scope)
    facts, is_replaced = keeper.as_numbered(stored), given.action == "replace-fact"
    if given.index is None or not 0 <= given.index < len(facts):
        raise UsageError(f"{given.action} needs a fact's index.\n{showing.whole(stored.entry)}")
    old = facts[given.index]
    editor.replace_fact(given.name, given.scope, old, given.fact if is_replaced else None)
    return f"Replaced: {old}" if is_replaced else f"Deleted, so later ones move up: {old}"


def _change(editor: Editor, given: MemoryParameters) -> str:
    name, scope = given.name, given.scope
    if given.action == "delete":
        return f"Deleted {editor.delete(name, scope).stem}."
    fields = {key: getattr(given, key) for key in ("description", "type", "tags", "concepts")}
    saved = editor.add([Draft(name=name, scope=scope, facts=[*given.facts, given.fact], **fields)])
    if not saved:
        return "That is remembered already."
    ((entry, new),) = saved
    if given.action == "save" and len(new) < len(entry.facts):
        return f"It existed, and keeps its facts. Remove any that is wrong.\n{showing.whole(entry)}"
    return f"Saved in {entry.name} ({entry.scope}), which has {counted(len(entry.facts), 'fact')}."


async def _recall(keeper: Keeper, given: RecallParameters, _call: Invocation) -> ToolResult:
    selection = keeper.runtime.settings.memory_selection
    try:
        found = await keeper.with_store(lambda store: store.search(given.context))
    except UsageError as error:
        raise ToolError(str(error)) from error
    if selection == "ai" and len(found) > RECALLED:
        found = await _picked(keeper.runtime, given.context, found)
    elif selection == "keyword":
        found = found[:RECALLED]
    return ToolResult(await keeper.with_store(lambda store: _in_full(store, found)) or _NOTHING)


async def _picked(runtime: Runtime, context: str, found: list[Stored]) -> list[Stored]:
    """Whatever the model leaves open, or gets wrong, the order of the search decides."""
    rows = [f"{at} {showing.line(each.entry, True)}" for at, each in enumerate(found, 1)]
    text = runtime.secrets.redact("\n".join([f"Task: {one_line(context, 4000)}", "", *rows]))
    try:
        reply = await consulting.ask_small_model(
            runtime, prose(__file__, "pick.md"), text, "recall"
        )
    except StorageError:
        raise
    except KetchError as error:
        log.info("Recall went by keywords: %s", error)
        reply = ""
    listed = re.search(r"\[[\d,\s]*\]", reply)
    numbers = map(int, re.findall(r"\b\d{1,2}\b", listed[0] if listed else ""))
    chosen = [number - 1 for number in numbers if 1 <= number <= len(found)]
    return [found[at] for at in dict.fromkeys([*chosen, *range(RECALLED)])][:RECALLED]


def _in_full(store: Store, found: list[Stored]) -> str:
    staleness = Staleness(store)
    entries = [each.entry for each in found]
    return "\n\n".join(showing.whole(entry, partial(staleness.remark, entry)) for entry in entries)
