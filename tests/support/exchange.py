"""One request and its reply, through an adapter and the scripted server's rules, in memory."""

import asyncio
import json
from functools import cache

import msgspec

from ketch.config.settings import Settings
from ketch.llm import history
from ketch.llm.adapters.wire import adapter_for
from ketch.llm.client import ModelClient
from ketch.llm.messages import Image, Message, Request, Text, Thinking, ToolAnswer, ToolSpec
from ketch.llm.routing import Router
from support import received, rules, streams, wires
from support.model import KEY, Call, Reply

# Nothing connects to it.
NOWHERE = "http://127.0.0.1:9"
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
TOOLS = [ToolSpec("Read", "Read a file.", SCHEMA), ToolSpec("List", "List a folder.", SCHEMA)]
PICTURE = Image("image/png", "iVBORw0KGgo=")
CALLS = [Call("Read", '{"path": "é.txt"}', "call_a"), Call("List", '{"path": "."}', "call_b")]
FULL = Reply("Hé 😀", CALLS, thinking="Hm, ü.", cached_tokens=700, output_tokens=11)


def endpoint(dialect, model=None, url=NOWHERE, **settings):
    router = Router(msgspec.convert(wires.settings(url) | settings, Settings), {})
    return router.resolve(wires.name(dialect, model))


def preset_endpoint(provider, model, url=NOWHERE, **settings):
    """The path begins with the provider's name, so that the server applies that vendor's rules."""
    settings["providers"] = {provider: {"apiBase": f"{url}/{provider}", "apiKey": KEY}}
    return Router(msgspec.convert(settings, Settings), {}).resolve(f"{provider}/{model}")


def user(*blocks):
    return Message("user", [Text(block) if isinstance(block, str) else block for block in blocks])


def answers(message, *more):
    """The first call succeeds, and the others fail."""
    results = [
        ToolAnswer(call.id, f"{call.name} said so", is_error=at > 0)
        for at, call in enumerate(message.calls)
    ]
    return user(*results, *more)


def request(*messages, **changes):
    fields = {"system": "Be brief.", "tools": TOOLS, "max_output_tokens": 32_000}
    return Request(messages=history.sendable(list(messages) or [user("go")]), **fields | changes)


def sent(target, *messages, **changes):
    """What the server gets. It raises RefusalError if the real one would refuse it."""
    http = adapter_for(target.type).encode(target, request(*messages, **changes))
    arrived = received.Request(http.url.removeprefix(NOWHERE), http.headers, json.loads(http.body))
    rules.check(arrived)
    return arrived


def framed(dialect, chunks):
    framer = adapter_for(dialect).framer()
    return [event for chunk in chunks for event in framer.feed(chunk)] + framer.close()


def read(dialect, chunks):
    """The reply in these pieces of a stream, and its deltas."""
    assembler = adapter_for(dialect).assembler()
    events = framed(dialect, map(streams.as_bytes, chunks))
    deltas = [delta for event in events for delta in assembler.feed(event)]
    return assembler.finish(), deltas


def stream(target, scripted, *messages, **changes):
    return streams.rendered(scripted, sent(target, *messages, **changes))


def reply(target, scripted, *messages, **changes):
    return read(target.type, stream(target, scripted, *messages, **changes))[0]


def conversation(target, **changes):
    """A history with an image, reasoning, parallel calls, a failed call and a final answer."""
    messages = [user("What is this?", PICTURE)]
    messages.append(reply(target, FULL, *messages, **changes).message)
    messages.append(answers(messages[-1], "Go on."))
    messages.append(reply(target, Reply("A dot.", thinking="So."), *messages, **changes).message)
    return [*messages, user("Thanks.")]


def over_http(target, *messages, heard=None):
    """Through the real client, which may try twice."""

    async def run():
        client = ModelClient(max_retries=1, idle_seconds=30)
        listener = ([] if heard is None else heard).append
        try:
            return await client.complete(target, request(*messages), listener)
        finally:
            await client.close()

    return asyncio.run(run())


def meaning(message):
    """What a reply says, apart from how a vendor signs and spaces it."""
    thoughts = [block.text for block in message.blocks if isinstance(block, Thinking)]
    calls = [(call.id, call.name, json.loads(call.arguments)) for call in message.calls]
    return "".join(thoughts), message.text, calls


@cache
def _aws_session():
    """Shared, as each would load the service's model again."""
    from botocore.session import Session

    return Session()


def aws_client(url, key_id, secret, token=None):
    keys = {"aws_access_key_id": key_id, "aws_secret_access_key": secret}
    return _aws_session().create_client(
        "bedrock-runtime", "us-east-1", endpoint_url=url, aws_session_token=token, **keys
    )
