import msgspec
import pytest

from ketch.config.settings import Settings
from ketch.errors import UsageError
from ketch.llm.presets import Quirks, presets
from ketch.llm.routing import TIERS, NoProviderError, Router

# Nothing here makes a request.
URL = "http://127.0.0.1:9/v1"
ANTHROPIC, OPENAI = {"ANTHROPIC_API_KEY": "a"}, {"OPENAI_API_KEY": "o"}
ONE = {"providers": {"x": {"apiBase": URL}}}
TWO = {"providers": {"x": {"apiBase": URL}, "y": {"apiBase": URL, "type": "anthropic"}}}
SONNET, SOL = "anthropic/claude-sonnet-5-5", "openai/gpt-6.2-sol"


def resolve(name, settings, environ):
    return Router(msgspec.convert(settings, Settings), environ).resolve(name)


@pytest.mark.parametrize(
    ("name", "settings", "environ", "expected"),
    [
        (None, {}, ANTHROPIC | OPENAI, SONNET),
        (None, {}, OPENAI, SOL),
        (None, {"apiBaseUrl": "https://api.anthropic.com/"}, OPENAI, SOL),
        (None, {"providers": {"anthropic": {"apiKey": "$UNSET"}}}, OPENAI, SOL),
        (None, {"providers": {"anthropic": {"apiKey": "k"}}}, OPENAI, SONNET),
        (None, TWO, {}, "y/claude-sonnet-5-5"),
        ("y/opus", TWO, {}, "y/claude-opus-5-5"),
        ("x/org/model:7b", TWO, {}, "x/org/model:7b"),
        ("gpt-oss:20b", ONE, {}, "x/gpt-oss:20b"),
        ("qwen3", ONE, OPENAI, "x/qwen3"),
        ("qwen3", TWO | {"modelRouting": {"*": "x", "qwen*": "y"}}, {}, "y/qwen3"),
        ("gpt-4.1", TWO | {"modelRouting": {"gpt-*": "x"}}, OPENAI, "x/gpt-4.1"),
        ("gemini-2.5-pro", {}, OPENAI | {"GOOGLE_API_KEY": "g"}, "gemini/gemini-2.5-pro"),
        ("claude-opus-5-5", {}, {"OPENCODE_API_KEY": "k"}, "opencode-zen/claude-opus-5-5"),
        ("deepseek-r1:7b", ONE, {}, "x/deepseek-r1:7b"),
        ("us.amazon.nova-pro-v1:0", {}, {}, "bedrock/us.amazon.nova-pro-v1:0"),
        (None, {}, {"AZURE_OPENAI_API_KEY": "k", "XAI_API_KEY": "x"}, "xai/grok-4.7"),
        ("local/org/repo", {}, {}, "local/org/repo"),
    ],
)
def test_a_name_reaches_its_provider_and_again_on_resume(name, settings, environ, expected):
    endpoint = resolve(name, settings, environ)
    assert endpoint.name == expected
    assert resolve(endpoint.name, settings, environ) == endpoint


@pytest.mark.parametrize(
    ("name", "settings", "environ", "message"),
    [
        (None, {}, {}, "--model local"),
        (None, ONE, {}, "--model x/MODEL"),
        ("sonet", {}, ANTHROPIC, "Did you mean sonnet"),
        ("gpt-4.1", {}, ANTHROPIC, "Set OPENAI_API_KEY"),
        ("gpt-4.1", {}, {"GROQ_API_KEY": "g"}, "Set OPENAI_API_KEY"),
        (None, {}, {"AZURE_OPENAI_API_KEY": "k"}, "needs AZURE_OPENAI_ENDPOINT"),
        ("local@/org/repo", {}, {}, "no accounts"),
        ("openai@work", {}, OPENAI, "ketch auth login openai --account work"),
        ("m", {"modelRouting": {"*": "opnai"}}, {}, "Did you mean openai"),
        ("x/m", {"providers": {"x": {}}}, {}, "needs providers.x.apiBase"),
        ("x/m", {"providers": {"x": {"apiBase": URL, "apiKey": "$K"}}}, {}, "K, which is not set"),
        (None, {"apiBaseUrl": "htp://me:hush@h"}, {}, r"URL: htp://\*+@h"),
        (None, {"apiBaseUrl": "http://a b"}, {}, "not an http"),
        (None, {}, {"ANTHROPIC_API_KEY": "sk-…"}, "Copy it again"),
    ],
)
def test_a_name_that_leads_nowhere_says_what_to_set(name, settings, environ, message):
    with pytest.raises(UsageError, match=message):
        resolve(name, settings, environ)


def test_keys_and_urls_come_from_the_environment_or_the_settings():
    settings = {"apiBaseUrl": URL, "providers": {"anthropic": {"apiKey": "${K}"}}}
    endpoint = resolve(None, settings, {"K": " hush\r\n"})
    assert (endpoint.api_base, endpoint.key.value) == (URL, "hush")
    assert "hush" not in repr([endpoint, endpoint.key])
    moved = resolve(None, settings, {"K": "k", "ANTHROPIC_BASE_URL": f"{URL}/other/"})
    assert moved.api_base == f"{URL}/other"


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("openai/gpt-4.1", "max_completion_tokens"),
        ("openai/qwen3", "max_tokens"),
        ("x/gpt-6-luna", "max_completion_tokens"),
        ("x/qwen3", "max_tokens"),
    ],
)
def test_the_output_limit_is_named_as_the_model_expects(name, field):
    assert resolve(name, ONE, {"OPENAI_BASE_URL": URL}).quirks.limit_field == field


