from ketch.engine.runtime import Runtime


async def start(runtime: Runtime) -> None:
    pass
