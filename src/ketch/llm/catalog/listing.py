"""Ask a provider which models it has."""

import asyncio
import math
import re
from collections.abc import Callable
from typing import Any

import msgspec

from ketch.llm.adapters import wire
from ketch.llm.adapters.ollama import USUAL_WINDOW
from ketch.llm.adapters.wire import HttpRequest, Json
from ketch.llm.catalog.facts import Listed, Prices
from ketch.llm.client import ModelClient
from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import Cause, ModelError

_PATHS = {
    "anthropic": ("/v1/models?limit=1000", "/v1"),
    "openai": ("/models", "/chat/completions"),
    "openai-responses": ("/models", "/responses"),
    "gemini": ("/models?pageSize=1000", ""),
    "bedrock": ("/inference-profiles?maxResults=1000", ""),
    "ollama": ("/api/tags", "/v1"),
}
_LISTS = ("data", "models", "inferenceProfileSummaries")
_IDS = ("id", "inferenceProfileId", "name")
_WINDOWS = (
    *("loaded_context_length", "max_model_len", "meta.n_ctx", "max_input_tokens"),
    *("inputTokenLimit", "context_length", "context_window"),
)
_OUTPUT_LIMITS = (
    *("max_tokens", "outputTokenLimit", "max_completion_tokens"),
    "top_provider.max_completion_tokens",
)
_NOT_FOR_CHAT = r"embed|whisper|tts|transcribe|moderation|rerank|dall-e|image|realtime|-ocr|sora"


async def fetch(
    client: ModelClient, endpoint: Endpoint, seconds: float, about: str
) -> list[Listed]:
    document = _decoded(await client.fetch(endpoint, _list_request, seconds), endpoint)
    rows = document
    if isinstance(document, dict):
        rows = next((document[name] or [] for name in _LISTS if name in document), None)
    if not isinstance(rows, list):
        raise _no_list(endpoint)
    found = [_listed(row, endpoint) for row in rows if isinstance(row, dict) and _is_for_chat(row)]
    found = [model for model in found if model.id and model.id.isprintable()]
    if endpoint.type != "ollama":
        return found
    if about and endpoint.preset.is_self_hosted:  # whose list is never saved
        found = [model for model in found if model.is_named(about)]
    shown = await asyncio.gather(*(_shown(client, endpoint, model, seconds) for model in found))
    return [model for model in shown if model is not None]


def _list_request(endpoint: Endpoint) -> HttpRequest:
    own_path = endpoint.quirks.list_path
    url = wire.url_of(endpoint, *((own_path, "/v1") if own_path else _PATHS[endpoint.type]))
    if endpoint.type == "bedrock":
        url = url.replace("://bedrock-runtime.", "://bedrock.")
    return HttpRequest(url, wire.headers_of(endpoint), None)


def _decoded(data: bytes, endpoint: Endpoint) -> Any:
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise _no_list(endpoint) from error


def _no_list(endpoint: Endpoint) -> ModelError:
    problem = "the answer is no list of models. Check the base URL."
    return ModelError(f"{endpoint.provider}: {problem}", Cause.REFUSED)


def _is_for_chat(row: Json) -> bool:
    methods = row.get("supportedGenerationMethods")
    if isinstance(methods, list) and "generateContent" not in methods:
        return False
    # Before the last slash stands an owner or, from llama.cpp, the file's folder.
    name = _id_of(row).rpartition("/")[2]
    return row.get("lifecycle") != "retired" and not re.search(_NOT_FOR_CHAT, name)


def _id_of(row: Json) -> str:
    return next((row[name] for name in _IDS if isinstance(row.get(name), str)), "")


def _listed(row: Json, endpoint: Endpoint) -> Listed:
    # On a server of one's own, a model's largest window says nothing of the one that it was given.
    windows = _WINDOWS if endpoint.preset.is_self_hosted else (*_WINDOWS, "max_context_length")
    modalities = _at(row, "architecture.input_modalities")
    return Listed(
        id=_id_of(row).removeprefix("models/" if endpoint.type == "gemini" else ""),
        window=_count(row, windows),
        output_limit=_count(row, _OUTPUT_LIMITS),
        prices=_per_token_prices(row) or _per_million_prices(row),
        sees_images="image" in modalities if isinstance(modalities, list) else None,
    )


def _at(row: Any, path: str) -> Any:
    for name in path.split("."):
        row = row.get(name) if isinstance(row, dict) else None
    return row


def _count(row: Json, paths: tuple[str, ...]) -> int | None:
    values = (_at(row, path) for path in paths)
    return next((value for value in values if type(value) is int and 0 < value < 2**53), None)


def _price(row: Json, name: str, scale: float) -> float | None:
    try:
        price = round(float(_at(row, f"pricing.{name}")) * scale, 9)
    except (TypeError, ValueError, OverflowError):
        return None
    return price if 0 <= price < math.inf else None  # a router that picks a model says -1


def _per_token_prices(row: Json) -> Prices | None:
    """As OpenRouter gives them."""
    names = ("prompt", "completion", "input_cache_read", "input_cache_write")
    plain, output, read, write = (_price(row, name, 1e6) for name in names)
    if plain is None or output is None:
        return None
    return Prices(plain, output, plain if read is None else read, write or plain)


def _per_million_prices(row: Json) -> Prices | None:
    """As Together gives them. Its 0 means that a model is billed by the hour."""
    plain, output, read = (_price(row, name, 1) for name in ("input", "output", "cached_input"))
    return Prices(plain, output, read or plain, plain) if plain and output else None


async def _shown(
    client: ModelClient, endpoint: Endpoint, model: Listed, seconds: float
) -> Listed | None:
    """Ollama tells a model's window and abilities only when asked. None if it cannot chat."""
    try:
        data = await client.fetch(endpoint, _show_request(model.id), seconds)
        shown = _decoded(data, endpoint)
    except ModelError:
        return model  # one damaged model must not hide the others
    window, abilities = _window_to_ask_for(shown), _at(shown, "capabilities")
    if not isinstance(abilities, list):
        return Listed(model.id, window)
    if "embedding" in abilities and "completion" not in abilities:
        return None
    thinks, sees, calls = (name in abilities for name in ("thinking", "vision", "tools"))
    return Listed(model.id, window, thinks=thinks, sees_images=sees, calls_tools=calls)


def _window_to_ask_for(shown: Any) -> int:
    """The Modelfile's, if it sets one. The server silently cuts it to the model's largest."""
    info = _at(shown, "model_info")
    info = info if isinstance(info, dict) else {}
    largest = _count({"n": info.get(f"{info.get('general.architecture')}.context_length")}, ("n",))
    # It prints a million and more with an exponent.
    given = re.search(
        r"(?m)^num_ctx +([1-9]\d{0,8}(\.\d+)?(e\+0\d)?)$", str(_at(shown, "parameters"))
    )
    wanted = int(float(given[1])) if given else USUAL_WINDOW
    return min(wanted, largest or wanted)


def _show_request(model: str) -> Callable[[Endpoint], HttpRequest]:
    def build(endpoint: Endpoint) -> HttpRequest:
        url = wire.url_of(endpoint, "/api/show", shed="/v1")
        return HttpRequest(url, wire.headers_of(endpoint), msgspec.json.encode({"model": model}))

    return build
