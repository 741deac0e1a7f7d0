from ketch.engine.pins import PINS_KEY
from ketch.engine.runtime import Runtime
from ketch.engine.status import Status


async def start(runtime: Runtime) -> None:
    async def add_pins(status: Status) -> None:
        status.pins = runtime.conversation.recall(PINS_KEY, list[str]) or []

    runtime.seams.status_sources.append(add_pins)
