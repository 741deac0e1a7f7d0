"""Judge calls in a real project, with real settings files, and run nothing."""

import json
import os

from ketch.config import layers
from ketch.config.paths import Paths
from ketch.engine.tools import Access
from ketch.engine.workspace import Workspace
from ketch.features.safety.judge import judge
from ketch.features.safety.standing import Standing
from ketch.features.safety.verdict import Subject


class Court:
    """`settings` are this run's flags, and `home` is the person's settings file."""

    def __init__(self, project, trust=False, home=None, **settings):
        paths = Paths.discover(project, os.environ)
        if home is not None:
            paths.home.mkdir(exist_ok=True)
            (paths.home / "settings.json").write_text(json.dumps(home))
        config = layers.load(paths, os.environ, settings, trust=trust)
        self.standing = Standing.of(config, Workspace(config, os.environ))

    def verdict(self, tool, text):
        if tool == "Bash":
            return judge(self.standing, Subject(tool, Access(text, command=text)))
        paths = [self.standing.workspace.resolve(text)]
        if tool in ("Edit", "Write"):
            return judge(self.standing, Subject(tool, Access(text, writes=paths)))
        return judge(self.standing, Subject(tool, Access(text, reads=paths), read_only=True))

    def on(self, tool, text):
        return self.verdict(tool, text).behavior

    def bash(self, line):
        return self.on("Bash", line)
