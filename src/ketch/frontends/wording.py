"""Messages that were written for the command line, as a screen shows them."""

import re

_CONTINUE_ADVICE = r"\s*Go on with --continue[^.]*\.|;? --continue [^.]*(?=\.)"


def without_command_line_advice(error: str) -> str:
    """On a screen, the next message goes on."""
    return re.sub(_CONTINUE_ADVICE, "", error)
