"""credentials.json: the keys that `ketch auth login` keeps. Everything here blocks."""

import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from ketch.config import userfiles
from ketch.config.paths import Paths, absolute, make_private_folder
from ketch.config.safewrite import replace_content, write_lock
from ketch.errors import UsageError

VERSION = 1
DEFAULT_ACCOUNT = "default"


class Account(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    key: str
    # For a provider that has no one address.
    api_base: str = ""

    def __repr__(self) -> str:
        return "Account()"


class Logins(msgspec.Struct):
    accounts: dict[str, Account] = {}
    active: str = DEFAULT_ACCOUNT

    def __post_init__(self) -> None:
        if self.active not in self.accounts:  # as after an account was deleted by hand
            self.active = next(iter(self.accounts), DEFAULT_ACCOUNT)


class Credentials(msgspec.Struct):
    version: int = VERSION
    providers: dict[str, Logins] = {}

    def of(self, provider: str) -> Logins:
        return self.providers.get(provider, Logins())


def load(paths: Paths) -> Credentials:
    text = userfiles.read_text(paths.credentials) or ""
    try:
        stored = msgspec.json.decode(text, type=Credentials) if text.strip() else Credentials()
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise UsageError(
            f"{paths.credentials} is damaged ({error}). Fix it, or move it aside and log in again."
        ) from error
    if stored.version > VERSION:
        raise UsageError(f"{paths.credentials} was written by a newer ketch. Upgrade ketch.")
    return stored


def is_exposed(path: Path) -> bool:
    return path.exists() and bool(path.stat().st_mode & 0o077)


def require_account_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
        raise UsageError("An account's name is up to 64 letters, digits, dots and dashes.")


def save(paths: Paths, provider: str, name: str, account: Account) -> None:
    """Keep a key, and make its account the provider's active one."""
    require_account_name(name)

    def add(stored: Credentials) -> None:
        logins = stored.providers.setdefault(provider, Logins())
        logins.accounts[name], logins.active = account, name

    _change(paths, add)


def activate(paths: Paths, provider: str, name: str) -> None:
    def choose(stored: Credentials) -> None:
        require_account(stored, provider, name)
        stored.providers[provider].active = name

    _change(paths, choose)


def remove(paths: Paths, provider: str, name: str) -> None:
    def drop(stored: Credentials) -> None:
        require_account(stored, provider, name)
        logins = stored.providers[provider]
        del logins.accounts[name]
        if not logins.accounts:
            del stored.providers[provider]
        elif logins.active == name:
            logins.active = next(iter(logins.accounts))

    _change(paths, drop)


def require_account(stored: Credentials, provider: str, name: str) -> Account:
    accounts = stored.of(provider).accounts
    if name not in accounts:
        others = f" It has: {', '.join(accounts)}." if accounts else ""
        raise UsageError(
            f"{provider} has no stored account named {name}.{others} "
            f"`ketch auth login {provider} --account {name}` adds it."
        )
    return accounts[name]


def _change(paths: Paths, change: Callable[[Credentials], None]) -> None:
    make_private_folder(paths.home)
    path = absolute(paths.credentials)
    try:
        with write_lock(path):
            stored = load(paths)
            change(stored)
            if is_exposed(path):
                path.chmod(0o600)
            replace_content(path, msgspec.json.format(msgspec.json.encode(stored)) + b"\n", 0o600)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error
