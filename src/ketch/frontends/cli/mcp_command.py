"""`ketch mcp`."""

import argparse
import asyncio
import os
import re
from contextlib import suppress
from typing import Any, get_args

from ketch.config import jsonc
from ketch.config.layers import Configuration
from ketch.config.settings import McpServer
from ketch.engine import browser, foreign_names
from ketch.engine.secrets import Secrets, in_environment
from ketch.errors import ToolError, UsageError
from ketch.features.mcp import overview, scopes
from ketch.features.mcp.definition import Host, secrets_of, transport_of
from ketch.features.mcp.server import Server
from ketch.frontends.cli import common, console, mcp_serve_command
from ketch.frontends.cli.parser import Parser
from ketch.llm.routing import Router
from ketch.text import well_formed

_SCOPES: tuple[scopes.Scope, ...] = get_args(scopes.Scope)
_EXAMPLES = """examples:
  ketch mcp add time -- uvx mcp-server-time
  ketch mcp add -s user -e 'API_KEY=${MY_KEY}' search -- npx -y some-server
  ketch mcp add docs https://example.com/mcp -H 'Authorization: Bearer ${TOKEN}'"""


def main(arguments: list[str]) -> int:
    if any(word != well_formed(word) for word in arguments):
        raise UsageError("An argument is not valid UTF-8.")
    own, command = _split_at_dashes(arguments)
    parser = _parser()
    options, more = parser.parse_known_args(own)
    options.command = [*more, *command]
    flags = [word for word in more if word.startswith("-")]
    if options.run is _add and flags:
        raise UsageError(f"Unknown option {flags[0]}. A server's own options go after `--`.")
    if options.run is not _add and options.command:
        parser.error(f"unrecognized arguments: {' '.join(options.command)}")
    return int(options.run(options) or 0)


def _split_at_dashes(arguments: list[str]) -> tuple[list[str], list[str]]:
    if "--" not in arguments:
        return arguments, []
    at = arguments.index("--")
    return arguments[:at], arguments[at + 1 :]


def _parser() -> Parser:
    parser = Parser("ketch mcp", "Add, list or remove MCP servers, or be one.", _EXAMPLES)
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(name: str, summary: str, run: object, epilog: str = "") -> Parser:
        each = common.with_json(actions.add_parser(name, help=summary, epilog=epilog))
        each.set_defaults(run=run)
        if run is not _list:
            each.add_argument("name")
        return each

    add = action("add", "add a server: NAME URL, or NAME -- COMMAND...", _add, _EXAMPLES)
    add.add_argument("-t", "--transport", choices=("stdio", "http", "sse"), help="default: guessed")
    add.add_argument(
        "-e", "--env", action="append", default=[], metavar="KEY=VALUE", help="for a program"
    )
    add.add_argument(
        "-H", "--header", action="append", default=[], metavar="'NAME: VALUE'", help="for a URL"
    )
    add.add_argument("--client-id", metavar="ID", help="for OAuth, if it registers no clients")
    add.add_argument("--client-secret", metavar="SECRET", help="better as '${VAR}'")
    add.add_argument("--callback-port", type=int, metavar="PORT", help="for signing in")
    add_json = action("add-json", "add a server from its definition in JSON", _add_json)
    add_json.add_argument("definition")
    for each in (add, add_json):
        where = "local (default): you, here; project: .mcp.json; user: you, everywhere"
        each.add_argument("-s", "--scope", choices=_SCOPES, default="local", help=where)
    listing = action("list", "list the servers", _list)
    listing.add_argument("--check", action="store_true", help="connect to each; 1 if any fails")
    action("get", "connect to a server, and show what it offers", _get)
    action("remove", "remove a server", _remove).add_argument("-s", "--scope", choices=_SCOPES)
    action("login", "sign in to a server in the browser", _login)
    action("logout", "forget a server's sign-in", _logout)
    offer = "offer ketch's agents, mail and tasks to an MCP client"
    serve = actions.add_parser("serve", help=offer, epilog=mcp_serve_command.EXAMPLES)
    serve.set_defaults(run=mcp_serve_command.run)
    mcp_serve_command.add_arguments(serve)
    return parser


def _add(options: argparse.Namespace) -> None:
    if not options.command:
        raise UsageError("Give a URL, or a command after `--`. See `ketch mcp add --help`.")
    target, *arguments = options.command
    is_url = re.match(r"(?i)https?://", target) is not None
    oauth = {
        "clientId": options.client_id,
        "clientSecret": options.client_secret,
        "callbackPort": options.callback_port,
    }
    oauth = {key: value for key, value in oauth.items() if value}
    definition: dict[str, Any]
    if options.transport == "stdio" or not (options.transport or is_url):
        if options.header or oauth:
            raise UsageError("Headers and OAuth are for a server with a URL.")
        definition = {"command": target, "args": arguments, "env": _pairs(options.env, "=")}
    elif arguments or options.env or not (is_url or target.startswith("${")):
        raise UsageError("Such a server takes one http(s) URL, and no arguments or --env.")
    else:
        kind = options.transport or transport_of(McpServer(url=target))
        headers = _pairs(options.header, ":")
        definition = {"type": kind, "url": target, "headers": headers, "oauth": oauth}
    _save(options, {key: value for key, value in definition.items() if value})


