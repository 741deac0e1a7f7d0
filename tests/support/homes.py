"""A home and its project at a fixed path, since what ketch stores names the project's folder."""

import json
import subprocess

from support.driver import COMMAND

ROOT = "/srv"


class Mounted:
    """Runs commands that see `folder` as /srv, which holds `home` and the project `shop`."""

    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.project = folder / "shop"

    def run(self, *command, stdin=""):
        confinement = [
            *("bwrap", "--dev-bind", "/", "/", "--bind", self.folder, ROOT),
            *("--unshare-uts", "--hostname", "laptop", "--chdir", f"{ROOT}/shop"),
            *("--setenv", "KETCH_HOME", f"{ROOT}/home", "--setenv", "HOME", ROOT),
            *("--setenv", "TZ", "UTC"),
        ]
        done = subprocess.run(
            [*confinement, *command], input=stdin, capture_output=True, text=True, timeout=100
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def ketch(self, *arguments, stdin=""):
        return self.run(COMMAND, *arguments, stdin=stdin)

    def shown(self, *arguments):
        return json.loads(self.ketch(*arguments, "--json"))
