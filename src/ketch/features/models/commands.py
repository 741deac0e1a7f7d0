import asyncio
from functools import partial
from typing import cast

import msgspec

from ketch.config.settings import ThinkingMode
from ketch.engine import calling, consulting, policies
from ketch.engine.runtime import Runtime
from ketch.engine.slash import CommandInfo, Output, SlashCommand
from ketch.errors import UsageError
from ketch.features.models.overview import Overview
from ketch.llm.reasoning import EFFORTS, SMALLEST_BUDGET, Wish
from ketch.llm.routing import LOCAL
from ketch.text import did_you_mean

_LIST_SECONDS = 3
_MODES = ("auto", "adaptive", "enabled", "disabled")


def commands(runtime: Runtime) -> list[SlashCommand]:
    model = CommandInfo("model", "Show or switch the model", "[NAME]", ("m",))
    effort = CommandInfo("effort", "Show or set how hard the model works", "[LEVEL]")
    thinking = CommandInfo("thinking", "Show or set whether the model thinks", "[MODE|TOKENS]")
    return [
        SlashCommand(model, partial(_model, runtime)),
        SlashCommand(effort, partial(_effort, runtime)),
        SlashCommand(thinking, partial(_thinking, runtime)),
    ]


async def _model(runtime: Runtime, name: str) -> Output:
    if program := runtime.persona.program:
        advice = f"{program.provider} runs this agent. Name another with --model, or in its file."
        if name:
            raise UsageError(advice)
        return Output(f"The model is {runtime.endpoint.name}. {advice}")
    await runtime.models.reload()
    if not name and consulting.is_attended(runtime):
        choices = await model_choices(runtime)
        answer = await consulting.choose(
            runtime, "Which model?", list(choices), notes=list(choices.values()), takes_text=True
        )
        name = answer or ""
    doubt = ""
    if name:
        endpoint = await runtime.models.resolve(name, runtime.endpoint)
        calling.switch_model(runtime, msgspec.structs.replace(endpoint, wish=runtime.endpoint.wish))
        listed = [model.id for model in (await runtime.models.catalog.saved(endpoint)).models]
        if listed and endpoint.model not in listed and not endpoint.info.prices:
            doubt = f" {endpoint.provider} does not list it.{did_you_mean(endpoint.model, listed)}"
    return Output(f"The model is {runtime.endpoint.name}.{doubt}")


async def model_choices(runtime: Runtime) -> dict[str, str]:
    """Each name, with a few words about the model."""
    router, current = await runtime.models.router(), runtime.endpoint
    overview = Overview(router, runtime.models.catalog)
    in_use = [current.provider] if current.api_base else []
    providers = dict.fromkeys([*in_use, *router.providers.usable()])
    shelves = await asyncio.gather(*(overview.of(each, True, _LIST_SECONDS) for each in providers))
    offers = [offer for shelf in shelves for offer in shelf.offers]
    offers.sort(key=lambda offer: not offer.tiers)
    choices = {current.name: ""} | {offer.name: offer.summary() for offer in offers}
    choices[current.name] = f"in use · {choices[current.name]}".removesuffix(" · ")
    for name, note in {**runtime.settings.model_aliases, LOCAL: "small, on this machine"}.items():
        choices.setdefault(name, note)
    return choices


async def _effort(runtime: Runtime, level: str) -> Output:
    if level:
        if level not in (*EFFORTS, "auto"):
            raise UsageError(f"The effort is one of {', '.join(EFFORTS)}, or auto.")
        effort = next((each for each in EFFORTS if each == level), None)
        _set(runtime, msgspec.structs.replace(runtime.endpoint.wish, effort=effort))
    return Output(f"The effort is {runtime.endpoint.wish.effort or 'auto'}. {_in_force(runtime)}")


async def _thinking(runtime: Runtime, mode: str) -> Output:
    wish = runtime.endpoint.wish
    mode = {"on": "enabled", "off": "disabled"}.get(mode, mode)
    if mode.isdecimal() and len(mode) < 8 and int(mode) >= SMALLEST_BUDGET:
        _set(runtime, Wish("enabled", int(mode), wish.effort))
    elif mode in _MODES:
        _set(runtime, Wish(cast(ThinkingMode, mode), wish.budget, wish.effort))
    elif mode:
        raise UsageError(f"Give {', '.join(_MODES)}, or a budget of at least 1024 tokens.")
    return Output(f"Thinking is {runtime.endpoint.wish.mode}. {_in_force(runtime)}")


def _set(runtime: Runtime, wish: Wish) -> None:
    runtime.endpoint = msgspec.structs.replace(runtime.endpoint, wish=wish)


def _in_force(runtime: Runtime) -> str:
    endpoint = runtime.endpoint
    plan = endpoint.thinking(policies.output_tokens(runtime.settings, endpoint))
    thinking = {
        "adaptive": "thinks as it sees fit",
        "budget": f"thinks in up to {plan.budget:,} tokens",
        "off": "does not think",
        None: "is told nothing about thinking",
    }
    effort = f", at {plan.effort} effort" if plan.effort else ""
    lack = (
        " It takes no effort level."
        if endpoint.wish.effort and not (plan.effort or plan.budget)
        else ""
    )
    return f"{endpoint.name} {thinking[plan.mode]}{effort}.{lack}"
