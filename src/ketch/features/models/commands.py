import os
from functools import partial

from ketch.engine import consulting
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.llm.routing import LOCAL, Router, presets


def commands(runtime: Runtime) -> list[SlashCommand]:
    info = CommandInfo("model", "Show or switch the model", "[NAME]", ("m",), needs_idle=True)
    return [SlashCommand(info, partial(_model, runtime))]


async def _model(runtime: Runtime, name: str) -> Output:
    router = Router(runtime.settings, os.environ)
    current = runtime.endpoint.name
    if not name and consulting.is_attended(runtime):
        options = list(dict.fromkeys([current, *_known(runtime, router)]))
        name = await consulting.choose(runtime, "Which model?", options, takes_text=True) or ""
    if name:
        runtime.switch_model(router.resolve(name))
    return Output(f"The model is {runtime.endpoint.name}.")


def _known(runtime: Runtime, router: Router) -> list[str]:
    usable = [name for name in router.usable_providers() if name in presets()]
    tiers = [f"{name}/{model}" for name in usable for model in presets()[name].tiers.values()]
    return [*tiers, *runtime.settings.models, LOCAL]
