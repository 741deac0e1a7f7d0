from ketch.engine.runtime import Runtime


async def start(runtime: Runtime) -> None:
    if runtime.persona.program is not None:
        from ketch.features.external.runner import Runner

        Runner(runtime, runtime.persona.program).plug_in()
