"""`ketch send`."""

import os

from ketch.features.neighbours import calling
from ketch.frontends.cli import common, console, stdin
from ketch.frontends.cli.parser import Parser


def main(arguments: list[str]) -> int:
    parser = Parser("ketch send", "Send a message to a running session. An idle one wakes for it.")
    parser.add_argument("id", metavar="ID", help="as `ketch ps` lists it, or a unique start of it")
    parser.add_argument("text", nargs="+", help="the message; - adds what is piped in")
    parser.add_shared()
    options = parser.parse_args(arguments)
    # A script's loop may be reading from the same stdin.
    text = stdin.prompt_from(options.text) if "-" in options.text else stdin.joined(options.text)
    sender = os.environ.get(calling.OWN_SESSION_VARIABLE, "")
    console.say(calling.send(common.paths_of(options), options.id, text, stdin.joined([sender])))
    return 0
