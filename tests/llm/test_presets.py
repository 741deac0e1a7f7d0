"""A new user sets one variable. A proxy on loopback stands in for every vendor's host."""

import ssl
from contextlib import closing

import pytest
import trustme
from support.driver import Driver
from support.model import KEY, ScriptedModel, call
from support.raw import serving, tunnel_to

from ketch.llm.presets import presets

CHAT = "/chat/completions"
EXPECTED = {
    "ANTHROPIC_API_KEY": ("api.anthropic.com/v1/messages", "anthropic/claude-sonnet-5-5"),
    "OPENAI_API_KEY": ("api.openai.com/v1/responses", "openai/gpt-6.2-sol"),
    "GEMINI_API_KEY": (
        "generativelanguage.googleapis.com/v1beta/models/gemini-4-hydrogen:streamGenerateContent?alt=sse",
        "gemini/gemini-4-hydrogen",
    ),
    "AZURE_OPENAI_API_KEY": ("mine.openai.azure.com/openai/v1/responses", "azure/gpt-6.2-sol"),
    "AWS_BEARER_TOKEN_BEDROCK": (
        "bedrock-runtime.us-east-1.amazonaws.com/model/global.anthropic.claude-sonnet-5-5/converse-stream",
        "bedrock/global.anthropic.claude-sonnet-5-5",
    ),
    "GROQ_API_KEY": (f"api.groq.com/openai/v1{CHAT}", "groq/openai/gpt-oss-120b"),
    "MISTRAL_API_KEY": (f"api.mistral.ai/v1{CHAT}", "mistral/mistral-large-4"),
    "DEEPSEEK_API_KEY": (f"api.deepseek.com{CHAT}", "deepseek/deepseek-v4-pro"),
    "OPENROUTER_API_KEY": (f"openrouter.ai/api/v1{CHAT}", "openrouter/anthropic/claude-sonnet-5.5"),
    "XAI_API_KEY": ("api.x.ai/v1/responses", "xai/grok-4.7"),
    "TOGETHER_API_KEY": (f"api.together.ai/v1{CHAT}", "together/zai-org/GLM-5.3"),
    "OPENCODE_API_KEY": (
        "opencode.ai/inference/anthropic/v1/messages",
        "opencode-zen/claude-sonnet-5-5",
    ),
    "OPENCODE_GO_API_KEY": (f"opencode.ai/inference/go/openai/v1{CHAT}", "opencode-go/glm-5.3"),
}


@pytest.fixture(scope="module")
def certificates():
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    hosts = {url.partition("/")[0] for url, _name in EXPECTED.values()}
    authority.issue_cert(*hosts).configure_cert(context)
    return authority.cert_pem.bytes(), context


@pytest.fixture
def newcomer(certificates, project, tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_bytes(certificates[0])
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with (
        closing(ScriptedModel(tls=certificates[1])) as model,
        serving(tunnel_to(model.url, [])) as proxy,
    ):
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        yield Driver(project, tmp_path / "home", model)
    assert model.refusals == []


@pytest.mark.parametrize("variable", EXPECTED)
def test_one_key_variable_is_enough(newcomer, monkeypatch, variable):
    monkeypatch.setenv(variable, KEY)
    if "AZURE" in variable:  # each customer has an address of their own
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com")

    started, *_, result = newcomer.turn(call("Bash", command=f"echo [${variable}]"), "Done.")

    request = newcomer.model.last
    assert (request.headers["host"] + request.path, started.model) == EXPECTED[variable]
    assert (result.result, request.results[0].strip()) == ("Done.", "[]")
    if "OPENCODE" in variable:
        assert (request.headers["x-opencode-session"], result.total_cost_usd) == (
            result.session_id,
            None,
        )
    else:
        assert result.total_cost_usd > 0


def test_every_preset_that_takes_a_key_is_among_them():
    keyed = {name for name, preset in presets().items() if not preset.is_self_hosted}
    assert {name.partition("/")[0] for _url, name in EXPECTED.values()} == keyed
    assert set(presets()) - keyed == {"ollama", "vllm", "llamacpp", "lmstudio"}
