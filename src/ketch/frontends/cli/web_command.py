"""`ketch web`."""

from functools import partial

from ketch.config.own_secrets import PASSWORD_VARIABLE
from ketch.errors import UsageError
from ketch.frontends.cli import servers
from ketch.frontends.web import app


def main(arguments: list[str]) -> int:
    parser = servers.server_parser("web", "Use ketch in a browser.", 3000)
    parser.add_argument("--password", help="default: KETCH_WEB_PASSWORD, or else a new one")
    options = parser.parse_args(arguments)
    if options.password is not None and not options.password.strip():
        raise UsageError("The password is empty. Without --password, ketch makes one.")
    from_environment = servers.secret_from(PASSWORD_VARIABLE)
    given = options.password or from_environment
    password = given or servers.new_secret()
    news = "" if given else f"Password: {password}"
    return servers.run(options, partial(app.build, password=password), news)
