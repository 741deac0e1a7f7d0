"""From a model's name and the settings to an endpoint."""

import os
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase

import msgspec

from ketch.config.layers import Configuration
from ketch.config.settings import ModelSettings, ProviderType, Settings
from ketch.errors import UsageError
from ketch.llm import credentials
from ketch.llm.catalog import families
from ketch.llm.catalog.facts import FREE, ModelInfo
from ketch.llm.credentials import Credentials
from ketch.llm.endpoint import Endpoint
from ketch.llm.globs import matches_any
from ketch.llm.presets import Quirks, presets
from ketch.llm.providers import Providers
from ketch.llm.reasoning import Wish
from ketch.text import did_you_mean

LOCAL = "local"
TIERS = ("haiku", "sonnet", "opus")
DEFAULT_TIER = "sonnet"
_LOCAL_INFO = ModelInfo(window=16_384, prices=[FREE], output_limit=2048, lean=True)


class NoProviderError(UsageError):
    def __init__(self) -> None:
        super().__init__(
            "No model is set up. Run `ketch auth login`, set a key such as ANTHROPIC_API_KEY or "
            "OPENAI_API_KEY, or pass --model local to run a small model here."
        )


class Router:
    def __init__(
        self, settings: Settings, environ: Mapping[str, str], stored: Credentials | None = None
    ) -> None:
        self._settings = settings
        self.providers = Providers(settings, environ, stored or Credentials())

    @classmethod
    def of(cls, config: Configuration) -> "Router":
        """With the stored keys as they are now. It blocks."""
        return cls(config.settings, os.environ, credentials.load(config.paths))

    def resolve(self, name: str | None, in_use: Endpoint | None = None) -> Endpoint:
        """A tier is taken on the provider of `in_use`, as is an id that no vendor claims."""
        source, model = self._split(self._unaliased(name or DEFAULT_TIER), in_use)
        provider, _, account = source.partition("@")
        if provider == LOCAL and LOCAL not in self._settings.providers:
            if source != LOCAL:
                raise UsageError("The local model has no accounts.")
            # The embedded server's address is known once it has started.
            info = _LOCAL_INFO.overridden(self._overrides(provider, model))
            return Endpoint(LOCAL, model, "openai", info, is_described=True)
        preset = self.providers.preset(provider)
        if model in ("", *TIERS) and preset.is_self_hosted:
            model = ""  # the server is asked what it has
        elif not (model := preset.tiers.get(model or DEFAULT_TIER, model)):
            raise UsageError(f"Name one of that provider's models: --model {provider}/MODEL.")
        endpoint = self.endpoint(provider, model, account)
        if not endpoint.key and self.needs_key(provider):
            raise UsageError(
                f"{model} needs a key. Set {endpoint.key.source}, run "
                f"`ketch auth login {provider}`, or pick another --model."
            )
        return endpoint

    def endpoint(self, provider: str, model: str = "", account: str = "") -> Endpoint:
        """Without a model, it serves to ask the provider what it has."""
        preset, overrides = self.providers.preset(provider), self._overrides(provider, model)
        kind = self._type(provider, model)
        info = families.look_up(model) or ModelInfo(controls=preset.controls)
        return Endpoint(
            provider=provider,
            model=model,
            type=kind,
            info=info.overridden(overrides),
            api_base=self.providers.base(provider, kind, account),
            key=self.providers.key(provider, account),
            quirks=self._quirks(provider, model),
            wish=Wish.of(self._settings),
            account=account,
            region=self.providers.region(provider),
            preset=preset,
            overrides=overrides,
        )

    def named(self, source: Endpoint, model: str) -> Endpoint:
        """Another model of the same provider, with the same key."""
        return self.endpoint(source.provider, model, source.account)

    def needs_key(self, provider: str) -> bool:
        preset = self.providers.preset(provider)
        if preset.is_self_hosted or preset.type == "bedrock":
            return False
        has_no_one_address = provider in presets() and not preset.api_base
        return has_no_one_address or not self.providers.has_own_base(provider)

    def _unaliased(self, name: str) -> str:
        aliases = dict(self._settings.model_aliases)
        while name in aliases:
            name = aliases.pop(name)  # each once, so that a circle ends
        return name

    def _split(self, name: str, in_use: Endpoint | None) -> tuple[str, str]:
        known = [LOCAL, *self.providers.names]
        head, _, rest = name.partition("/")
        if head.partition("@")[0] in known:
            return head, rest
        source = None
        if any(name in preset.tiers for preset in presets().values()):
            source, name = self._tier(name, in_use)
            if in_use is not None and (source, name) == (in_use.source, in_use.model):
                return source, name
        routes = self._settings.model_routing
        matching = [pattern for pattern in routes if fnmatchcase(name, pattern)]
        if not matching:
            return source or self._provider_for(name, in_use), name
        # The most specific wins, or a catch-all in a lower layer would hide every route above it.
        pattern = max(matching, key=lambda glob: len(glob.replace("*", "")))
        if routes[pattern].partition("@")[0] not in known:
            raise UsageError(
                f"modelRouting sends {pattern} to {routes[pattern]}, which is not in `providers`."
                + did_you_mean(routes[pattern], known)
            )
        return routes[pattern], name

    def _tier(self, tier: str, in_use: Endpoint | None) -> tuple[str, str]:
        if in_use is not None:
            tiers = self._tiers_beside(in_use)
            if tier in tiers or tier in TIERS:
                return in_use.source, tiers.get(tier, in_use.model)
        usable = self.providers.usable()
        for provider in usable:
            if model := self.providers.preset(provider).tiers.get(tier):
                return provider, model
        for provider in usable:
            if self.providers.preset(provider).is_self_hosted and tier in TIERS:
                return provider, ""
        if usable:
            raise UsageError(
                f"No provider that is set up has a {tier} tier. "
                f"Name a model with --model {usable[0]}/MODEL, or set `model`."
            )
        raise NoProviderError

    def _tiers_beside(self, in_use: Endpoint) -> dict[str, str]:
        """A server that only borrows a vendor's wire format has none of the vendor's models."""
        if not in_use.preset.tiers or not self.providers.is_open_ended(in_use.provider):
            return in_use.preset.tiers
        serves = presets()[in_use.provider if in_use.provider in presets() else in_use.type].serves
        return in_use.preset.tiers if not serves or matches_any(in_use.model, serves) else {}

    def _provider_for(self, model: str, in_use: Endpoint | None) -> str:
        current = [in_use.provider] if in_use and in_use.api_base else []
        usable = list(dict.fromkeys([*current, *self.providers.usable()]))
        open_ended = [name for name in usable if self.providers.is_open_ended(name)]
        vendors = [name for name, preset in presets().items() if matches_any(model, preset.serves)]
        if vendors:
            wants_anthropic = vendors[0] == "anthropic"
            alike = [n for n in open_ended if (self._type(n) == "anthropic") == wants_anthropic]
            chosen = [*(name for name in usable if name in vendors), *alike, *vendors][0]
            return in_use.source if in_use and chosen == in_use.provider else chosen
        if in_use and in_use.provider in open_ended and "/" not in model:
            return in_use.source
        if len(open_ended) == 1:
            return open_ended[0]
        names = [LOCAL, *self.providers.names, *TIERS, *self._settings.model_aliases]
        raise UsageError(
            f"No provider is known for the model {model}."
            f"{did_you_mean(model.partition('/')[0], names)} "
            "Write it as provider/model, or add it to `modelRouting`. `ketch models` lists them."
        )

    def tiers(self, source: Endpoint) -> dict[str, str]:
        """The provider's model for each tier, unless an alias leads that tier elsewhere."""
        tiers = dict(source.preset.tiers)
        for tier in self._settings.model_aliases.keys() & TIERS:
            tiers.pop(tier, None)
            with suppress(UsageError):  # it is reported when that tier is asked for
                endpoint = self.resolve(tier, source)
                if endpoint.provider == source.provider:
                    tiers[tier] = endpoint.model
        return tiers

    def _type(self, provider: str, model: str = "") -> ProviderType:
        preset = self.providers.preset(provider)
        return self.providers.configured(provider).type or preset.route(model).type or preset.type

    def _quirks(self, provider: str, model: str) -> Quirks:
        preset = self.providers.preset(provider)
        changes = preset.route(model).quirks
        if provider not in presets() and presets()["openai"].route(model).type:
            changes = {"limit_field": "max_completion_tokens"}  # OpenAI's, behind a gateway
        return msgspec.structs.replace(preset.quirks, **changes)

    def _overrides(self, provider: str, model: str) -> ModelSettings:
        models = self._settings.models
        general = models.get(model or provider, ModelSettings())
        own = msgspec.structs.asdict(models.get(f"{provider}/{model}", general))
        return msgspec.structs.replace(general, **{k: v for k, v in own.items() if v is not None})
