import msgspec
import pytest

from ketch.config.settings import Settings
from ketch.errors import UsageError
from ketch.llm.messages import Usage
from ketch.llm.presets import presets
from ketch.llm.routing import Router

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
    assert (endpoint.api_base, endpoint.api_key) == (URL, "hush")
    assert "hush" not in repr(endpoint)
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
    ("name", "usage", "dollars"),
    [
        ("sonnet", Usage(1_000, 100, 10_000, 2_000), 0.002 + 0.001 + 0.001 + 0.005),
        ("haiku", Usage(100_000), 0.01),
        ("haiku", Usage(100_000, 0, 100_000), 0.055),
        ("gpt-4.1-2025-04-14", Usage(1_000_000), 2),
        ("x/priced", Usage(1_000_000, 1_000_000, 1_000_000), 5),
        ("x/unknown", Usage(1), None),
    ],
)
def test_cost_counts_each_kind_of_token_at_its_price(name, usage, dollars):
    settings = ONE | {"models": {"priced": {"inputPrice": 1, "outputPrice": 3}}}
    assert resolve(name, settings, ANTHROPIC | OPENAI).info.cost(usage) == pytest.approx(dollars)


def test_every_tier_has_a_price_and_a_window():
    for provider, preset in presets().items():
        for tier in preset.tiers:
            info = resolve(f"{provider}/{tier}", {}, ANTHROPIC | OPENAI).info
            assert info.prices and info.window
