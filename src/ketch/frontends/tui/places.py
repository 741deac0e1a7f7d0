"""Paths as they are shown."""

import os


def from_home(path: str) -> str:
    home = os.path.expanduser("~")  # noqa: PTH111
    return "~" + path.removeprefix(home) if path.startswith(f"{home}/") else path
