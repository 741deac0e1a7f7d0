"""From no model to one that works: the same steps for `ketch auth login` and for /connect."""

import asyncio
from typing import Literal

from ketch.config import editing
from ketch.config.paths import make_private_folder
from ketch.features.models import browser_sign_in
from ketch.features.models.dialogue import Dialogue, GaveUpError, Option
from ketch.features.models.keyring import BadKeyError, Keyring, account_of
from ketch.features.models.overview import Overview
from ketch.llm.catalog.facts import Listed
from ketch.llm.credentials import DEFAULT_ACCOUNT
from ketch.llm.endpoint import Endpoint
from ketch.llm.failures import Cause, ModelError
from ketch.llm.providers import require_url
from ketch.llm.routing import LOCAL

Way = Literal["key", "browser", "as it is"]
Reached = tuple[Endpoint, list[Listed]]
_LOCAL = Option(LOCAL, "small, runs here, 6 GB to fetch")
# So that it shows without scrolling.
_LOCAL_PLACE = 3


class Walkthrough:
    def __init__(
        self, keyring: Keyring, dialogue: Dialogue, account: str = DEFAULT_ACCOUNT
    ) -> None:
        self._keyring = keyring
        self._dialogue = dialogue
        self._account = account

    async def run(self, provider: str = "") -> str | None:
        """The model that is now the default, or None if the person picked none."""
        provider = provider or await self._dialogue.choose("Connect a model", self._providers())
        model = LOCAL if provider == LOCAL else await self._pick(*await self._reach(provider))
        if model is not None:
            await asyncio.to_thread(self._make_default, model)
        return model

    def _providers(self) -> list[Option]:
        providers, options = self._keyring.router.providers, []
        usable = providers.usable()
        for name in providers.names:
            preset = providers.preset(name)
            kind = "your own server" if preset.is_self_hosted else ""
            notes = [preset.label, kind, "set up" if name in usable else ""]
            options.append(Option(name, " · ".join(filter(None, notes))))
        options.insert(_LOCAL_PLACE, _LOCAL)
        return options

    async def _reach(self, provider: str) -> Reached:
        self._keyring.router.providers.require_known(provider)
        way = await self._way_in(provider)
        if way == "browser":
            return await self._by_browser(provider)
        if way == "as it is":
            endpoint = self._keyring.router.endpoint(provider)
            self._dialogue.show_wait(f"Asking {provider} for its models.")
            try:
                return endpoint, await self._keyring.check(endpoint)
            except ModelError as error:
                if error.cause is not Cause.BAD_KEY or not endpoint.preset.is_self_hosted:
                    raise
        return await self._by_key(provider)

    async def _way_in(self, provider: str) -> Way:
        router, key = self._keyring.router, self._keyring.usual_key(provider)
        preset = router.providers.preset(provider)
        ways: dict[str, Way] = (
            {"Sign in with the browser": "browser"} if preset.has_browser_sign_in else {}
        )
        ways["Enter a key"] = "key"
        if self._account == DEFAULT_ACCOUNT:
            if key:
                ways[f"Use the key in {key.source}"] = "as it is"
            elif preset.is_self_hosted:
                return "as it is"
            elif preset.type == "bedrock":
                ways["Use my AWS credentials"] = "as it is"
            elif not preset.key_variables:
                ways["It needs no key"] = "as it is"
        if len(ways) == 1:
            return "key"
        return ways[await self._dialogue.choose(f"Connect {provider}", list(map(Option, ways)))]

    async def _by_key(self, provider: str) -> Reached:
        providers, base = self._keyring.router.providers, ""
        if not providers.preset(provider).api_base and not providers.moved_base(provider):
            example = "Its endpoint, as in https://NAME.openai.azure.com"
            base = await self._dialogue.ask(f"Address of {provider}", example)
            require_url(base, provider)
        remark = "It is not shown, and is checked before it is kept."
        while True:
            key = await self._dialogue.ask(f"Key for {provider}", remark, is_secret=True)
            try:
                account = account_of(key, base)
                self._dialogue.show_wait("Checking the key.")
                models = await self._keyring.check_new(provider, account)
            except BadKeyError as error:
                remark = str(error)
                continue
            endpoint = await self._keyring.keep(provider, self._account, account)
            self._dialogue.say(self._keyring.outcome(endpoint))
            return endpoint, models

    async def _by_browser(self, provider: str) -> Reached:
        keyring = self._keyring
        key = await browser_sign_in.key_from(
            keyring.router.endpoint(provider), keyring.client, self._dialogue
        )
        # Kept at once, as it cannot be had again.
        endpoint = await keyring.keep(provider, self._account, account_of(key))
        self._dialogue.say(keyring.outcome(endpoint))
        return endpoint, await keyring.catalog.refresh(endpoint)

    async def _pick(self, endpoint: Endpoint, models: list[Listed]) -> str | None:
        overview = Overview(self._keyring.router, self._keyring.catalog)
        offers = await asyncio.to_thread(overview.offers, endpoint, models)
        options = [Option(offer.id, offer.summary()) for offer in offers]
        try:
            chosen = await self._dialogue.choose(
                f"Which model of {endpoint.provider}?", options, True
            )
        except GaveUpError:
            return None
        return f"{endpoint.source}/{chosen}"

    def _make_default(self, model: str) -> None:
        config = self._keyring.config
        make_private_folder(config.paths.home)
        file = "local.json" if "home local" in config.origins(("model",)) else "settings.json"
        editing.set_value(config.paths.home / file, ("model",), model)
