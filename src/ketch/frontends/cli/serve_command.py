"""`ketch serve`, and `ketch --headless`."""

from functools import partial

from ketch.config.own_secrets import TOKEN_VARIABLE
from ketch.frontends.cli import servers
from ketch.frontends.http_api import app


def main(arguments: list[str]) -> int:
    options = servers.server_parser("serve", "Serve the HTTP API.", 8765).parse_args(arguments)
    given = servers.secret_from(TOKEN_VARIABLE)
    token = given or servers.new_secret()
    return servers.run(options, partial(app.build, token=token), "" if given else f"Token: {token}")
