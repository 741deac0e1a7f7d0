"""`ketch screenshot`."""

import argparse
import asyncio
import os
import sys
from pathlib import Path

from ketch.errors import KetchError, UsageError
from ketch.features.screenshot.logins import Logins
from ketch.features.screenshot.programs import find_browser
from ketch.features.screenshot.targets import site_of
from ketch.frontends.cli import common, console
from ketch.frontends.cli.parser import Parser


def main(arguments: list[str]) -> int:
    parser = Parser("ketch screenshot", "Keep logins for the Screenshot tool.")
    actions = parser.add_subparsers(required=True, metavar="ACTION", parser_class=Parser)
    login = actions.add_parser("login", help="log in, in a browser, and save that under a name")
    login.add_argument("name", metavar="NAME")
    login.add_argument("url", metavar="URL", nargs="?", help="the page to open first")
    remove = actions.add_parser("remove", help="forget a login")
    remove.add_argument("name", metavar="NAME")
    for action, run in ((login, _login), (remove, _remove)):
        action.add_shared()
        action.set_defaults(run=run)
    common.with_json(actions.add_parser("list", help="show the logins")).set_defaults(run=_list)
    options = parser.parse_args(arguments or ["list"])
    options.run(options, Logins(common.paths_of(options)))
    return 0


def _login(options: argparse.Namespace, logins: Logins) -> None:
    name = options.name
    file = logins.file(name)
    url = site_of(options.url).url if options.url else None
    if sys.platform != "darwin" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))):
        raise UsageError(
            "There is no display to show a browser on. Run this on a desktop or over `ssh -X`, "
            f"or log in on another machine and copy its {file.name} to {file.parent}."
        )
    logins.save(name, asyncio.run(_record(url)))
    sites = ", ".join(logins.sites(name))
    console.say(f'Saved {name} for {sites}. Ask for a screenshot "with the login {name}".')


async def _record(url: str | None) -> object:
    program = find_browser(os.environ)
    from ketch.features.screenshot import browser, recording

    finished = asyncio.Event()
    loop = asyncio.get_running_loop()

    def on_input() -> None:
        loop.remove_reader(0)
        if os.read(0, 4096):  # where input has ended, only closing the window is left
            finished.set()

    def on_ready() -> None:
        console.note("Log in, then press Enter here or close the window. Ctrl+C saves nothing.")
        if os.isatty(0) or Path("/dev/stdin").is_fifo():
            loop.add_reader(0, on_input)

    setup = browser.Setup(program, os.environ, console.note, is_visible=True)
    state = await recording.record(setup, url, finished, on_ready)
    if not state.get("cookies") and not state.get("origins"):
        raise KetchError("No site stored a login, so nothing was saved.")
    return state


def _list(options: argparse.Namespace, logins: Logins) -> None:
    found = {}
    for name in logins.names():
        try:
            found[name] = logins.sites(name)
        except UsageError as error:
            console.note(str(error))
    if options.json:
        console.say_json([{"name": name, "sites": sites} for name, sites in found.items()])
    elif not found:
        console.say("No logins. To save one, run: ketch screenshot login NAME URL")
    else:
        for name, sites in found.items():
            console.say(f"{name}  {', '.join(sites)}")


def _remove(options: argparse.Namespace, logins: Logins) -> None:
    logins.remove(options.name)
    console.say(f"Removed {options.name}.")
