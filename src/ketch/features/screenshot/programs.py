"""Find Playwright and the system's browser."""

import os
import shutil
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from ketch.errors import ToolError

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_MAC_APPS = ("Google Chrome", "Chromium")
_INSTALLERS = {
    "apt": "sudo apt install chromium",
    "dnf": "sudo dnf install chromium",
    "pacman": "sudo pacman -S chromium",
    "zypper": "sudo zypper install chromium",
    "apk": "sudo apk add chromium",
}


def find_browser(environ: Mapping[str, str]) -> str:
    """It raises unless both are installed."""
    if find_spec("playwright") is None:
        raise ToolError("Screenshots need an extra. Run: pip install 'ketch[browser]'")
    candidates = list(_NAMES)
    if sys.platform == "darwin":
        for folder in (Path("/Applications"), Path(environ.get("HOME", "/"), "Applications")):
            candidates += [f"{folder}/{name}.app/Contents/MacOS/{name}" for name in _MAC_APPS]
    for candidate in candidates:
        if found := shutil.which(candidate, path=environ.get("PATH", os.defpath)):
            return found
    raise ToolError(f"Neither Chrome nor Chromium is installed. Run: {_install_command()}")


def _install_command() -> str:
    if sys.platform == "darwin":
        return "brew install --cask google-chrome"
    known = (command for name, command in _INSTALLERS.items() if shutil.which(name))
    return next(known, _INSTALLERS["apt"])
