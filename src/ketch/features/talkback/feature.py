import asyncio
from importlib import import_module

from ketch.engine.runtime import Runtime


async def start(runtime: Runtime) -> None:
    is_open = False

    async def open_for_program() -> None:
        nonlocal is_open
        if runtime.persona.program is not None and not is_open:
            is_open = True
            module = await asyncio.to_thread(import_module, "ketch.features.talkback.door")
            await module.Door(runtime).open()

    runtime.seams.persona_watchers.append(open_for_program)
    await open_for_program()