def _pairs(given: list[str], separator: str) -> dict[str, str]:
    pairs = {}
    for each in given:
        name, found, value = each.partition(separator)
        if not found or not name.strip():
            form = "--env as KEY=VALUE" if separator == "=" else "--header as 'Name: value'"
            raise UsageError(f"Write {form}.")
        pairs[name.strip()] = value if separator == "=" else value.strip()
    return pairs


def _add_json(options: argparse.Namespace) -> None:
    root = jsonc.parse(options.definition, "The definition")
    _save(options, root.value if root else None)


def _save(options: argparse.Namespace, definition: object) -> None:
    name = options.name
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UsageError("A server's name comes first, and is of letters, digits, _, . and -.")
    if not isinstance(definition, dict) or not (definition.get("command") or definition.get("url")):
        raise UsageError('A definition is an object with a "command" or a "url".')
    file, applies = scopes.add(common.paths_of(options), options.scope, name, definition)
    _report(options, f"Added {name} to {file}", files=[well_formed(str(file))], applies=applies)
    if not applies:
        console.note("ketch: that file's servers are ignored until you run `ketch trust`.")


def _remove(options: argparse.Namespace) -> None:
    paths, name = common.paths_of(options), options.name
    found = [
        (scope, file)
        for scope in ([options.scope] if options.scope else _SCOPES)
        for file in scopes.files_of(paths, scope)
        if scopes.holds(file, name)
    ]
    if not found:
        where = f" in the scope {options.scope}" if options.scope else ""
        raise UsageError(f"There is no MCP server {name}{where}. `ketch mcp list` names them.")
    if len({file for _, file in found}) > 1 and not options.scope:
        places = " and ".join(scope for scope, _ in found)
        raise UsageError(f"{name} is in the scopes {places}. Choose one with --scope.")
    for scope, file in found:
        scopes.remove(paths, scope, file, name)
    files = [well_formed(str(file)) for _, file in found]
    _report(options, f"Removed {name} from {' and '.join(files)}", files=files)


def _list(options: argparse.Namespace) -> int:
    config = common.configuration(options)
    rows = asyncio.run(_survey(config, list(config.settings.mcp_servers), options.check))
    if options.json:
        console.say_json(rows, indent=True)
    else:
        console.say(overview.table(rows))
    return any(row.problem for row in rows)


def _get(options: argparse.Namespace) -> int:
    config = common.configuration(options)
    overview.named(options.name, config.settings.mcp_servers)
    (row,) = asyncio.run(_survey(config, [options.name], connects=True))
    if options.json:
        console.say_json(row, indent=True)
    else:
        console.say(overview.details(row))
    return bool(row.problem)


async def _survey(config: Configuration, wanted: list[str], connects: bool) -> list[overview.Row]:
    host, definitions = _host(config), config.settings.mcp_servers
    labels = foreign_names.labels(definitions)

    async def row_of(name: str) -> overview.Row:
        server = Server(name, labels[name], definitions[name], host)
        try:
            await server.recall()
            if connects:
                with suppress(ToolError):  # the row has the cause
                    await server.connect()
            return overview.row_of(server, scopes.scope_of(config, name))
        finally:
            await server.close()

    return await asyncio.gather(*map(row_of, wanted))


def _login(options: argparse.Namespace) -> None:
    config = common.configuration(options)
    definition = overview.named(options.name, config.settings.mcp_servers)
    from ketch.features.mcp import oauth

    def show(url: str) -> None:
        console.note(f"To sign in to {options.name}, open {url}")
        if console.is_terminal():
            browser.open_page(url)

    asyncio.run(oauth.sign_in(options.name, definition, _host(config), show))
    _report(options, f"Signed in to {options.name}.")


def _logout(options: argparse.Namespace) -> None:
    config = common.configuration(options)
    definition = overview.named(options.name, config.settings.mcp_servers)
    from ketch.features.mcp import oauth

    _report(options, asyncio.run(oauth.sign_out(options.name, definition, _host(config))))


def _host(config: Configuration) -> Host:
    providers = Router.of(config).providers
    secrets = Secrets([*providers.all_keys(), *in_environment(os.environ)])
    environ = providers.environment_without_keys()
    # Whatever goes wrong is in the rows.
    host = Host(config.paths, lambda: config.paths.project, environ, secrets, lambda _text: None)
    for definition in config.settings.mcp_servers.values():
        for secret in secrets_of(definition, host.variables()):
            secrets.add(secret)
    return host


def _report(options: argparse.Namespace, text: str, **facts: object) -> None:
    if options.json:
        console.say_json({"name": options.name, **facts})
    else:
        console.say(text)
