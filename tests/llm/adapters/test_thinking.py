"""thinkingMode, budgetTokens and effortLevel, as each model's own controls."""

import itertools

import msgspec
import pytest
from support import exchange

from ketch.llm.reasoning import EFFORTS, Wish

ADAPTIVE = {"thinking": {"type": "adaptive", "display": "summarized"}}
ENCRYPTED = {"include": ["reasoning.encrypted_content"]}
FIELDS = (
    *("thinking", "output_config", "reasoning", "reasoning_effort", "include", "think"),
    *("chat_template_kwargs", "includeThoughts", "thinkingBudget", "thinkingLevel"),
)
CLAUDES = [
    *("claude-3-5-haiku-20241022", "claude-sonnet-4-20250514", "claude-haiku-4-5"),
    *("claude-opus-4-5", "claude-sonnet-4-6", "claude-opus-4-6", "claude-opus-4-7"),
    *("claude-sonnet-5", "claude-opus-5", "claude-haiku-5-5", "claude-sonnet-5-5"),
    *("claude-opus-5-5", "claude-opus-5-6", "claude-fable-5-2"),
]
GPTS = ["gpt-4.1", "o3", "gpt-5", "gpt-5.1", "gpt-5.2", "gpt-5.4", "gpt-6-luna", "gpt-6.3-astra"]
MODELS = {
    "anthropic": CLAUDES,
    "bedrock": [f"us.anthropic.{name}-v1:0" for name in CLAUDES],
    "openai": GPTS,
    "openai-responses": GPTS,
    "gemini": [
        *("gemini-2.0-flash", "gemini-2.5-flash", "gemini-2.5-pro"),
        *("gemini-3.5-flash-lite", "gemini-4-hydrogen", "gemini-4-argon"),
    ],
    "ollama": ["llama3.2", "gpt-oss:20b", "qwen3:8b"],
}


def effort(level):
    return {"output_config": {"effort": level}}


def budget(tokens):
    return {"thinking": {"type": "enabled", "budget_tokens": tokens}}


def summarised(**fields):
    return {"reasoning": {**fields, "summary": "auto"}, **ENCRYPTED}


def thoughts(**fields):
    return {"includeThoughts": True, **fields}


