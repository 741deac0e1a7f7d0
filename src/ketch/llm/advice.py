"""One message for a request that failed for good: what happened, and the cure."""

import re

from ketch.config.report import without_secrets
from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import LONGEST_WAIT_SECONDS, NEEDS_FLAG, Cause, ModelError
from ketch.text import counted


def explained(error: ModelError, endpoint: Endpoint, attempts: int) -> str:
    cure = _cure(error, endpoint, attempts)
    return f"{endpoint.provider}: {error}. {cure}".rstrip()


def _cure(error: ModelError, endpoint: Endpoint, attempts: int) -> str:
    base = without_secrets(endpoint.api_base)
    if error.cause is Cause.BAD_KEY:
        return _key_cure(endpoint)
    if error.is_page and error.cause is not Cause.OVERFLOW:
        return f"Check the base URL ({base}) and any proxy, or try again later."
    match error.cause:
        case Cause.NO_MONEY:
            return "The quota or credit is used up. Add some with the provider, or change --model."
        case Cause.NO_MODEL:
            return _model_cure(endpoint, base)
        case Cause.UNREACHABLE if endpoint.preset.start_hint:
            return f"Start the server (`{endpoint.preset.start_hint}`), or check its URL ({base})."
        case Cause.UNREACHABLE:
            return f"Check the base URL ({base}), the network and any proxy."
        case Cause.TRANSIENT:
            return _waiting_cure(error, attempts)
    if re.search(NEEDS_FLAG, str(error)):
        return "Start the server again with that flag."
    if error.status == 403:
        return f"Check that this account may use {endpoint.model or 'the API'}."
    return "Pick a model that can call tools." if "support tools" in str(error) else ""


def _waiting_cure(error: ModelError, attempts: int) -> str:
    if (error.retry_after or 0) > LONGEST_WAIT_SECONDS:
        return f"It asks to wait {(error.retry_after or 0) / 60:.0f} minutes; --continue then."
    if not attempts:
        return "Try again later."
    return f"Gave up after {counted(attempts, 'attempt')}; --continue picks up from here."


def _key_cure(endpoint: Endpoint) -> str:
    login = f"`ketch auth login {endpoint.provider}`"
    if endpoint.key:
        return f"Check the key in {endpoint.key.source}, or run {login}."
    if endpoint.type == "bedrock":
        return f"Renew your AWS credentials, or set {endpoint.key.source}."
    return f"It needs a key. Set {endpoint.key.source}, or run {login}."


def _model_cure(endpoint: Endpoint, base: str) -> str:
    if not endpoint.model:
        return f"Check the base URL ({base})."
    cure = f"Check the model's name ({endpoint.model}) and the base URL."
    if endpoint.type == "ollama":
        return f"{cure} `ollama pull {endpoint.model}` fetches it."
    if endpoint.provider == "azure":
        return f"{cure} On Azure the name is your deployment's: --model azure/NAME."
    return f"{cure} `ketch models {endpoint.provider}` lists them."
