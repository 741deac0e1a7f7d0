"""The vendors' own types judge what ketch sends. Each SDK is imported only when it is needed."""

import base64
import json
import re
from functools import cache

import pytest
from support import exchange, typed, wires

pytestmark = pytest.mark.xdist_group("sdks")

# Ollama's server reads these. Its Python client has no names for them.
BEYOND_OLLAMAS_CLIENT = r"body\.(truncate|shift|messages\.\d+\.(tool_call_id|tool_calls\.\d+\.id))"
OTHER_MODELS = {
    "anthropic": ["claude-opus-4-6"],
    "openai": ["gpt-5.1"],
    "openai-responses": ["gpt-6-luna"],
    "gemini": ["gemini-2.5-flash"],
    "bedrock": ["us.anthropic.claude-opus-4-6-v1", "us.meta.llama4-scout-17b-instruct-v1:0"],
    "ollama": ["gpt-oss:20b"],
}


def judge_anthropic(body):
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    return typed.misfits(body, MessageCreateParamsStreaming)


def judge_chat(body):
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

    return typed.misfits(body, CompletionCreateParamsStreaming)


def judge_responses(body):
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    return typed.misfits(body, ResponseCreateParamsStreaming)


@cache
def gemini_request():
    import pydantic
    from google.genai import types

    return pydantic.create_model(
        "GenerateContentRequest",
        __config__={"extra": "forbid"},
        contents=list[types.Content],
        systemInstruction=types.Content,
        tools=list[types.Tool],
        generationConfig=types.GenerationConfig,
    )


def judge_gemini(body):
    try:
        gemini_request().model_validate_json(json.dumps(body))
    except (ValueError, UserWarning) as error:  # of an unknown enum value it only warns
        return [str(error)]
    return []


@cache
def converse_request():
    from botocore.session import Session

    service = Session().get_service_model("bedrock-runtime")
    return service.operation_model("ConverseStream").input_shape


def judge_bedrock(body):
    from botocore.validate import ParamValidator

    report = ParamValidator().validate({"modelId": "m", **body}, converse_request())
    if report.has_errors():
        return [report.generate_report()]
    for_claude = {"model": "m", "max_tokens": 1, "messages": [], "stream": True}
    for_claude |= body.get("additionalModelRequestFields", {})
    return [*broken_constraints(body, converse_request()), *judge_anthropic(for_claude)]


def broken_constraints(value, shape):
    """botocore leaves enums and patterns to the service."""
    if shape.type_name == "structure" and not shape.is_document_type:
        for name, member in value.items():
            yield from broken_constraints(member, shape.members[name])
    elif shape.type_name == "list":
        for item in value:
            yield from broken_constraints(item, shape.member)
    elif shape.type_name == "blob":
        base64.b64decode(value, validate=True)
    elif shape.type_name == "string":
        fits = re.fullmatch(shape.metadata.get("pattern", "(?s).*"), value)
        if not fits or value not in shape.metadata.get("enum", [value]):
            yield f"{shape.name}: {value}"


def judge_ollama(body):
    from ollama import Message, Options
    from ollama._types import ChatRequest

    try:
        # By itself, the request takes any mapping as a message or as options.
        kept = ChatRequest(**body).model_dump()
        kept["options"] = Options(**body["options"]).model_dump()
        messages = [Message(**{**each, "images": None}) for each in body["messages"]]
        kept["messages"] = [each.model_dump() for each in messages]
    except ValueError as error:
        return [str(error)]
    return [place for place in lost(body, kept) if not re.fullmatch(BEYOND_OLLAMAS_CLIENT, place)]


def lost(given, kept, path="body"):
    if isinstance(given, dict):
        for name, value in given.items():
            place = f"{path}.{name}"
            yield from lost(value, kept[name], place) if name in kept else [place]
    elif isinstance(given, list) and kept is not None:
        for at, item in enumerate(given):
            yield from lost(item, kept[at], f"{path}.{at}")


JUDGES = {
    "anthropic": judge_anthropic,
    "openai": judge_chat,
    "openai-responses": judge_responses,
    "gemini": judge_gemini,
    "bedrock": judge_bedrock,
    "ollama": judge_ollama,
}


def body_for(target, source=None):
    messages = exchange.conversation(source or target)
    return exchange.sent(target, *messages, cache_key="session").body


@pytest.mark.parametrize("dialect", wires.DIALECTS)
def test_requests_fit_the_vendors_types(dialect):
    for model in [None, *OTHER_MODELS[dialect]]:
        for mode in ("auto", "enabled", "disabled"):
            target = exchange.endpoint(dialect, model, thinkingMode=mode, effortLevel="max")
            assert JUDGES[dialect](body_for(target)) == [], (model, mode)


@pytest.mark.parametrize("dialect", wires.DIALECTS)
def test_another_vendors_history_fits_them_too(dialect):
    for source in wires.DIALECTS:
        body = body_for(exchange.endpoint(dialect), exchange.endpoint(source))
        assert JUDGES[dialect](body) == [], source


@pytest.mark.parametrize("dialect", wires.DIALECTS)
def test_a_judge_refuses_an_unknown_field_at_any_depth_and_a_wrong_type(dialect):
    body = body_for(exchange.endpoint(dialect))
    text = json.dumps(body)
    mistakes = [
        ('"role": "user"', '"role": "user", "unknown": 1'),
        ('"name": "Read"', '"name": "Read", "unknown": 1'),
        ('"role": "user"', '"role": 7'),
    ]
    assert JUDGES[dialect](body | {"unknown": 1})
    for right, wrong in mistakes:
        assert JUDGES[dialect](json.loads(text.replace(right, wrong, 1))), wrong


@pytest.mark.parametrize(
    ("dialect", "word"),
    [
        ("anthropic", "ephemeral"),
        ("openai", "system"),
        ("openai-responses", "input_text"),
        ("gemini", "HIGH"),
        ("bedrock", "png"),
        ("ollama", "object"),
    ],
)
def test_a_judge_refuses_a_word_that_is_not_among_the_choices(dialect, word):
    text = json.dumps(body_for(exchange.endpoint(dialect, effortLevel="high")))
    assert JUDGES[dialect](json.loads(text.replace(f'"{word}"', '"unknown"')))
