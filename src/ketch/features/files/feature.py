from ketch.engine.features import promise_tools
from ketch.engine.runtime import Runtime
from ketch.features.files.changing import Changes
from ketch.features.files.read import Read
from ketch.features.files.seen import SeenFiles


async def start(runtime: Runtime) -> None:
    seen = SeenFiles(runtime.conversation)
    runtime.seams.request_checks.append(seen.before_request)
    changes = Changes(runtime, seen)
    registry = runtime.tools.registry
    registry.add(Read(runtime, seen).tool())
    registry.add(changes.write_tool())
    registry.add(changes.edit_tool())
    hints = {"NotebookEdit": ""}
    promise_tools(runtime, "ketch.features.files.notebook_edit", hints, seen, changes)
