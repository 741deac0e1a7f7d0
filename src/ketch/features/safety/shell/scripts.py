"""Checks of the small languages that some commands take as an argument."""

import re
from itertools import pairwise

# Brackets are matched as sed does, since a delimiter inside them ends nothing.
_REGEX = r"(?:\\.|\[\^?\]?(?:\[:\w+:\]|[^\[\]\n])*+\]|(?!{0})[^\\\[\n])*+"
_ADDRESS = rf"(?:\d+(?:~\d+)?|\+\d+|\$|/{_REGEX.format('/')}/I?)"
_SUBSTITUTE = rf"s(?P<d>[/|#,:@]){_REGEX.format('(?P=d)')}(?P=d)(?:\\.|(?!(?P=d))[^\\\n])*+(?P=d)"
_PRINTING_STEP = re.compile(
    rf"[\s;]*+(?:{_ADDRESS}(?:,{_ADDRESS})?)? *!? *"
    rf"(?:\{{|(?:[pPdDnNgGhHxl=}}]|[qQ]\d*|{_SUBSTITUTE}[gpiI\d]*+) *(?=[;\n}}]|\Z))"
)


def sed_only_prints(arguments: list[str]) -> bool:
    after_flag = [b for a, b in pairwise(arguments) if a in ("-e", "-ne")]
    operands = [each for each in arguments if not each.startswith("-")]
    return all(_only_prints(script) for script in after_flag or operands[:1])


def _only_prints(script: str) -> bool:
    script = script.rstrip("; \n")
    at = 0
    while at < len(script):
        step = _PRINTING_STEP.match(script, at)
        if step is None:
            return False
        at = step.end()
    return True
