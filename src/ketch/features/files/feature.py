from functools import partial
from typing import TYPE_CHECKING

from ketch.engine.features import promise_tools
from ketch.engine.runtime import Runtime
from ketch.engine.toolpath import Before
from ketch.engine.tools import Invocation
from ketch.features.files.changing import Changes
from ketch.features.files.read import Read
from ketch.features.files.seen import SeenFiles

if TYPE_CHECKING:
    from ketch.features.files.buffers import Buffers


async def start(runtime: Runtime) -> None:
    seen = SeenFiles(runtime.conversation)
    runtime.seams.request_checks.append(seen.before_request)
    buffers = partial(_buffers, runtime)
    # This comes after the gate's own stage, and before any checkpoint.
    runtime.tools.add_before(Before.PERMISSION, partial(_save_typing, runtime))
    changes = Changes(runtime, seen, buffers)
    registry = runtime.tools.registry
    registry.add(Read(runtime, seen, buffers).tool())
    registry.add(changes.write_tool())
    registry.add(changes.edit_tool())
    hints = {"NotebookEdit": ""}
    promise_tools(runtime, "ketch.features.files.notebook_edit", hints, seen, changes)


def _buffers(runtime: Runtime) -> "Buffers | None":
    """Without an editor, their code is not even imported."""
    editor = runtime.workspace.editor
    if editor is None:
        return None
    from ketch.features.files.buffers import Buffers

    buffers: Buffers = runtime.services.setdefault(Buffers, Buffers(runtime, editor))
    return buffers


async def _save_typing(runtime: Runtime, call: Invocation) -> None:
    if buffers := _buffers(runtime):
        await buffers.save_before(call)
