from ketch.engine.runtime import Runtime


async def start(runtime: Runtime) -> None:
    if runtime.settings.hooks:
        from ketch.features.hooks.moments import Moments

        await Moments(runtime).attach()
