"""From a model's name and the settings to an endpoint."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from ketch.config.report import without_password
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

    def serves_model(self, model: str) -> bool:
        return any(fnmatchcase(model, pattern) for pattern in self.serves)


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
        model = self._tiers(provider).get(model, model)
        if not model:
            raise UsageError(f"Name one of that provider's models: --model {provider}/MODEL.")
        api_base = self._base(provider)
        api_key, key_source = self._key(provider)
        if not api_key and api_base == preset.api_base:
            raise UsageError(f"{model} needs a key. Set {key_source}, or pick another --model.")
        info = catalog.look_up(model).overridden(self._overrides(provider, model))
        return Endpoint(
            provider=provider,
            model=model,
            type=self._type(provider),
            info=info,
            api_base=api_base,
            api_key=api_key,
            key_source=key_source,
            quirks=self._quirks(provider, model, info),
        )

    def keys(self) -> list[str]:
        """Every provider key that the settings or the environment hold."""
        written = [provider.api_key or "" for provider in self._settings.providers.values()]
        literal = [key for key in written if not key_variable(key)]
        return literal + [self._environ.get(name, "") for name in self._key_variables()]

    def environment_without_keys(self) -> dict[str, str]:
        names = self._key_variables()
        return {name: value for name, value in self._environ.items() if name not in names}

    def _key_variables(self) -> set[str]:
        written = [provider.api_key or "" for provider in self._settings.providers.values()]
        own = {preset.key_variable for preset in presets().values()}
        return own | {key_variable(key) or "" for key in written}

    def usable_providers(self) -> list[str]:
        """Those that are set up, and first those that have a key."""
        names = dict.fromkeys([*presets(), *self._settings.providers])
        with_key = [name for name in names if self._has_key(name)]
        others = [n for n in names if self._moved_base(n) or n in self._settings.providers]
        return list(dict.fromkeys([*with_key, *others]))

    def _split(self, name: str) -> tuple[str, str]:
        known = [LOCAL, *presets(), *self._settings.providers]
        head, _, rest = name.partition("/")
        if head in known:
            return head, rest or ("" if head not in presets() else DEFAULT_TIER)
        if any(name in preset.tiers for preset in presets().values()):
            name = self._tier_model(name)
        routes = self._settings.model_routing
        matching = [pattern for pattern in routes if fnmatchcase(name, pattern)]
        if not matching:
            return self._provider_for(name, known), name
        # The most specific wins, or a catch-all in a lower layer would hide every route above it.
        pattern = max(matching, key=lambda glob: len(glob.replace("*", "")))
        if routes[pattern] not in known:
            raise UsageError(
                f"modelRouting sends {pattern} to {routes[pattern]}, which is not in `providers`."
                + did_you_mean(routes[pattern], known)
            )
        return routes[pattern], name

    def _tier_model(self, tier: str) -> str:
        usable = self.usable_providers()
        for provider in usable:
            if tier in self._tiers(provider):
                return self._tiers(provider)[tier]
        if usable:
            raise UsageError(
                f"No provider that is set up has a {tier} tier. "
                f"Name a model with --model {usable[0]}/MODEL, or set `model`."
            )
        raise NoProviderError

    def _provider_for(self, model: str, known: list[str]) -> str:
        usable = self.usable_providers()
        for provider, preset in presets().items():
            if preset.serves_model(model):
                alike = [name for name in usable if self._type(name) == preset.type]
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

    def _type(self, provider: str) -> ProviderType:
        return self._configured(provider).type or presets().get(provider, Preset()).type

    def _tiers(self, provider: str) -> dict[str, str]:
        if provider not in presets() and self._type(provider) == "anthropic":
            return presets()["anthropic"].tiers
        return presets().get(provider, Preset()).tiers

    def _quirks(self, provider: str, model: str, info: catalog.ModelInfo) -> Quirks:
        """A vendor's quirks go with its own API and models, not with every server like it."""
        preset = presets().get(provider, Preset())
        if preset.serves_model(model) or (provider in presets() and not self._moved_base(provider)):
            return preset.quirks
        if info.thinking in ("built_in", "off_with_tools"):
            return Quirks(limit_field="max_completion_tokens")  # OpenAI's, behind a gateway
        return Quirks()

    def _has_key(self, provider: str) -> bool:
        key = self._configured(provider).api_key
        if key is None:
            return bool(self._environ.get(presets().get(provider, Preset()).key_variable))
        variable = key_variable(key)
        return bool(self._environ.get(variable) if variable else key)

    def _overrides(self, provider: str, model: str) -> ModelSettings:
        models = self._settings.models
        return models.get(f"{provider}/{model}") or models.get(model or provider, ModelSettings())

    def _moved_base(self, provider: str) -> str | None:
        preset = presets().get(provider, Preset())
        setting = self._settings.api_base_url if provider == "anthropic" else None
        base = self._environ.get(preset.base_variable) or self._configured(provider).api_base
        base = (base or setting or "").strip().rstrip("/")
        return base if base not in ("", preset.api_base) else None

    def _base(self, provider: str) -> str:
        base = self._moved_base(provider) or presets().get(provider, Preset()).api_base
        if not base:
            raise UsageError(f"The provider {provider} needs providers.{provider}.apiBase.")
        try:
            address = urlsplit(base)
            is_valid = (
                address.scheme in ("http", "https") and address.hostname and address.port != 0
            )
        except ValueError:
            is_valid = False
        if not is_valid or re.search(r"[\s\ud800-\udfff]", base):
            shown = without_password(base)
            raise UsageError(f"The base URL for {provider} is not an http(s) URL: {shown}")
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
