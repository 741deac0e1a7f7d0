"""Every call to a model goes through here, so that each is allowed first and counted after."""

import msgspec

from ketch.engine import policies
from ketch.engine.entries import ModelReply
from ketch.engine.events import ModelChanged, Retrying
from ketch.engine.runtime import Runtime
from ketch.engine.view import USUAL_TOKENS_PER_BYTE, size_of
from ketch.llm.client import Listener, Retry
from ketch.llm.endpoint import Endpoint
from ketch.llm.messages import Block, Delta, Message, Reply, Request, Usage
from ketch.text import byte_length


def switch_model(runtime: Runtime, endpoint: Endpoint) -> None:
    """At any moment. The next request starts a new prefix."""
    admit(runtime, endpoint)
    before, runtime.endpoint = runtime.endpoint, endpoint
    if endpoint.name != before.name:
        runtime.bus.emit(ModelChanged(endpoint.name))


def admit(runtime: Runtime, endpoint: Endpoint) -> None:
    policies.require_known_price(runtime.settings.max_budget, endpoint)
    for check in runtime.seams.model_checks:
        check(endpoint)


async def require_money(runtime: Runtime) -> None:
    for check in runtime.seams.money_checks:
        await check()
    policies.require_money(runtime.settings, runtime.spend)


async def complete(
    runtime: Runtime, endpoint: Endpoint, request: Request, listener: Listener
) -> Reply:
    """Tries that broke off or were cancelled are counted here. The caller records the reply."""
    launcher = runtime.seams.launchers.get(endpoint.provider)
    launched = await launcher(endpoint) if launcher else endpoint
    lost: list[Usage] = []
    try:
        reply = await runtime.models.client.complete(launched, request, listener, lost.append)
        is_counted = reply.usage != Usage() or reply.cost_usd is not None
        return reply if is_counted else _estimated(runtime, endpoint, request, reply)
    finally:
        for usage in lost:
            if usage != Usage():
                nothing = Reply(Message("assistant", []), "end", usage)
                await record(runtime, endpoint, nothing, [], "unfinished")


def _estimated(runtime: Runtime, endpoint: Endpoint, request: Request, reply: Reply) -> Reply:
    """Or a server that counts nothing would be free, and no budget would ever stop it."""
    if endpoint.provider not in runtime.models.uncounting:
        runtime.models.uncounting.add(endpoint.provider)
        runtime.warn(
            f"{endpoint.provider} does not count tokens, so they and the cost are estimates."
        )
    sent = byte_length(request.system) + len(msgspec.json.encode(request.tools))
    sent += sum(size_of(block) for message in request.messages for block in message.blocks)
    received = sum(map(size_of, reply.message.blocks))
    usage = Usage(*(round(size * USUAL_TOKENS_PER_BYTE) for size in (sent, received)))
    return msgspec.structs.replace(reply, usage=usage)


async def record(
    runtime: Runtime, endpoint: Endpoint, reply: Reply, kept: list[Block], purpose: str = ""
) -> float | None:
    """Count a reply's cost, and commit the blocks that stay in the conversation."""
    try:
        if not endpoint.is_described:
            is_current = endpoint.name == runtime.endpoint.name
            described = runtime.describe() if is_current else runtime.models.described(endpoint)
            endpoint = await described
    finally:  # a cancel must not lose a reply that has been paid for
        cost = endpoint.info.cost(reply.usage) if reply.cost_usd is None else reply.cost_usd
        runtime.turn.spend.add(reply.usage, cost)
        runtime.spend.add(reply.usage, cost)
        entry = ModelReply(endpoint.name, kept, reply.stop, reply.usage, cost, purpose)
        for watcher in runtime.seams.spend_watchers:
            watcher(entry)
        await runtime.conversation.append(entry)
    return cost


async def ask_aside(
    runtime: Runtime,
    request: Request,
    purpose: str,
    endpoint: Endpoint | None = None,
    is_quiet: bool = False,
) -> Reply:
    """A request whose reply is no part of the conversation. Its cost is.

    One that runs beside a turn must be quiet: a retry of its own would void that turn's text.
    """

    def show_retries(item: Delta | Retry) -> None:
        if isinstance(item, Retry) and not is_quiet:
            runtime.bus.emit(Retrying(item.attempt, round(item.wait_seconds, 2), item.reason))

    await require_money(runtime)
    endpoint = endpoint or runtime.endpoint
    request = msgspec.structs.replace(request, cache_key=runtime.conversation.id)
    reply = await complete(runtime, endpoint, request, show_retries)
    await record(runtime, endpoint, reply, [], purpose)
    return reply