# The provider and model, the wish as "mode [effort or budget]", and what is sent.
TABLE = [
    ("anthropic/claude-sonnet-5-5", "auto", ADAPTIVE),
    ("anthropic/claude-sonnet-5-5", "auto max", ADAPTIVE | effort("max")),
    ("anthropic/claude-sonnet-5-5", "enabled 5000", ADAPTIVE),
    ("anthropic/claude-sonnet-5-5", "disabled", {"thinking": {"type": "between_tools"}}),
    ("anthropic/claude-opus-5-5", "disabled", ADAPTIVE | effort("low")),
    (
        "anthropic/claude-opus-4-7",
        "disabled max",
        {"thinking": {"type": "disabled"}} | effort("high"),
    ),
    ("anthropic/claude-opus-4-6", "auto xhigh", ADAPTIVE | effort("high")),
    ("anthropic/claude-opus-4-6", "enabled 5000", budget(5000)),
    ("anthropic/claude-haiku-4-5", "auto high", {}),
    ("anthropic/claude-haiku-4-5", "enabled 10", budget(1024)),
    ("anthropic/claude-haiku-4-5", "enabled 99000", budget(30_976)),
    ("bedrock/global.anthropic.claude-opus-5-5", "auto high", ADAPTIVE | effort("high")),
    ("bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", "enabled 5000", budget(5000)),
    ("bedrock/us.amazon.nova-pro-v1:0", "enabled high", {}),
    ("opencode-go/qwen3.8-flash", "enabled high", {}),
    ("openai/gpt-6.2-sol", "auto", summarised()),
    ("openai/gpt-6.2-sol", "auto max", summarised(effort="max")),
    ("openai/gpt-6.2-sol", "disabled", summarised(effort="low")),
    ("openai/gpt-6-luna", "disabled", {"reasoning": {"effort": "none"}}),
    ("openai/gpt-5.1", "enabled", summarised(effort="medium")),
    ("openai/o3", "auto max", summarised(effort="high")),
    ("openai/gpt-4.1", "enabled high", {}),
    ("xai/grok-4.7", "auto max", summarised(effort="xhigh")),
    ("xai/grok-build-0.1", "auto high", summarised()),
    ("xai/deepseek-flash", "disabled high", {}),
    ("gemini/gemini-4-hydrogen", "auto", thoughts()),
    ("gemini/gemini-4-hydrogen", "auto max", thoughts(thinkingLevel="XHIGH")),
    ("gemini/gemini-3.5-flash-lite", "disabled", thoughts(thinkingLevel="LOW")),
    ("gemini/gemini-2.5-flash", "disabled", {"thinkingBudget": 0}),
    ("gemini/gemini-2.5-flash", "auto max", thoughts(thinkingBudget=24_576)),
    ("gemini/gemini-2.5-pro", "enabled 5000", thoughts(thinkingBudget=5000)),
    ("gemini/gemini-2.0-flash", "enabled high", {}),
    ("ollama/gpt-oss:20b", "auto max", {"think": "high"}),
    ("ollama/gpt-oss:20b", "auto", {"think": True}),
    ("ollama/llama3.2", "enabled high", {}),
    ("groq/openai/gpt-oss-120b", "auto high", {"reasoning_effort": "high"}),
    ("groq/llama-3.3-70b-versatile", "auto high", {}),
    ("mistral/mistral-small-2603", "disabled", {"reasoning_effort": "none"}),
    ("gateway/gpt-5.4", "auto high", {"reasoning_effort": "none"}),
    ("deepseek/deepseek-v4-pro", "auto", {}),
    ("deepseek/deepseek-v4-pro", "auto low", {"reasoning_effort": "high"}),
    ("deepseek/deepseek-v4-pro", "disabled max", {"thinking": {"type": "disabled"}}),
    ("deepseek/deepseek-v4-pro", "enabled", {"thinking": {"type": "enabled"}}),
    ("openrouter/anthropic/claude-opus-5.5", "auto", {"reasoning": {"enabled": True}}),
    ("openrouter/anthropic/claude-opus-5.5", "disabled", {"reasoning": {"effort": "low"}}),
    ("openrouter/anthropic/claude-haiku-4.5", "enabled 5000", {"reasoning": {"max_tokens": 5000}}),
    ("openrouter/anthropic/claude-haiku-4.5", "disabled", {"reasoning": {"enabled": False}}),
    ("openrouter/a/unknown", "auto max", {"reasoning": {"effort": "high"}}),
    ("together/a/unknown", "auto high", {}),
    ("together/a/unknown", "disabled", {"reasoning": {"enabled": False}}),
    ("vllm/qwen3", "auto", {}),
    ("vllm/qwen3", "disabled", {"chat_template_kwargs": {"enable_thinking": False}}),
    ("llamacpp/qwen3", "enabled", {"chat_template_kwargs": {"enable_thinking": True}}),
    ("opencode-go/glm-5.3", "enabled high", {}),
]


def controls_in(body):
    body = body | body.get("additionalModelRequestFields", {})
    body |= body.get("generationConfig", {}).get("thinkingConfig", {})
    return {name: body[name] for name in FIELDS if name in body}


def settings_for(wish):
    mode, _, amount = wish.partition(" ")
    if amount.isdigit():
        return {"thinkingMode": mode, "budgetTokens": int(amount)}
    return {"thinkingMode": mode, "effortLevel": amount or None}


@pytest.mark.parametrize("provider", sorted({name.partition("/")[0] for name, _, _ in TABLE}))
def test_a_wish_becomes_the_models_own_controls(provider):
    for name, wish, expected in TABLE:
        if name.startswith(f"{provider}/"):
            model = name.partition("/")[2]
            target = exchange.preset_endpoint(provider, model, **settings_for(wish))
            assert controls_in(exchange.sent(target).body) == expected, (name, wish)


@pytest.mark.parametrize("dialect", MODELS)
def test_no_wish_is_sent_to_a_model_that_would_refuse_it(dialect):
    wishes = [Wish("enabled", 1), Wish("enabled", 10**6)]
    for mode, level in itertools.product(["auto", "enabled", "disabled"], [None, *EFFORTS]):
        wishes.append(Wish(mode, effort=level))
    for model in MODELS[dialect]:
        target = exchange.endpoint(dialect, model)
        for wish, limit in [*itertools.product(wishes, [64_000]), (Wish("enabled"), 1024)]:
            wishing = msgspec.structs.replace(target, wish=wish)
            assert exchange.sent(wishing, max_output_tokens=limit).model == model


def test_a_control_that_is_refused_after_all_is_left_out_from_then_on(model):
    overrides = {"claude-haiku-4-5": {"efforts": ["high"]}}
    target = exchange.endpoint(
        "anthropic", "claude-haiku-4-5", model.url, models=overrides, effortLevel="high"
    )
    model.script("ok")

    assert exchange.over_http(target).message.text == "ok"

    assert [controls_in(each.body) for each in model.requests] == [effort("high"), {}]
    assert "effort parameter" in model.refusals.pop()
