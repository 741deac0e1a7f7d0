"""Where each provider's key comes from. No part of a key is in here."""

import asyncio

import msgspec

from ketch.errors import KetchError
from ketch.features.models.keyring import Keyring
from ketch.text import columns


class Login(msgspec.Struct):
    provider: str
    account: str | None
    source: str = ""
    is_in_use: bool = True
    is_checked: bool = False
    problem: str | None = None


async def of(keyring: Keyring, is_checked: bool) -> list[Login]:
    providers = keyring.router.providers
    wanted: list[tuple[str, str]] = []
    for provider in dict.fromkeys([*providers.usable(), *providers.stored.providers]):
        if not keyring.usual_key(provider).account and provider in providers.names:
            wanted.append((provider, ""))
        wanted += [(provider, account) for account in providers.stored.of(provider).accounts]
    return await asyncio.gather(*(_login(keyring, *each, is_checked) for each in wanted))


async def _login(keyring: Keyring, provider: str, account: str, is_checked: bool) -> Login:
    is_in_use = keyring.usual_key(provider).account == account
    login = Login(provider, account or None, is_in_use=is_in_use, is_checked=is_checked)
    try:
        key = keyring.router.providers.key(provider, account)
        keyless = "AWS credentials" if provider == "bedrock" else "no key"
        login.source = key.source if key else keyless
        endpoint = keyring.router.endpoint(provider, account=account)
        if is_checked:
            await keyring.check(endpoint)
    except KetchError as error:
        login.problem = str(error)
    return login


def table(logins: list[Login]) -> str:
    rows = [["Provider", "Key from", "State"]]
    for login in logins:
        states = ["in use" if login.is_in_use else "", "works" if login.is_checked else ""]
        state = login.problem or ", ".join(filter(None, states))
        name = f"{login.provider}@{login.account}" if login.account else login.provider
        rows.append([name, login.source, state])
    return columns(rows, left=3)
