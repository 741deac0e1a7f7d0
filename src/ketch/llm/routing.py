"""From a model's name and the settings to an endpoint."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from ketch.config.settings import ModelSettings, ProviderSettings, ProviderType, Settings
from ketch.errors import UsageError
from ketch.llm import catalog
from ketch.llm.endpoint import Endpoint, Quirks
from ketch.text import did_you_mean

LOCAL = "local"
DEFAULT_TIER = "sonnet"
_LOCAL_INFO = catalog.ModelInfo(
    window=16_384, prices=[catalog.Prices(0, 0, 0, 0)], output_limit=2048, lean=True
)


class NoProviderError(UsageError):
    def __init__(self) -> None:
        super().__init__(
            "No model is set up. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, add a server under "
            "`providers` in the settings, or pass --model local to run a small model here."
        )


class Preset(msgspec.Struct, frozen=True):
    type: ProviderType = "openai"
    api_base: str = ""
    key_variable: str = ""
    base_variable: str = ""
    serves: list[str] = []
    tiers: dict[str, str] = {}
    quirks: Quirks = Quirks()


@cache
def presets() -> dict[str, Preset]:
    data = (Path(__file__).parent / "data" / "presets.json").read_bytes()
    return msgspec.json.decode(data, type=dict[str, Preset])


class Router:
    def __init__(self, settings: Settings, environ: Mapping[str, str]) -> None:
        self._settings = settings
        self._environ = environ

    def resolve(self, name: str | None) -> Endpoint:
        provider, model = self._split(name or DEFAULT_TIER)
        if provider == LOCAL and LOCAL not in self._settings.providers:
            # The embedded server's address is known once it has started.
            info = _LOCAL_INFO.overridden(self._overrides(provider, model))
            return Endpoint(LOCAL, model, "openai", info)
        preset = presets().get(provider, Preset())
        model = preset.tiers.get(model, model)
        if not model:
            raise UsageError(f"Name one of that provider's models: --model {provider}/MODEL.")
        api_base = self._base(provider)
        api_key, key_source = self._key(provider)
        if not api_key and api_base == preset.api_base:
            raise UsageError(f"{model} needs a key. Set {key_source}, or pick another --model.")
        return Endpoint(
            provider=provider,
            model=model,
            type=self._configured(provider).type or preset.type,
            info=catalog.look_up(model).overridden(self._overrides(provider, model)),
            api_base=api_base,
            api_key=api_key,
            key_source=key_source,
            quirks=preset.quirks,
        )

    def usable_providers(self) -> list[str]:
        with_key = [
            name
            for name, preset in presets().items()
            if self._environ.get(preset.key_variable) or self._moved_base(name)
        ]
        return list(dict.fromkeys([*with_key, *self._settings.providers]))

    def _split(self, name: str) -> tuple[str, str]:
        known = [LOCAL, *presets(), *self._settings.providers]
        head, _, rest = name.partition("/")
        if head in known:
            return head, rest or ("" if head not in presets() else DEFAULT_TIER)
        if any(name in preset.tiers for preset in presets().values()):
            name = self._tier_model(name)
        for pattern, provider in self._settings.model_routing.items():
            if fnmatchcase(name, pattern):
                if provider not in known:
                    raise UsageError(
                        f"modelRouting sends {pattern} to {provider}, which is not in `providers`."
                        + did_you_mean(provider, known)
                    )
                return provider, name
        return self._provider_for(name, known), name

    def _tier_model(self, tier: str) -> str:
        usable = self.usable_providers()
        for provider in usable:
            configured_type = self._configured(provider).type or ""
            preset = presets().get(provider)
            if preset is None and configured_type == "anthropic":
                preset = presets()["anthropic"]
            if preset and tier in preset.tiers:
                return preset.tiers[tier]
        if usable:
            raise UsageError(
                f"No provider that is set up has a {tier} tier. "
                f"Name a model with --model {usable[0]}/MODEL, or set `model`."
            )
        raise NoProviderError

    def _provider_for(self, model: str, known: list[str]) -> str:
        usable = self.usable_providers()
        for provider, preset in presets().items():
            if any(fnmatchcase(model, pattern) for pattern in preset.serves):
                alike = [name for name in usable if self._configured(name).type == preset.type]
                return alike[0] if alike and provider not in usable else provider
        # A vendor's own API would only answer that it has no such model.
        open_ended = [name for name in usable if name not in presets() or self._moved_base(name)]
        if len(open_ended) == 1:
            return open_ended[0]
        tiers = [tier for preset in presets().values() for tier in preset.tiers]
        raise UsageError(
            f"No provider is known for the model {model}."
            f"{did_you_mean(model.partition('/')[0], [*known, *tiers])} "
            "Write it as provider/model, or add it to `modelRouting`."
        )

    def _configured(self, provider: str) -> ProviderSettings:
        return self._settings.providers.get(provider, ProviderSettings())

    def _overrides(self, provider: str, model: str) -> ModelSettings:
        models = self._settings.models
        return models.get(f"{provider}/{model}") or models.get(model or provider, ModelSettings())

    def _moved_base(self, provider: str) -> str | None:
        variable = presets().get(provider, Preset()).base_variable
        setting = self._settings.api_base_url if provider == "anthropic" else None
        return self._environ.get(variable) or self._configured(provider).api_base or setting

    def _base(self, provider: str) -> str:
        base = self._moved_base(provider) or presets().get(provider, Preset()).api_base
        if not base:
            raise UsageError(f"The provider {provider} needs providers.{provider}.apiBase.")
        base = base.strip().rstrip("/")
        try:
            address = urlsplit(base)
            is_valid = (
                address.scheme in ("http", "https") and address.hostname and address.port != 0
            )
        except ValueError:
            is_valid = False
        if not is_valid:
            raise UsageError(f"The base URL for {provider} is not an http(s) URL: {base}")
        return base

    def _key(self, provider: str) -> tuple[str, str]:
        key = self._configured(provider).api_key
        source = f"providers.{provider}.apiKey"
        if key is None:
            source = presets().get(provider, Preset()).key_variable or source
            key = self._environ.get(source, "")
        elif variable := key_variable(key):
            if not self._environ.get(variable):
                raise UsageError(f"{source} reads ${variable}, which is not set.")
            key, source = self._environ[variable], variable
        key = key.strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{source} holds characters that no key has. Copy it again.")
        return key, source


def key_variable(api_key: str) -> str | None:
    """The variable that "$NAME" or "${NAME}" refers to."""
    match = re.fullmatch(r"\$(\w+)|\$\{(\w+)\}", api_key)
    return (match[1] or match[2]) if match else None
