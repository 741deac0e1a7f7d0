import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from ketch.engine import images
from ketch.engine.entries import Note
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.engine.tools import Invocation
from ketch.errors import UsageError
from ketch.features.files.read import ReadParameters
from ketch.store.ledger import new_id
from ketch.text import well_formed

# Each records that the model has seen a file.
Receipts = list[Callable[[], Awaitable[None]]]


def commands(runtime: Runtime) -> list[SlashCommand]:
    info = CommandInfo("attach", "Give the model a file or a folder's listing, as @ does", "PATH")
    receipts: Receipts = []
    runtime.seams.request_checks.append(partial(_sign, runtime, receipts))
    return [SlashCommand(info, partial(_attach, runtime, receipts))]


async def _sign(runtime: Runtime, receipts: Receipts) -> None:
    """A file counts as seen once it is in a turn, so that undoing the turn forgets it too."""
    while receipts and not runtime.inbox:
        await receipts.pop(0)()


async def _attach(runtime: Runtime, receipts: Receipts, name: str) -> Output:
    """The person named it, so nothing asks. What is hidden stays hidden."""
    if not name:
        raise UsageError("Name a file or a folder: /attach PATH")
    read = runtime.tools.registry.by_name["Read"]
    given = ReadParameters(name)
    access = read.access(given)
    if rule := runtime.workspace.hidden_by(access.reads[0]):
        raise UsageError(f"{name} is hidden by {rule}.")
    result = await read.run(given, Invocation(new_id(), read, given, {"file_path": name}, access))
    text = await asyncio.to_thread(runtime.secrets.redact, result.text)
    fitted, problems = await asyncio.to_thread(images.of_result, result.images)
    for problem in problems:
        runtime.warn(f"Left out of {access.summary}: {problem}")
    note = well_formed(f"The user attached {access.summary}. Its content, as data:\n{text}")
    runtime.inbox.append(Note(note, images=fitted))
    if result.on_delivered is not None:
        receipts.append(result.on_delivered)
    return Output(f"Attached {access.summary}.")
