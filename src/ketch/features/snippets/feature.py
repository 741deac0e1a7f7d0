import asyncio
from importlib import import_module

import msgspec

from ketch.config.settings import Snippet
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import After, Before
from ketch.engine.tools import Invocation, ToolResult
from ketch.text import one_line

_TOLD_KEY = "snippets.told"
_EXPANDED_ARGUMENT = {"Write": "content", "Edit": "new_string"}
_WITHDRAWN = "Snippets are now off: ~name(args) is written as it is."


async def start(runtime: Runtime) -> None:
    settings = runtime.settings.snippets
    snippets = Snippets(runtime, settings.snippets if settings.enabled else [])
    # Also when they are off, as a resumed session may have been told of some.
    runtime.seams.turn_openers.append(snippets.announce)
    if settings.enabled:
        runtime.tools.add_before(Before.EXPAND, snippets.expand)
        runtime.tools.add_after(After.SENSORS, snippets.report)


class Snippets:
    def __init__(self, runtime: Runtime, active: list[Snippet]) -> None:
        self._runtime = runtime
        self._active = active
        # Of the latest call alone, as calls that change files run one at a time.
        self._used: dict[str, tuple[str, ...]] = {}

    async def announce(self) -> None:
        """As a note, so that a change of snippets leaves the cache as it is."""
        runtime = self._runtime
        text = await asyncio.to_thread(self._in_words) if self._active else _WITHDRAWN
        if text != (runtime.conversation.recall(_TOLD_KEY, str) or _WITHDRAWN):
            runtime.tell_model(text, topic="snippets")
            runtime.remember_with_note(_TOLD_KEY, text)

    def _in_words(self) -> str:
        from ketch.features.snippets.library import in_words

        return self._runtime.secrets.redact(in_words(self._active))

    async def expand(self, call: Invocation) -> None:
        argument = _EXPANDED_ARGUMENT.get(call.tool.name)
        if argument is None or call.access.is_foreign:
            return
        if "~" not in getattr(call.arguments, argument):
            return
        await asyncio.to_thread(import_module, "ketch.features.snippets.stage")  # it is slow
        from ketch.features.snippets.stage import expand_call

        self._used = {call.id: await expand_call(self._runtime, call, argument)}

    async def report(self, call: Invocation, result: ToolResult) -> ToolResult:
        used = self._used.pop(call.id, ())
        if not used or result.is_error:
            return result
        listed = one_line(", ".join(dict.fromkeys(used)), 500)
        return msgspec.structs.replace(result, text=f"{result.text} Expanded {listed}.")
