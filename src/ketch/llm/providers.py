"""Each provider's address and key, from its preset, the settings, the environment and logins."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

import msgspec

from ketch.config.report import without_secrets
from ketch.config.settings import ProviderSettings, ProviderType, Settings
from ketch.errors import UsageError
from ketch.llm.credentials import Account, Credentials, require_account
from ketch.llm.endpoint import Key
from ketch.llm.presets import Preset, Quirks, key_variables, presets
from ketch.text import did_you_mean

_UNKNOWN_SERVER = Preset(quirks=Quirks(writes_calls_as_text=True))


class Providers:
    def __init__(self, settings: Settings, environ: Mapping[str, str], stored: Credentials) -> None:
        self._settings = settings
        self._environ = environ
        self.stored = stored
        self.names = list(dict.fromkeys([*presets(), *settings.providers]))

    def require_known(self, name: str) -> None:
        if name not in self.names:
            hint = did_you_mean(name, self.names) or f" There are: {', '.join(self.names)}."
            raise UsageError(f"There is no provider {name}.{hint}")

    def configured(self, name: str) -> ProviderSettings:
        return self._settings.providers.get(name, ProviderSettings())

    def preset(self, name: str) -> Preset:
        if name in presets():
            return presets()[name]
        kind = self.configured(name).type or "openai"
        if kind in ("openai", "openai-responses"):
            return msgspec.structs.replace(_UNKNOWN_SERVER, type=kind)
        # Never the vendor's variables, or its key would go to another server.
        return msgspec.structs.replace(
            presets()[kind], label="", key_variables=[], base_variables=[], serves=[]
        )

    def usable(self) -> list[str]:
        """Those that are set up, and first those that have a key."""
        with_key = [name for name in self.names if self._has_key(name)]
        others = [n for n in self.names if self.moved_base(n) or n in self._settings.providers]
        complete = [n for n in with_key if self.preset(n).api_base or self.has_own_base(n)]
        return list(dict.fromkeys([*complete, *others, *with_key]))

    def is_open_ended(self, name: str) -> bool:
        """Whether it may have any model. A vendor's own API has only the vendor's."""
        preset = self.preset(name)
        is_moved = bool(preset.api_base and self.moved_base(name))
        return name not in presets() or preset.is_self_hosted or is_moved

    def has_own_base(self, name: str) -> bool:
        account = self._account(name, "")
        return bool(self.moved_base(name) or (account and account.api_base))

    def base(self, name: str, kind: ProviderType, account_name: str = "") -> str:
        preset, account = self.preset(name), self._account(name, account_name)
        stored = account.api_base if account else ""
        # A stored key goes with the address that it was given for.
        is_paired = stored and account and self.key(name, account_name).value == account.key
        base = stored if is_paired else self.moved_base(name) or preset.api_base or stored
        if not base:
            variable = "".join(f"{each} or " for each in preset.base_variables[:1])
            raise UsageError(f"The provider {name} needs {variable}providers.{name}.apiBase.")
        if preset.is_self_hosted:
            base = _completed(base, preset)
        require_url(base, name)
        root, mark, query = base.partition("?")
        path = preset.paths.get(kind, "")
        if not path or re.search(r"/v\d\w*$|/deployments/|/chat/completions$", root):
            return base
        return root.removesuffix(path.rpartition("/")[0]) + path + mark + query

    def region(self, name: str) -> str:
        from_environment = self._first_set(["AWS_REGION", "AWS_DEFAULT_REGION"])
        return self.configured(name).region or self._environ.get(from_environment, "")

    def key(self, name: str, account_name: str = "") -> Key:
        key = self._key(name, account_name or self.configured(name).account or "")
        return msgspec.structs.replace(key, value=checked_key(key.value, key.source))

    def all_keys(self) -> list[str]:
        """Every provider key that the settings, the environment or the logins hold."""
        literal = [key for key in self._written_keys() if not key_variable(key)]
        logins = self.stored.providers.values()
        stored = [account.key for each in logins for account in each.accounts.values()]
        from_environment = [self._environ.get(name, "") for name in self._key_variables()]
        return [key.strip() for key in (*literal, *stored, *from_environment)]

    def environment_without_keys(self) -> dict[str, str]:
        names = self._key_variables()
        return {name: value for name, value in self._environ.items() if name not in names}

    def _key(self, name: str, account_name: str) -> Key:
        configured, variables = self.configured(name), self.preset(name).key_variables
        setting = f"providers.{name}.apiKey"
        if not account_name:
            if variable := key_variable(configured.api_key or ""):
                if not self._environ.get(variable):
                    raise UsageError(f"{setting} reads ${variable}, which is not set.")
                return Key(self._environ[variable], variable)
            if configured.api_key is not None:
                return Key(configured.api_key, setting)
            if configured.api_key_command:
                return Key(source=f"{setting}Command", command=configured.api_key_command)
            if variable := self._first_set(variables):
                return Key(self._environ[variable], variable)
        if account := self._account(name, account_name):
            shown = account_name or self.stored.of(name).active
            return Key(account.key, f"the stored account {shown}", account=shown)
        return Key(source=" or ".join(variables) or setting)

    def _account(self, name: str, account_name: str) -> Account | None:
        if account_name:
            return require_account(self.stored, name, account_name)
        logins = self.stored.of(name)
        return logins.accounts.get(self.configured(name).account or logins.active)

    def _has_key(self, name: str) -> bool:
        try:
            return bool(self._key(name, self.configured(name).account or ""))
        except UsageError:
            return False  # it is reported if this provider is asked for

    def _written_keys(self) -> list[str]:
        keys = [provider.api_key for provider in self._settings.providers.values()]
        return [key or "" for key in (*keys, self._settings.fleet.api_key)]

    def _key_variables(self) -> set[str]:
        return key_variables() | {key_variable(key) or "" for key in self._written_keys()}

    def _first_set(self, variables: list[str]) -> str:
        return next((name for name in variables if self._environ.get(name, "").strip()), "")

    def moved_base(self, name: str) -> str | None:
        preset = self.preset(name)
        setting = self._settings.api_base_url if name == "anthropic" else None
        from_environment = self._environ.get(self._first_set(preset.base_variables))
        base = from_environment or self.configured(name).api_base or setting or ""
        base = base.strip().rstrip("/")
        return base if base not in ("", preset.api_base) else None


def _completed(base: str, preset: Preset) -> str:
    """OLLAMA_HOST also tells the server where to listen, so it is often just 0.0.0.0."""
    if "://" not in base:
        has_port = re.search(r":\d+(/|$)", base)
        base = base if has_port else f"{base}:{urlsplit(preset.api_base).port}"
        base = f"http://{base}"
    return re.sub(r"://(0\.0\.0\.0|\[::\])?(?=:\d|/|$)", "://127.0.0.1", base)


def require_url(base: str, provider: str) -> None:
    try:
        address = urlsplit(base)
        is_valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or re.search(r"[\s\ud800-\udfff]", base):
        shown = without_secrets(base)
        raise UsageError(f"The base URL for {provider} is not an http(s) URL: {shown}")


def checked_key(key: str, source: str) -> str:
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{source} holds characters that no key has. Copy it again.")
    return key


def key_variable(api_key: str) -> str | None:
    """The variable that "$NAME" or "${NAME}" refers to."""
    match = re.fullmatch(r"\$(\w+)|\$\{(\w+)\}", api_key)
    return (match[1] or match[2]) if match else None
