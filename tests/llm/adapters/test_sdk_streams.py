"""The vendors' SDKs read the scripted server's streams as ketch does."""

import json
from contextlib import closing

import pytest
from support import exchange, wires
from support.exchange import FULL
from support.model import KEY, HttpError, Reply
from support.signatures import AWS_KEY_ID, AWS_SECRET

pytestmark = pytest.mark.xdist_group("sdks")

GO = [{"role": "user", "content": [{"type": "text", "text": "go"}]}]
# A reader returns the reasoning, the text, the calls, and the tokens: prompt, cached and output.


def read_anthropic(url, model):
    from anthropic import Anthropic

    with (
        Anthropic(base_url=url, api_key=KEY, max_retries=0) as client,
        client.messages.stream(model=model, max_tokens=99, messages=GO) as stream,
    ):
        message = stream.get_final_message()
    thinking, text, *uses = message.content
    usage, cached = message.usage, message.usage.cache_read_input_tokens
    calls = [(use.id, use.name, use.input) for use in uses]
    tokens = (usage.input_tokens + cached, cached, usage.output_tokens)
    return thinking.thinking, text.text, calls, tokens


def openai_client(url):
    from openai import OpenAI

    return OpenAI(base_url=f"{url}/v1", api_key=KEY, max_retries=0)


def read_chat(url, model):
    with (
        openai_client(url) as client,
        client.chat.completions.stream(model=model, messages=GO) as stream,
    ):
        completion = stream.get_final_completion()
    message, usage = completion.choices[0].message, completion.usage
    calls = [
        (call.id, call.function.name, json.loads(call.function.arguments))
        for call in message.tool_calls
    ]
    cached = usage.prompt_tokens_details.cached_tokens
    tokens = (usage.prompt_tokens, cached, usage.completion_tokens)
    return message.reasoning_content, message.content, calls, tokens


def read_responses(url, model):
    said = [{"role": "user", "content": "go"}]
    with openai_client(url) as client, client.responses.stream(model=model, input=said) as stream:
        snapshots = [event.snapshot for event in stream if hasattr(event, "snapshot")]
        response = stream.get_final_response()
    reasoning, _, *items = response.output
    assert {response.output_text, *(item.arguments for item in items)} <= set(snapshots)
    calls = [(item.call_id, item.name, json.loads(item.arguments)) for item in items]
    usage = response.usage
    tokens = (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens)
    return reasoning.summary[0].text, response.output_text, calls, tokens


def read_gemini(url, model):
    from google import genai

    config = {"automatic_function_calling": {"disable": True}}
    options = {"base_url": url, "api_version": "v1beta"}
    with genai.Client(api_key=KEY, vertexai=False, http_options=options) as client:
        stream = client.models.generate_content_stream(model=model, contents="go", config=config)
        chunks = list(stream)
    parts = [part for chunk in chunks for part in chunk.parts]
    thinking = "".join(part.text for part in parts if part.thought)
    text = "".join(part.text or "" for part in parts if not part.thought)
    made = [part.function_call for part in parts if part.function_call]
    usage = chunks[-1].usage_metadata
    output = usage.candidates_token_count + usage.thoughts_token_count
    tokens = (usage.prompt_token_count, usage.cached_content_token_count, output)
    return thinking, text, [(call.id, call.name, call.args) for call in made], tokens


def read_bedrock(url, model):
    said = [{"role": "user", "content": [{"text": "go"}]}]
    with (
        closing(exchange.aws_client(url, AWS_KEY_ID, AWS_SECRET)) as client,
        closing(client.converse_stream(modelId=model, messages=said)["stream"]) as stream,
    ):
        events = list(stream)
    thinking, text, uses = "", "", []
    for event in events:
        match event:
            case {"contentBlockStart": {"start": {"toolUse": use}}}:
                uses.append(use | {"input": ""})
            case {"contentBlockDelta": {"delta": {"toolUse": {"input": piece}}}}:
                uses[-1]["input"] += piece
            case {"contentBlockDelta": {"delta": {"reasoningContent": {"text": piece}}}}:
                thinking += piece
            case {"contentBlockDelta": {"delta": {"text": piece}}}:
                text += piece
    usage = events[-1]["metadata"]["usage"]
    calls = [(use["toolUseId"], use["name"], json.loads(use["input"])) for use in uses]
    prompt = usage["totalTokens"] - usage["outputTokens"]
    return thinking, text, calls, (prompt, usage["cacheReadInputTokens"], usage["outputTokens"])


def read_ollama(url, model):
    """Its client has no names for a call's id or for the cached tokens."""
    from ollama import Client

    with Client(url) as client:
        lines = list(client.chat(model, [{"role": "user", "content": "go"}], stream=True))
    thinking = "".join(line.message.thinking or "" for line in lines)
    text = "".join(line.message.content for line in lines)
    made = [call.function for line in lines for call in line.message.tool_calls or []]
    calls = [(None, function.name, function.arguments) for function in made]
    return thinking, text, calls, (lines[-1].prompt_eval_count, None, lines[-1].eval_count)


READERS = {
    "anthropic": read_anthropic,
    "openai": read_chat,
    "openai-responses": read_responses,
    "gemini": read_gemini,
    "bedrock": read_bedrock,
    "ollama": read_ollama,
}


@pytest.mark.parametrize("dialect", wires.DIALECTS)
def test_an_sdk_reads_a_stream_as_ketch_does(model, dialect):
    model.script(FULL, FULL)
    reply = exchange.over_http(exchange.endpoint(dialect, url=model.url))
    thinking, text, calls = exchange.meaning(reply.message)
    usage, cached = reply.usage, reply.usage.cache_read_input_tokens
    if dialect == "ollama":
        calls, cached = [(None, name, arguments) for _, name, arguments in calls], None

    theirs = READERS[dialect](model.url, wires.MODELS[dialect])

    assert theirs == (thinking, text, calls, (usage.prompt_tokens, cached, usage.output_tokens))
    assert model.requests[0].path == model.last.path


# OpenAI's SDK hands a failed response over as one more event.
@pytest.mark.parametrize("dialect", [name for name in READERS if name != "openai-responses"])
def test_an_sdk_reads_the_servers_errors(model, dialect):
    model.script(HttpError(400, "Not so"), Reply("So far", fault="error"))
    for words in ("Not so", "Overloaded"):
        with pytest.raises(Exception, match=words) as caught:
            READERS[dialect](model.url, wires.MODELS[dialect])
        assert caught.type.__name__.endswith(("Error", "Exception"))
        assert caught.type.__module__ != "builtins"
