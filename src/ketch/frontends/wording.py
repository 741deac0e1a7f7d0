"""Messages that were written for the command line, as a screen shows them."""

import re

_CONTINUE_ADVICE = r"\s*Go on with --continue[^.]*\.|;? --continue [^.]*(?=\.)"
_OF_THE_TERMINAL = {
    **dict.fromkeys(("connect", "login"), "Run `ketch auth login` in a terminal."),
    **dict.fromkeys(("exit", "quit", "q", "vim", "keybindings", "copy", "theme"), ""),
}
# A server's sessions need no /detach, and show no key of a result to /pin.
NOT_OFFERED_BY_SERVERS = ("detach", "pin")


def without_command_line_advice(error: str) -> str:
    """On a screen, the next message goes on."""
    return re.sub(_CONTINUE_ADVICE, "", error)


def failure_of_command(name: str, error: str) -> str:
    """For a front end that lacks the terminal UI's own commands."""
    if name in _OF_THE_TERMINAL and error.startswith("There is no command"):
        return f"/{name} is a command of the terminal UI. {_OF_THE_TERMINAL[name]}".strip()
    return error
