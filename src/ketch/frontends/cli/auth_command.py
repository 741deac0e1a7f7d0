"""`ketch auth`."""

import argparse
import asyncio
import sys

from ketch.config.layers import Configuration
from ketch.errors import UsageError
from ketch.features.models import logins
from ketch.features.models.keyring import MAX_KEY_CHARACTERS, Keyring, account_of
from ketch.frontends.cli import common, console, logging_in
from ketch.frontends.cli.parser import Parser
from ketch.llm import credentials
from ketch.llm.credentials import DEFAULT_ACCOUNT
from ketch.llm.routing import Router


def main(arguments: list[str]) -> int:
    parser = Parser("ketch auth", "Keep providers' keys, and show which are in use.")
    actions = parser.add_subparsers(required=True, metavar="ACTION", parser_class=Parser)
    login = actions.add_parser("login", help="enter a key or sign in, and pick a model")
    login.add_argument("provider", nargs="?", default="", help="a key may be piped in for it")
    login.add_argument(
        "--account", default=DEFAULT_ACCOUNT, metavar="NAME", help="to keep several keys"
    )
    login.add_argument("--api-base", default="", metavar="URL", help="where a piped key is for")
    login.add_argument("--no-check", action="store_true", help="keep a piped key unchecked")
    logout = actions.add_parser("logout", help="forget a stored key")
    logout.add_argument("provider")
    logout.add_argument("--account", metavar="NAME", help="default: the active one")
    use = actions.add_parser("use", help="make a stored account the active one")
    use.add_argument("provider")
    use.add_argument("account")
    status = common.with_json(actions.add_parser("status", help="show where each key comes from"))
    status.add_argument("--check", action="store_true", help="ask each provider if it works")
    for action, run in ((login, _login), (logout, _logout), (use, _use)):
        action.add_shared()
        action.set_defaults(run=run)
    status.set_defaults(run=_status)
    options = parser.parse_args(arguments or ["status"])
    code: int = options.run(options, common.configuration(options))
    return code


def _login(options: argparse.Namespace, config: Configuration) -> int:
    credentials.require_account_name(options.account)
    if console.is_terminal():
        if options.no_check or options.api_base:
            raise UsageError("--no-check and --api-base are for a key that is piped in.")
        asyncio.run(logging_in.walk_through(config, options.provider, options.account))
    elif not options.provider or sys.stdin is None or sys.stdin.isatty():
        raise UsageError("Run it in a terminal, or pipe a key into `ketch auth login PROVIDER`.")
    else:
        key = sys.stdin.buffer.read(MAX_KEY_CHARACTERS + 2).decode("utf-8-sig", "replace")
        asyncio.run(_keep_piped(options, config, key))
    return 0


async def _keep_piped(options: argparse.Namespace, config: Configuration, key: str) -> None:
    async with Keyring.open(config) as keyring:
        keyring.router.providers.require_known(options.provider)
        account = account_of(key, options.api_base)
        if options.no_check:
            providers = keyring.trial(options.provider, account).providers
            providers.base(options.provider, "openai", DEFAULT_ACCOUNT)  # raises if it has none
        else:
            await keyring.check_new(options.provider, account)
        console.say(keyring.outcome(await keyring.keep(options.provider, options.account, account)))


def _logout(options: argparse.Namespace, config: Configuration) -> int:
    stored = credentials.load(config.paths).of(options.provider)
    if not stored.accounts:
        raise UsageError(f"No key is stored for {options.provider}. See `ketch auth status`.")
    name = options.account or stored.active
    credentials.remove(config.paths, options.provider, name)
    console.say(f"Forgot {options.provider}@{name}. Its key is valid until you revoke it there.")
    return _show_in_use(options.provider, config)


def _use(options: argparse.Namespace, config: Configuration) -> int:
    credentials.activate(config.paths, options.provider, options.account)
    return _show_in_use(options.provider, config)


def _show_in_use(provider: str, config: Configuration) -> int:
    providers = Router.of(config).providers
    if provider in providers.names and (key := providers.key(provider)):
        console.say(f"{provider} now uses the key in {key.source}.")
    return 0


def _status(options: argparse.Namespace, config: Configuration) -> int:
    found = asyncio.run(_logins(config, options.check))
    if credentials.is_exposed(config.paths.credentials):
        console.note(f"ketch: Others may read your keys. Run: chmod 600 {config.paths.credentials}")
    if options.json:
        console.say_json(found, indent=True)
    else:
        console.say(
            logins.table(found) if found else "No provider is set up. Run `ketch auth login`."
        )
    return 1 if any(login.problem for login in found) else 0


async def _logins(config: Configuration, is_checked: bool) -> list[logins.Login]:
    async with Keyring.open(config) as keyring:
        return await logins.of(keyring, is_checked)