@pytest.mark.parametrize(
    ("name", "in_use", "settings", "expected"),
    [
        ("haiku", "groq", {}, "groq/openai/gpt-oss-20b"),
        ("opus", "gemini", {}, "gemini/gemini-4-argon"),
        ("haiku", "bedrock", {}, "bedrock/global.anthropic.claude-haiku-5-5"),
        ("fable", "groq", {}, "anthropic/claude-fable-5-2"),
        ("haiku", "x/qwen3", ONE, "x/qwen3"),
        ("opus", "ollama/qwen3:8b", {}, "ollama/qwen3:8b"),
        ("haiku", "local", {}, "local"),
        ("haiku", "y/opus", TWO, "y/claude-haiku-5-5"),
        ("haiku", "y/glm-5.3", TWO, "y/glm-5.3"),
        ("haiku", "openai/qwen3", {"providers": {"openai": {"apiBase": URL}}}, "openai/qwen3"),
        ("haiku", "groq", {"modelAliases": {"haiku": "gpt-4.1"}}, "openai/gpt-4.1"),
        ("groq/haiku", "groq", {"modelAliases": {"haiku": "gpt-4.1"}}, "groq/openai/gpt-oss-20b"),
        ("fast", "gemini", {"modelAliases": {"fast": "haiku"}}, "gemini/gemini-3.5-flash-lite"),
        ("opus", "gemini", {"modelAliases": {"opus": "a", "a": "opus"}}, "gemini/gemini-4-argon"),
        ("llama4", "ollama/qwen3", TWO, "ollama/llama4"),
        ("gpt-4.1", "groq", {}, "openai/gpt-4.1"),
    ],
)
def test_a_tier_is_taken_on_the_provider_in_use(name, in_use, settings, expected):
    environ = ANTHROPIC | OPENAI | {"GROQ_API_KEY": "g", "GEMINI_API_KEY": "g"}
    router = Router(msgspec.convert(settings, Settings), environ)
    assert router.resolve(name, router.resolve(in_use)).name == expected


@pytest.mark.parametrize(
    ("name", "environ", "kind", "base"),
    [
        (
            "azure",
            {"AZURE_OPENAI_ENDPOINT": "https://r.test/"},
            "openai-responses",
            "https://r.test/openai/v1",
        ),
        (
            "azure/mine",
            {"AZURE_OPENAI_ENDPOINT": "https://r.test/openai"},
            "openai",
            "https://r.test/openai/v1",
        ),
        (
            "azure/d",
            {"AZURE_OPENAI_ENDPOINT": "https://r.test/openai/deployments/d?api-version=1"},
            "openai",
            "https://r.test/openai/deployments/d?api-version=1",
        ),
        ("ollama/m", {"OLLAMA_HOST": "0.0.0.0"}, "ollama", "http://127.0.0.1:11434"),
        ("ollama/m", {"OLLAMA_HOST": ":7"}, "ollama", "http://127.0.0.1:7"),
        ("ollama/m", {"OLLAMA_HOST": "box:7"}, "ollama", "http://box:7"),
        ("vllm/m", {"VLLM_BASE_URL": "http://box:7"}, "openai", "http://box:7/v1"),
        ("vllm/m", {"VLLM_BASE_URL": "http://box:7/v1/"}, "openai", "http://box:7/v1"),
        (
            "opencode-go/gpt-6-luna",
            {},
            "openai-responses",
            "https://opencode.ai/inference/go/openai/v1",
        ),
        ("opencode-go/qwen4-max", {}, "anthropic", "https://opencode.ai/inference/go/anthropic/v1"),
        ("opencode-zen/gemini-4-neon", {}, "gemini", "https://opencode.ai/inference/google/v1beta"),
    ],
)
def test_an_address_is_completed_for_the_models_wire_format(name, environ, kind, base):
    keys = {"AZURE_OPENAI_API_KEY": "k", "OPENCODE_API_KEY": "k"}
    endpoint = resolve(name, {}, keys | environ)
    assert (endpoint.type, endpoint.api_base) == (kind, base)


def test_a_vendors_key_goes_to_no_other_provider_of_its_wire_format():
    settings = {
        "providers": {
            kind: {"type": kind[1:], "apiBase": URL}
            for kind in ("_gemini", "_anthropic", "_openai")
        }
    }
    environ = ANTHROPIC | OPENAI | {"GEMINI_API_KEY": "g"}
    assert not any(resolve(f"{name}/m", settings, environ).key for name in settings["providers"])


def test_aws_credentials_alone_do_not_choose_bedrock():
    with pytest.raises(NoProviderError):
        resolve(None, {}, {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "s"})


def test_each_preset_is_whole():
    for name, preset in presets().items():
        assert set(TIERS) <= set(preset.tiers) or preset.is_self_hosted, name
        for route in preset.routes:
            msgspec.convert(route.quirks, Quirks)
