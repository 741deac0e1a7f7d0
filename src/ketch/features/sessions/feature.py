from ketch.engine.pins import pins_of
from ketch.engine.runtime import Runtime
from ketch.engine.status import Status


async def start(runtime: Runtime) -> None:
    async def add_pins(status: Status) -> None:
        status.pins = pins_of(runtime.conversation)

    runtime.seams.status_sources.append(add_pins)
