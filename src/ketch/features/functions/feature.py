from ketch.engine.runtime import Runtime


async def start(runtime: Runtime) -> None:
    if not runtime.launch.functions:
        return
    from ketch.engine.function_tools import as_tool

    for function in runtime.launch.functions:
        runtime.tools.registry.add(as_tool(function))
