"""Settings with one custom provider for each wire format, all at the scripted server."""

from support.model import KEY

MODELS = {
    "anthropic": "claude-sonnet-5-5",
    "openai": "gpt-4.1",
    "openai-responses": "gpt-6.2-sol",
    "gemini": "gemini-4-hydrogen",
    "bedrock": "global.anthropic.claude-sonnet-5-5",
    "ollama": "qwen3:8b",
}
DIALECTS = list(MODELS)
_PATHS = {"openai": "/v1", "openai-responses": "/v1", "gemini": "/v1beta"}


def provider(dialect):
    return f"{dialect}-wire"


def name(dialect, model=None):
    """What `--model` and `/model` take."""
    return f"{provider(dialect)}/{model or MODELS[dialect]}"


def settings(url):
    """Use it as `agent.settings(**wires.settings(model.url))`."""
    providers = {}
    for dialect in DIALECTS:
        key = {} if dialect == "ollama" else {"apiKey": KEY}
        region = {"region": "us-east-1"} if dialect == "bedrock" else {}
        base = url + _PATHS.get(dialect, "")
        providers[provider(dialect)] = {"type": dialect, "apiBase": base, **key, **region}
    return {"providers": providers}
