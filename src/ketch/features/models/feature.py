from ketch.engine.runtime import Runtime


async def start(runtime: Runtime) -> None:
    if runtime.settings.fallback_models:
        from ketch.features.models.fallback import Fallback

        runtime.seams.fall_back = Fallback(runtime).take_over
