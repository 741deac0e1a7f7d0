"""The flags that bound jobs, which a batch and a worker both take."""

import argparse
from collections.abc import Callable

from ketch.frontends.cli import parser


def between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} to {most:,}")
        return int(text)

    return number


def job_settings(options: argparse.Namespace) -> dict[str, object]:
    named = {"maxBudget": options.budget, "maxTurns": options.max_turns}
    given = {key: value for key, value in named.items() if value is not None}
    return parser.permission_settings(options) | given
